"""Aggregate: 15-minute density per node.

It passes on each track's newest points, PLAN, DISTRESS, REWIND and END rows, and between them:
- a HEARTBEAT each minute, with the time that the feed was last heard in `heard_ms`;
- as time passes a window's end, a TOTAL for each node as known so far, then a TICK;
- after the grace, a final TOTAL for each node.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.metrics import pipeline as metrics
from aiscast.rows import MOVING, NO_TIME, POINT, STALE, Rows, blank, join
from aiscast.site.site import Site
from aiscast.stages import windows
from aiscast.stages.base import Output, Stage
from aiscast.stages.windows import CLOSED, MINUTE, PASSED
from aiscast.stored.fields import fit
from aiscast.stored.state import State
from aiscast.topics import records
from aiscast.topics.traffic import DENSITY
from aiscast_models.durations import HOLD_MS, WINDOW_MS
from aiscast_models.kernels import exact, kernel


@kernel(nogil=True)
def _keep(points: Rows, fixes: Rows, count: int) -> NDArray[np.int64]:
    """Append the valid messages to `fixes`; return how many it holds before each point."""
    before = np.empty(len(points) + 1, np.int64)
    for i in range(len(points)):
        before[i] = count
        point, fix = points[i], fixes[count]
        if point.kind in (kinds.POSITION, kinds.SIGNAL, kinds.DISTRESS):
            fix.time_ms, fix.track, fix.slot = point.time_ms, point.track, point.slot
            fix.lon, fix.lat, fix.moving = point.lon, point.lat, point.flags & MOVING > 0
            fix.hold_ms = point.hold_ms
            count += 1
    before[-1] = count
    return before


@exact
def _interleave(
    points: Rows,
    events: NDArray[np.int64],
    node_keys: NDArray[np.int64],
    occupancy: NDArray[np.float64],
    moving: NDArray[np.float64],
    observed: NDArray[np.float64],
    out: Rows,
) -> int:
    count = e = 0
    for i in range(len(points)):
        while e < len(events) and events[e, 0] == i:
            event, time_ms = events[e, 1], events[e, 2]
            if event != MINUTE:
                for node, key in enumerate(node_keys):
                    total = out[count + node]
                    total.kind, total.time_ms, total.node = kinds.TOTAL, time_ms, key
                    total.occupancy, total.observed = occupancy[e, node], observed[e]
                    total.moving, total.hold_ms = moving[e, node], events[e, 4]
                count += len(node_keys)
            if event != CLOSED:
                mark = out[count]
                mark.kind = kinds.TICK if event == PASSED else kinds.HEARTBEAT
                mark.time_ms = time_ms + WINDOW_MS if event == PASSED else time_ms
                mark.heard_ms, mark.hold_ms = events[e, 3], events[e, 4]
                mark.delay_ms = events[e, 5]
                count += 1
            e += 1
        newest = points[i].kind == kinds.POSITION and not points[i].flags & STALE
        ended = points[i].kind == kinds.END and points[i].time_ms != NO_TIME
        if newest or ended or points[i].kind in (kinds.PLAN, kinds.DISTRESS):
            out[count] = points[i]
            count += 1
    return count


class Aggregate(Stage):
    """Keeps the windows, and publishes `density`."""

    name = "aggregate"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._clock = blank(windows.CLOCK, 1, windows.NEW_CLOCK)
        self._fixes = np.empty(0, windows.FIX)  # in order of arrival, back to the unclosed window
        self._count = 0
        self._node_ids = pl.Series([node.id for node in site.nodes], dtype=pl.String)

    def _apply(self, rows: Rows) -> Output:
        first, *rest = np.split(rows, np.flatnonzero(rows["kind"] == kinds.REWIND))
        output = self._count_in(first)
        for part in rest:
            self._clock, self._count = blank(windows.CLOCK, 1, windows.NEW_CLOCK), 0
            later = self._count_in(part[1:])
            output = Output(
                join([output.rows, part[:1], later.rows]), output.records + later.records
            )
        return output

    def _count_in(self, rows: Rows) -> Output:
        site = self.site
        if len(self._fixes) <= self._count + len(rows):
            room = np.empty(self._count + len(rows) + 1, windows.FIX)
            self._fixes = join([self._fixes[: self._count], room])
        before = _keep(rows, self._fixes, self._count)
        self._count = int(before[-1])
        events = windows.schedule(self._clock, rows)

        output = Output()
        occupancy, moving = np.empty((2, len(events), len(site.nodes)))
        observed = np.empty(len(events))
        for event in (PASSED, CLOSED):
            due = np.flatnonzero(events[:, 1] == event)
            if not len(due):
                continue
            starts_ms, known = events[due, 2], before[events[due, 0]]
            bounds_ms = starts_ms[:, None] + [0, WINDOW_MS]
            observed[due], occupancy[due], moving[due], vessels = self._means(known, bounds_ms)
            if event == CLOSED and site.nodes:
                means = observed[due], occupancy[due], moving[due]
                output.records.append(self._describe(starts_ms, *means, vessels))
            # The forecasts must not take vessels that an outage hid to have left.
            if (broken := np.diff(bounds_ms)[:, 0] < WINDOW_MS).any():
                due, known, bounds_ms = due[broken], known[broken], bounds_ms[broken]
                _, occupancy[due], moving[due], _ = self._means(known, bounds_ms)
            if event == CLOSED:
                self._drop_closed()

        marks = len(events) + int((events[:, 1] != MINUTE).sum()) * len(site.nodes)
        out = np.zeros(len(rows) + marks, POINT)
        output.rows = out[
            : _interleave(rows, events, site.node_keys, occupancy, moving, observed, out)
        ]
        now_ms, heard_ms = self._clock[["now_ms", "heard_ms"]][0]
        if now_ms != NO_TIME:
            silence_s = np.inf if heard_ms == NO_TIME else (now_ms - heard_ms) / 1000
            metrics.FEED_SILENCE.labels(site.name).set(silence_s)
        return output

    def _means(self, known: NDArray[np.int64], bounds_ms: NDArray[np.int64]) -> tuple[NDArray, ...]:
        """The share observed, occupancy, its moving part and distinct vessels, as `integrate`."""
        observed_ms, held_ms, moving_ms, vessels = windows.integrate(
            self._fixes, known, bounds_ms, self.site.node_locator
        )
        span_ms = np.where(observed_ms, observed_ms, np.nan)[:, None]
        return observed_ms / WINDOW_MS, held_ms / span_ms, moving_ms / span_ms, vessels

    def _drop_closed(self) -> None:
        """A window that an archive's end cut short may be needed again."""
        fixes, clock = self._fixes[: self._count], self._clock[0]
        needed_ms = clock["unclosed_ms"] - clock["cut"] * WINDOW_MS
        kept = fixes.compress(fixes["time_ms"] + fixes["hold_ms"] > needed_ms)
        self._count = len(kept)
        self._fixes[: len(kept)] = kept

    def _describe(
        self,
        starts_ms: NDArray[np.int64],
        observed: NDArray[np.float64],
        occupancy: NDArray[np.float64],
        moving: NDArray[np.float64],
        vessels: NDArray[np.int64],
    ) -> records.Records:
        window, node = np.indices(occupancy.shape).reshape(2, -1)
        counts = np.where(observed[:, None] > 0, vessels, np.nan)
        columns: dict[str, object] = {
            "node": self._node_ids[node],
            "start": starts_ms[window],
            "vessels": records.rounded(counts.ravel(), 0),
            "occupancy": records.rounded(occupancy.ravel(), 4),
            "moving": records.rounded(moving.ravel(), 4),
            "density": records.rounded((occupancy / self.site.node_km2).ravel(), 6),
            "observed": records.rounded(observed[window], 6),
        }
        return records.build(DENSITY, self.site.name, columns)

    def _save(self) -> State:
        return {"clock": self._clock.copy(), "fixes": self._fixes[: self._count].copy()}

    def _restore(self, state: State) -> None:
        self._clock = fit(state["clock"], windows.CLOCK, windows.NEW_CLOCK)
        self._fixes = fit(state["fixes"], windows.FIX, {"hold_ms": HOLD_MS})
        self._count = len(self._fixes)
