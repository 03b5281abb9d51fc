"""Each node's past occupancy, and what it says of the coming windows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast_models.durations import WINDOW_MS
from aiscast_models.flow import evidence as names
from aiscast_models.flow.census import Census
from aiscast_models.flow.interface import HISTORY_STEPS, STEPS, FlowInputs
from aiscast_models.kernels import inlined, kernel
from aiscast_models.keys import columns_of
from aiscast_models.memory.store import Table

DAYS, DAY = 7, 96
_RING = DAYS * DAY + 1
_PROMISES = 8
_SHORT, _LONG = 0.25, 0.02  # weights of the newest window in the running means

# A node's occupancy in the window that starts at `time_ms`, or a forecast's origin at that time.
NEWS = np.dtype([("time_ms", "i8"), ("node", "i8"), ("occupancy", "f4"), ("origin", "?")])
NODE = np.dtype(
    [
        ("key", "i8"),
        ("windows", "i8"),  # observed so far
        ("occupancy", "f4", _RING),
        ("settled", "f4", _RING),  # as each window began
        ("expected", "f4", (_PROMISES, STEPS)),  # from the vessels present at recent origins
        ("mean", "f4"),
        ("change", "f4"),
        ("hour_miss", "f4"),
        ("day_miss", "f4"),
        ("inflow", "f4", STEPS),
        ("slow_inflow", "f4", STEPS),
        ("miss", "f4", STEPS),
    ],
    align=True,
)


@kernel()
def _reach(nodes: Table, newest: NDArray[np.int64], window: int) -> None:
    """Blank the ring up to a window, and the promises of origins that were skipped."""
    for w in range(max(newest[0] + 1, window - _RING + 1), window + 1):
        for n in range(len(nodes)):
            nodes[n].occupancy[w % _RING] = nodes[n].settled[w % _RING] = np.nan
            for step in range(STEPS):
                nodes[n].expected[w % _PROMISES, step] = np.nan
    newest[0] = max(newest[0], window)


@inlined
def _active(node: Any, window: int) -> float:
    """Occupancy less the vessels that had settled; NaN if unobserved."""
    settled = node.settled[window % _RING]
    return node.occupancy[window % _RING] - (settled if settled >= 0 else 0)


@inlined
def _blend(mean: float, value: float, weight: float) -> float:
    return mean if np.isnan(value) else mean + weight * (value - mean)


@inlined
def _learn(node: Any, window: int) -> None:
    value, active = node.occupancy[window % _RING], _active(node, window)
    if np.isnan(value):
        return
    node.windows += 1
    slow, fast = max(_LONG, 1 / node.windows), max(_SHORT, 1 / node.windows)
    node.mean = _blend(node.mean, active, slow)
    node.change = _blend(node.change, abs(value - node.occupancy[(window - 1) % _RING]), slow)
    node.hour_miss = _blend(node.hour_miss, abs(value - node.occupancy[(window - 4) % _RING]), slow)
    day_weight = max(_LONG, 1 / max(node.windows - DAY, 1))
    node.day_miss = _blend(node.day_miss, abs(active - _active(node, window - DAY)), day_weight)
    for step in range(STEPS):
        surprise = value - node.expected[(window - step) % _PROMISES, step]
        node.inflow[step] = _blend(node.inflow[step], surprise, fast)
        node.slow_inflow[step] = _blend(node.slow_inflow[step], surprise, slow)
        node.miss[step] = _blend(node.miss[step], abs(surprise), slow)


@kernel()
def _add_history(
    node: Any, origin: int, history: NDArray[np.float32], out: NDArray[np.float32]
) -> None:
    """Complete a node's evidence [STEPS, feature], whose carried part is there already."""
    settled = node.settled[origin % _RING]
    last = hour = total = hours = seen = 0.0
    for k in range(HISTORY_STEPS):
        if history[k] >= 0:
            last, total, seen = history[k], total + history[k], seen + 1
            if k >= HISTORY_STEPS - 4:
                hour, hours = hour + history[k], hours + 1
    if not seen:
        last = out[0, names.EXPECTED]
    for step in range(STEPS):
        row, target = out[step], origin + step
        row[names.LAST] = last
        row[names.LAST_HOUR] = hour / hours if hours else last
        row[names.LAST_HOURS] = total / seen if seen else last
        row[names.USUAL] = settled + node.mean
        for column, period in ((names.HALF_HOURLY, 2), (names.HOURLY, 4)):
            value = history[HISTORY_STEPS - period + step % period]
            row[column] = value if value >= 0 else last
        daily = around = days = nearby = busy = 0.0
        yesterday = np.nan
        for day in range(1, DAYS + 1):
            active = _active(node, target - day * DAY)
            if not np.isnan(active):
                yesterday = active if np.isnan(yesterday) else yesterday
                daily, days, busy = daily + active, days + 1, busy + (active > 0.02)
                for shift in range(-2 if day < DAYS else 0, 3):
                    active = _active(node, target - day * DAY + shift)
                    if not np.isnan(active):
                        around, nearby = around + active, nearby + 1
        row[names.YESTERDAY] = settled + (yesterday if days else node.mean)
        row[names.DAILY] = settled + (daily / days if days else node.mean)
        row[names.AROUND_DAILY] = settled + (around / nearby if days else node.mean)
        row[names.WITH_INFLOW] = row[names.EXPECTED] + node.inflow[step]
        row[names.WITH_SLOW_INFLOW] = row[names.EXPECTED] + node.slow_inflow[step]
        row[names.CHANGE], row[names.MISS] = node.change, node.miss[step]
        row[names.HOUR_MISS], row[names.DAY_MISS] = node.hour_miss, node.day_miss
        row[names.DAYS], row[names.BUSY_DAYS] = min(days, 3) / 3, busy / max(days, 1)
        row[names.EXPERIENCE] = min(node.windows / 48, 1)


@kernel(nogil=True)
def _observe(
    nodes: Table,
    newest: NDArray[np.int64],
    rows: Table,
    columns: NDArray[np.int64],
    history: NDArray[np.float32],
    daily: NDArray[np.float32],
    settled: NDArray[np.float32],
    expected: NDArray[np.float32],
    evidence: NDArray[np.float32],
) -> None:
    tick = 0
    for i in range(len(rows)):
        window = rows[i].time_ms // WINDOW_MS
        if window > newest[0]:
            _reach(nodes, newest, window)
        if not rows[i].origin:
            if columns[i] >= 0:
                nodes[columns[i]].occupancy[window % _RING] = rows[i].occupancy
            continue
        for n in range(len(nodes)):
            node = nodes[n]
            _learn(node, window - 1)
            node.settled[window % _RING] = settled[tick, n]
            for k in range(HISTORY_STEPS):
                history[tick, k, n] = node.occupancy[(window - HISTORY_STEPS + k) % _RING]
            for step in range(STEPS):
                total = days = 0.0
                for day in range(1, DAYS + 1):
                    value = node.occupancy[(window + step - day * DAY) % _RING]
                    if value >= 0:
                        total, days = total + value, days + 1
                daily[tick, step, n] = total / days if days else np.nan
                node.expected[window % _PROMISES, step] = expected[tick, step, n]
            if len(evidence):
                _add_history(node, window, history[tick, :, n], evidence[tick, :, n])
        tick += 1


class NodeHistory:
    """A week of each node's windows, and running means of them."""

    def __init__(self, node_keys: NDArray[np.int64]) -> None:
        self.nodes = np.zeros(len(node_keys), NODE)
        self.nodes["key"] = node_keys
        for field in ("occupancy", "settled", "expected"):
            self.nodes[field] = np.nan
        self.newest = np.array([-(2**40)])

    def observe(
        self, rows: Table, census: Census | None = None, evidence: NDArray[np.float32] | None = None
    ) -> FlowInputs:
        """The inputs at each origin among rows of NEWS. `evidence` comes with what the vessels
        present say, and is completed in place. Without it, all in `census` are taken to stay."""
        origin_ms = rows["time_ms"][rows["origin"]]
        history = np.empty((len(origin_ms), HISTORY_STEPS, len(self.nodes)), np.float32)
        daily = np.empty((len(origin_ms), STEPS, len(self.nodes)), np.float32)
        columns = columns_of(self.nodes["key"], rows["node"])
        filled = np.empty((0, 0, 0, 0), np.float32) if evidence is None else evidence
        settled, expected = np.zeros_like(daily[:, 0]), np.zeros_like(daily)
        if census:
            settled[:] = census.settled
            expected[:] = (
                census.present[:, None] if evidence is None else evidence[..., names.EXPECTED]
            )
        _observe(self.nodes, self.newest, rows, columns, history, daily, settled, expected, filled)
        return FlowInputs(origin_ms, history, daily, evidence=evidence)
