"""Following a remembered track: its fixes in metres from a vessel, and those at even times."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast_models.geometry.geo import METRES_PER_DEGREE
from aiscast_models.geometry.sphere import east_degrees, metres_per_lon, norm
from aiscast_models.kernels import inlined, lean
from aiscast_models.memory.store import LOST, RESTING, Table, hold_ms, neighbour, sample_at

Floats32 = NDArray[np.float32]
ROOM = 1024  # fixes; a track has one a minute, and more only where it stops and starts
LEAST_LEG_M = 20.0  # a shorter one may be noise, and is not counted as sailed
MOST_LEGS = 100  # that are walked for a distance
_BRIDGE_MS = 900_000  # a longer silence is not interpolated

# How a traced position is known.
KNOWN, GUESSED, FADING, GONE = range(4)
# `after_ms` is from the start of the walk, and grows whichever way that goes.
FIX = np.dtype([("after_ms", "f8"), *((name, "f4") for name in "xyuv"), ("flags", "i8")])


class Axes(NamedTuple):
    """Metres from a vessel, with x in the direction whose `cos` and `sin` from east these are."""

    lon: float
    lat: float
    east_scale: float
    narrowing: float  # of that scale, which is taken at the middle latitude, to first order
    cos: float
    sin: float


@inlined
def axes_at(here: Any, cos: float, sin: float) -> Axes:
    scale = metres_per_lon(here.lat)
    narrowing = METRES_PER_DEGREE * math.sin(math.radians(here.lat)) * math.pi / 360
    return Axes(here.lon, here.lat, scale, narrowing, float(cos), float(sin))


@lean
def preload(samples: Table, precedents: Table, steps: int, numbers: Any) -> None:
    """Bring the next samples of each precedent into the processor's cache. Taken in turn, their
    waits for memory overlap; in `walk` they would not."""
    for c in range(len(precedents)):
        numbers[c] = precedents[c].sample
    for _ in range(steps):
        for c in range(len(precedents)):
            sample = sample_at(samples, numbers[c])
            onward = precedents[c].direction > 0
            numbers[c] += sample.on * onward - sample.back * (1 - onward)


@lean
def walk(
    samples: Table,
    query: Any,
    axes: Axes,
    start: int,
    start_ms: int,
    span_ms: int,
    span_m: float,
    fixes: Table,
) -> int:
    """Fill `fixes` from sample `start`, onward or with a negative span back, until both spans are
    passed or the query sees no more. Returns their number."""
    sign, number, count = 1 if span_ms > 0 else -1, start, 0
    cos, sin, run_m = np.float32(axes.cos), np.float32(axes.sin), 0.0
    last_x = last_y = np.float32(0)
    while number and count < len(fixes) - 1:
        sample = sample_at(samples, number)
        fix, after_ms = fixes[count], sign * (sample.time_ms - start_ms)
        up = sample.lat - axes.lat
        scale = axes.east_scale - axes.narrowing * up
        east = np.float32(east_degrees(axes.lon, sample.lon) * scale)
        north, u, v = np.float32(up * METRES_PER_DEGREE), sample.east_m_s, sample.north_m_s
        x, y = east * cos + north * sin, north * cos - east * sin
        fix.after_ms, fix.x, fix.y, fix.flags = after_ms, x, y, sample.flags
        fix.u, fix.v = u * cos + v * sin, v * cos - u * sin
        if run_m < span_m:
            leg_m = norm(x - last_x, y - last_y)
            run_m += leg_m if count and leg_m >= LEAST_LEG_M else 0
            last_x, last_y = x, y
        count += 1
        if after_ms > sign * span_ms and (run_m >= span_m or count > MOST_LEGS):
            break
        number = neighbour(samples, query, number, sign > 0)
    fixes[count].after_ms = 1e30
    return count


@lean
def resample(
    fixes: Table, known: int, step_ms: int, count: int, path: Floats32, status: NDArray[np.uint8]
) -> None:
    """Fill `path` [count, (x, y, velocity x, velocity y)] from the `known` fixes of a walk. Past
    them, the track holds its last velocity."""
    at = 0
    for k in range(count):
        after_ms = float(k * abs(step_ms))
        while fixes[at + 1].after_ms <= after_ms:
            at += 1
        near, far, more = fixes[at], fixes[at + 1], at + 1 < known
        ahead_ms, leg_ms = after_ms - near.after_ms, far.after_ms - near.after_ms
        flags = near.flags if step_ms > 0 else far.flags if more else 0
        x, y, u, v, how = near.x, near.y, near.u, near.v, KNOWN if more else GUESSED
        if flags & LOST:
            how = FADING if abs(ahead_ms) < hold_ms(flags) else GONE
        if more and leg_ms != 0 and not (flags & LOST and leg_ms > _BRIDGE_MS):
            share = np.float32(ahead_ms) / np.float32(leg_ms)
            x, y = x + share * (far.x - x), y + share * (far.y - y)
            u, v = u + share * (far.u - u), v + share * (far.v - v)
        elif not near.flags & RESTING:
            ahead_s = np.float32(ahead_ms / (1000 if step_ms > 0 else -1000))
            x, y = x + u * ahead_s, y + v * ahead_s
        row = path[k]
        row[0], row[1], row[2], row[3], status[k] = x, y, u, v, how if ahead_ms else KNOWN


@inlined
def trace(
    samples: Table,
    query: Any,
    axes: Axes,
    start: int,
    start_ms: int,
    step_ms: int,
    fixes: Table,
    path: Floats32,
    status: NDArray[np.uint8],
) -> None:
    """A track from sample `start`, onward or back, in as many steps as `status` holds."""
    known = walk(samples, query, axes, start, start_ms, step_ms * (len(status) - 1), 0.0, fixes)
    resample(fixes, known, step_ms, len(status), path, status)


@lean
def _trace_own(
    samples: Table, queries: Table, step_ms: int, fixes: Table, paths: Floats32, status: Any
) -> None:
    for i in range(len(queries)):
        query = queries[i]
        here = sample_at(samples, query.sample)
        axes = axes_at(here, 1.0, 0.0)
        trace(samples, query, axes, query.sample, here.time_ms, step_ms, fixes, paths[i], status[i])


def trace_own(
    samples: Table, queries: Table, step_ms: int, count: int
) -> tuple[Floats32, NDArray[np.uint8]]:
    """Each query's own track from its sample on, or back, east and north: [n, count, 4] and
    [n, count]."""
    paths = np.empty((len(queries), count, 4), np.float32)
    status = np.empty((len(queries), count), np.uint8)
    _trace_own(samples, queries, step_ms, np.empty(ROOM, FIX), paths, status)
    return paths, status
