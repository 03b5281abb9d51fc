"""Carries the vessels present at a window's end through the nodes, for the next six windows.

The network's outputs enter only through sums and products, so that its rounding, which differs
between batch sizes and devices, cannot flip a result.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast_models.durations import MINUTE_MS
from aiscast_models.flow import evidence as names
from aiscast_models.flow.census import Census, is_moving
from aiscast_models.flow.interface import STEPS
from aiscast_models.geometry.geo import METRES_PER_DEGREE
from aiscast_models.geometry.locator import Locator, locate
from aiscast_models.geometry.sphere import metres_per_lon
from aiscast_models.kernels import exact, inlined, lean
from aiscast_models.memory.store import RESTING, Memory, Table, sample_at
from aiscast_models.memory.tracing import FADING, FIX, GONE, GUESSED, ROOM, axes_at, trace
from aiscast_models.memory.tracks import RememberedTracks
from aiscast_models.trajectory.interface import STEPS as FORECAST_MIN
from aiscast_models.trajectory.route_memory.features import AS_SAILED, TIMINGS, pace

Floats32 = NDArray[np.float32]
_WINDOW_MIN = 15
_SPAN_MIN = STEPS * _WINDOW_MIN
_OLDEST_MIN = 45  # an older sample is carried as if it were of this age
_TRACE_MIN = 3 * (_SPAN_MIN + _OLDEST_MIN) // 2 + 2  # enough at the fastest pace
_LEAST_WEIGHT = 0.02
_CLOSING = np.exp(-np.arange(_TRACE_MIN) / 12)  # of the gap between a vessel and its precedent
_STILL_M = 20.0
_MEAN, _SQUARE, _VISIT, _CERTAIN = range(4)


@inlined
def _node_at(nodes: Locator, here: Any, east_m: float, north_m: float, per_lon: float) -> int:
    return locate(nodes, here.lon + east_m * per_lon, here.lat + north_m / METRES_PER_DEGREE)


@lean
def _follow_forecast(
    nodes: Locator, here: Any, offset_m: Floats32, age_min: float, out: Floats32
) -> None:
    """Add a vessel's time in each node to `out` [STEPS, node], finding crossings by bisection."""
    per_lon, x, y = 1 / metres_per_lon(here.lat), 0.0, 0.0
    node = _node_at(nodes, here, x, y, per_lon)
    for minute in range(FORECAST_MIN + 1):
        k = min(minute, FORECAST_MIN - 1)
        dx, dy = offset_m[k, 0] - x, offset_m[k, 1] - y
        after = _node_at(nodes, here, x + dx, y + dy, per_lon)
        crossing, width = 0.5, 0.25
        for _ in range(12 if after != node else 0):
            before = _node_at(nodes, here, x + crossing * dx, y + crossing * dy, per_lon) == node
            crossing, width = crossing + (width if before else -width), width / 2
        start = minute - age_min
        end = start + 1 if minute < FORECAST_MIN else _SPAN_MIN
        for at, t0, t1 in ((node, start, start + crossing), (after, start + crossing, end)):
            for step in range(int(max(t0, 0) // _WINDOW_MIN), STEPS):
                overlap = min(t1, (step + 1) * _WINDOW_MIN) - max(t0, step * _WINDOW_MIN)
                if at < 0 or overlap <= 0:
                    break
                out[step, at] += overlap / _WINDOW_MIN
        node, x, y = after, x + dx, y + dy


@lean
def _locate_route(
    nodes: Locator,
    here: Any,
    path: Floats32,
    status: NDArray[np.uint8],
    own: bool,
    route: NDArray[np.int64],
) -> None:
    """The node of each minute of a path, which the vessel joins by and by."""
    per_lon, x, y = 1 / metres_per_lon(here.lat), 1e12, 1e12
    for k in range(len(route)):
        east, north = path[k, 0] - path[0, 0] * _CLOSING[k], path[k, 1] - path[0, 1] * _CLOSING[k]
        # The vessel's own forecast may differ by rounding, so it meets no threshold.
        still = k > FORECAST_MIN if own else abs(east - x) + abs(north - y) < _STILL_M
        if status[k] == GONE:
            route[k], x = -1, 1e12
        elif k and (status[k] == FADING or still):
            route[k] = route[k - 1]
        else:
            x, y = east, north
            route[k] = _node_at(nodes, here, x, y, per_lon)


@lean
def _add_route(
    route: NDArray[np.int64],
    status: NDArray[np.uint8],
    start_min: float,
    rate: float,
    weight: float,
    sums: Floats32,
) -> None:
    """Add one possible future, a node for each minute, to a vessel's sums [STEPS, node, 4]."""
    for step in range(STEPS):
        first = (start_min + step * _WINDOW_MIN + 0.5) * rate + 0.5
        left = (1 << _WINDOW_MIN) - 1  # a bit for each minute whose node is yet to be counted
        for minute in range(_WINDOW_MIN):
            if not left >> minute & 1:
                continue
            node, minutes, known = route[int(first + minute * rate)], 0, 0
            for later in range(minute, _WINDOW_MIN):
                k = int(first + later * rate)
                same = 1 if route[k] == node else 0
                minutes, known = minutes + same, known + (same & (status[k] != GUESSED))
                left &= ~(same << later)
            if node >= 0:
                share = minutes / _WINDOW_MIN
                sums[step, node, _MEAN] += weight * share
                sums[step, node, _SQUARE] += weight * share * share
                sums[step, node, _VISIT] += weight
                sums[step, node, _CERTAIN] += weight * known / _WINDOW_MIN


class _Scratch(NamedTuple):
    """Room for one vessel's work."""

    sums: Floats32  # [STEPS, node, 4]
    fixes: Table
    path: Floats32
    status: NDArray[np.uint8]
    route: NDArray[np.int64]
    touched: NDArray[np.int64]  # the nodes that it may reach
    seen: NDArray[np.int64]  # by node, the last vessel that may

    @classmethod
    def of(cls, nodes: int) -> "_Scratch":
        path, status = np.empty((_TRACE_MIN, 4), np.float32), np.empty(_TRACE_MIN, np.uint8)
        indices = (np.full(size, -1) for size in (_TRACE_MIN, nodes, nodes))
        return cls(
            np.zeros((STEPS, nodes, 4), np.float32), np.empty(ROOM, FIX), path, status, *indices
        )


@exact
def _carry(
    nodes: Locator,
    samples: Table,
    queries: Table,
    ticks: NDArray[np.int64],
    precedents: Table,
    weights: Floats32,
    offset_m: Floats32,
    scratch: _Scratch,
    evidence: Floats32,
) -> None:
    sums, fixes, path, status, route, touched, seen = scratch
    for i in range(len(queries)):
        query, out = queries[i], evidence[ticks[i]]
        here = sample_at(samples, query.sample)
        age_min = min(max((query.until_ms - here.time_ms) / MINUTE_MS, 0.0), _OLDEST_MIN)
        left, count, axes = 1.0, 0, axes_at(here, 1.0, 0.0)
        if not here.flags & RESTING:
            _follow_forecast(nodes, here, offset_m[i], age_min, out[:, :, names.FORECAST])
        # The last route is the vessel's own forecast, with the weight that precedents leave.
        for c in range(precedents.shape[1] + 1):
            own = c == precedents.shape[1]
            sailed, paced, rate = left, 0.0, 1.0
            if own:
                for k in range(_TRACE_MIN):
                    for j in range(2):
                        path[k, j] = offset_m[i, min(k, FORECAST_MIN) - 1, j] if k else 0
                    status[k] = GUESSED
            else:
                entry, total = precedents[i, c], 0.0
                for timing in range(TIMINGS):
                    total += weights[i, c, timing]
                if not entry.sample or total <= _LEAST_WEIGHT:
                    continue
                kept = min(total, 2 * (total - _LEAST_WEIGHT))
                sailed = kept * weights[i, c, AS_SAILED] / total
                paced, left = kept - sailed, left - kept
                rate = pace(here, sample_at(samples, entry.sample))
            steps = min(int((age_min + _SPAN_MIN) * max(rate, 1.0)) + 2, _TRACE_MIN)
            if not own:
                step_ms = entry.direction * MINUTE_MS
                start, start_ms = entry.sample, entry.time_ms
                trace(samples, query, axes, start, start_ms, step_ms, fixes, path, status[:steps])
            _locate_route(nodes, here, path, status, own, route[:steps])
            for k in range(steps):
                node = route[k]
                if node >= 0 and seen[node] != i:
                    seen[node], touched[count] = i, node
                    count += 1
            _add_route(route, status, age_min, 1.0, sailed, sums)
            if paced > 0:
                _add_route(route, status, age_min, rate, paced, sums)

        for k in range(count):
            node = touched[k]
            for step in range(STEPS):
                mean, visit = sums[step, node, _MEAN], min(sums[step, node, _VISIT], 1.0)
                if not here.flags & RESTING:
                    out[step, node, names.UNDER_WAY] += mean
                out[step, node, names.EXPECTED] += mean
                out[step, node, names.CERTAIN] += sums[step, node, _CERTAIN]
                out[step, node, names.LIKELY] += mean * min(max(4 * visit - 1.4, 0.0), 1.0)
                out[step, node, names.DEVIATION] += sums[step, node, _SQUARE] - mean * mean
                out[step, node, names.UNVISITED] *= 1 - visit
                for column in range(sums.shape[2]):
                    sums[step, node, column] = 0


def carry(
    memory: Memory, origins: Table, present: Table, census: Census, nodes: Locator, route_model: Any
) -> Floats32:
    """Evidence [tick, STEPS, node, COLUMNS] from the vessels present. `route_model` is a
    route-memory, which weighs the precedents of those that move."""
    shape = (len(origins), STEPS, len(nodes.outlines.boxes), names.COLUMNS)
    evidence = np.zeros(shape, np.float32)
    evidence[..., names.UNVISITED] = 1

    followed = present["sample"] > 0
    queries = origins.take(present["tick"])
    queries["sample"] = present["sample"]
    moving = is_moving(memory, present)
    for chosen in (moving, followed & ~moving):
        tracks = RememberedTracks(memory, queries.compress(chosen))
        if not len(tracks):
            continue
        if chosen is moving:
            routes = route_model.predict(tracks)
            precedents, weights, offset_m = routes.precedents, routes.weights, routes.offset_m
        else:
            precedents = tracks.precedents
            weights = np.zeros((*precedents.shape, TIMINGS), np.float32)
            own = precedents["mmsi"] == tracks.samples["mmsi"][:, None]
            votes = np.exp(-1.5 * precedents["cost"] + 1.5 * own) * (precedents["sample"] > 0)
            weights[..., AS_SAILED] = votes / (votes.sum(1, keepdims=True) + math.exp(-3))
            offset_m = np.zeros((len(tracks), FORECAST_MIN, 2), np.float32)
        ticks = present["tick"][chosen]
        futures = (precedents, weights, offset_m)
        _carry(
            nodes, memory.samples, tracks.queries, ticks, *futures, _Scratch.of(shape[2]), evidence
        )

    for column in (names.SETTLED, names.EXPECTED, names.CERTAIN, names.LIKELY):
        evidence[..., column] += census.settled[:, None]
    for column in (names.RESTING, names.FORECAST, names.UNDER_WAY):
        evidence[..., column] += census.resting[:, None]
    evidence[..., names.PRESENT] = census.present[:, None]
    evidence[..., names.DEVIATION] = np.sqrt(evidence[..., names.DEVIATION] + 1e-3) - 1e-3**0.5
    return evidence
