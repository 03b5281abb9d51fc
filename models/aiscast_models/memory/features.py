"""What the route-memory network sees: a vessel and its precedents, in the vessel's own frame.

The origin is the vessel, x runs along its course and y to port. No input tells the place.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from aiscast_models.memory.search import PAST_STEP_MS, PAST_STEPS, PRECEDENTS, clock_gap_s
from aiscast_models.memory.store import GUESSED, KNOWN, Table, trace

Floats32 = NDArray[np.float32]

AS_SAILED, PACED, STEADY = range(3)  # a precedent's timings: its own, scaled, at a constant speed
TIMINGS = 3
_OWN_PAST_MIN = (1, 2, 3, 4, 6, 8, 12, 16, 20, 30)
_AHEAD_MIN = (2, 5, 10, 15, 22, 30)
_TRACE_MIN = 46
_TYPES = 8

# In both feature rows the y components come first, then as many x, so that mirroring is one slice.
VESSEL_PAIRS = len(_OWN_PAST_MIN) + 3
VESSEL_FEATURES = 2 * VESSEL_PAIRS + len(_OWN_PAST_MIN) + 7 + _TYPES
PRECEDENT_PAIRS = 2 + (PAST_STEPS - 1) + len(_AHEAD_MIN) + 3
PRECEDENT_FEATURES = 2 * PRECEDENT_PAIRS + 16


@njit(cache=True, inline="always")
def _squash(value: float) -> float:
    """Keeps small values, and holds any within ±4."""
    return value / (1 + 0.25 * abs(value))


@njit(cache=True, inline="always")
def _type_class(ship_type: int) -> int:
    if ship_type in (31, 32, 52):  # towing
        return 1
    if 30 <= ship_type < 40:
        return 2 if ship_type == 30 else 3
    if 40 <= ship_type < 50 or 60 <= ship_type < 70:  # passengers
        return 4
    return 5 if 50 <= ship_type < 60 else 6 if 70 <= ship_type < 90 else 7 if ship_type else 0


@njit(cache=True, inline="always")
def reference_m_s(speed: float) -> float:
    """Distances are measured in minutes of sailing at this speed."""
    return math.sqrt(speed * speed + 6.25)


@njit(cache=True, inline="always")
def pace(here: Any, sample: Any) -> float:
    """How much faster the vessel is than a precedent."""
    own, other = (
        math.hypot(here.east_m_s, here.north_m_s),
        math.hypot(sample.east_m_s, sample.north_m_s),
    )
    return min(max((own + 0.2) / (other + 0.2), 0.4), 1.5)


@njit(cache=True, fastmath=True)
def _turn(path: Floats32, count: int, cos: float, sin: float) -> None:
    for k in range(count):
        for j in (0, 2):
            east, north = path[k, j], path[k, j + 1]
            path[k, j], path[k, j + 1] = east * cos + north * sin, north * cos - east * sin


@njit(cache=True, fastmath=True)
def _describe_vessel(here: Any, past: Floats32, status: NDArray[np.uint8], row: Floats32) -> None:
    speed = past[0, 2]
    unit, pairs = reference_m_s(speed), VESSEL_PAIRS
    column = 2 * pairs
    for j, minute in enumerate(_OWN_PAST_MIN):
        if status[minute] == KNOWN:
            gain = (4 if minute < 5 else 2) / (unit * 60 * minute)
            row[j] = _squash(past[minute, 1] * gain)
            row[pairs + j] = _squash((past[minute, 0] + speed * 60 * minute) * gain)
            row[column + j] = 1
    for j in range(3):
        k = len(_OWN_PAST_MIN) + j
        row[k] = _squash(4 * past[1 << j, 3] / unit)
        row[pairs + k] = _squash(4 * (past[1 << j, 2] - speed) / unit)
    column += len(_OWN_PAST_MIN)
    top = total = rested = 0.0
    for k in range(31):
        then = math.hypot(past[k, 2], past[k, 3])
        top, total, rested = max(top, then), total + then, rested + (then < 0.5)
    row[column], row[column + 1] = _squash(speed / 5), math.log(speed + 0.3)
    row[column + 2], row[column + 3] = _squash(top / 5), _squash(total / 155)
    row[column + 4] = rested / 15
    if here.length_m:
        row[column + 5], row[column + 6] = 1, math.log(here.length_m / 40)
    row[column + 7 + _type_class(here.ship_type)] = 1


@njit(cache=True, fastmath=True)
def _retime(
    path: Floats32, rate: float, speed: float, minutes: NDArray[np.int64], futures: Floats32
) -> None:
    """A precedent's three timings, from where it started: [TIMINGS, 2, minutes]."""
    last = _TRACE_MIN - 1
    k, run_m = 0, 0.0
    leg_m = math.hypot(path[1, 0] - path[0, 0], path[1, 1] - path[0, 1])
    for h, minute in enumerate(minutes):
        wanted_m = speed * 60 * minute
        while k < last - 1 and run_m + leg_m < wanted_m:
            k, run_m = k + 1, run_m + leg_m
            leg_m = math.sqrt(
                (path[k + 1, 0] - path[k, 0]) ** 2 + (path[k + 1, 1] - path[k, 1]) ** 2
            )
        beyond = min((wanted_m - run_m) / (leg_m + 1e-3), 1 + leg_m / 4)
        p = min(int(minute * rate), last - 1)
        for j in range(2):
            start = path[0, j]
            futures[AS_SAILED, j, h] = path[minute, j] - start
            paced = path[p, j] + (minute * rate - p) * (path[p + 1, j] - path[p, j])
            futures[PACED, j, h] = paced - start
            futures[STEADY, j, h] = path[k, j] + beyond * (path[k + 1, j] - path[k, j]) - start


@njit(cache=True, nogil=True, fastmath=True)
def describe(
    samples: Table, queries: Table, precedents: Table, minutes: NDArray[np.int64]
) -> tuple[Floats32, Floats32, Floats32, Floats32, Floats32]:
    """The network's inputs, for a forecast at `minutes`, which include 10, 20 and 30:

    - the vessel's features [n, VESSEL_FEATURES];
    - its precedents' [n, PRECEDENTS, PRECEDENT_FEATURES], where the last is 1 if there is one;
    - their futures [n, PRECEDENTS, TIMINGS, (x, y), minutes] in metres from their own starts;
    - those starts [n, PRECEDENTS, (x, y)];
    - the vessel's speed, its reference speed, and the cosine and sine of its frame [n, 4].
    """
    n, mask, pairs = len(queries), len(samples) - 1, PRECEDENT_PAIRS
    vessel = np.zeros((n, VESSEL_FEATURES), np.float32)
    features = np.zeros((n, PRECEDENTS, PRECEDENT_FEATURES), np.float32)
    futures = np.zeros((n, PRECEDENTS, TIMINGS, 2, len(minutes)), np.float32)
    starts = np.zeros((n, PRECEDENTS, 2), np.float32)
    frame = np.empty((n, 4), np.float32)
    past, past_status = np.empty((31, 4), np.float32), np.empty(31, np.uint8)
    path, status = np.empty((_TRACE_MIN, 4), np.float32), np.empty(_TRACE_MIN, np.uint8)
    tens = [list(minutes).index(minute) for minute in (10, 20, 30)]
    for i in range(n):
        query = queries[i]
        here = samples[query.sample & mask]
        speed = math.hypot(here.east_m_s, here.north_m_s)
        cos, sin = (here.east_m_s / speed, here.north_m_s / speed) if speed > 1e-3 else (1.0, 0.0)
        unit = reference_m_s(speed)
        frame[i, 0], frame[i, 1], frame[i, 2], frame[i, 3] = speed, unit, cos, sin
        trace(samples, query, query.sample, here.time_ms, -60_000, 31, past, past_status)
        _turn(past, 31, cos, sin)
        _describe_vessel(here, past, past_status, vessel[i])

        for c in range(PRECEDENTS):
            entry = precedents[i, c]
            if not entry.sample:
                break
            sample, row = samples[entry.sample & mask], features[i, c]
            step_ms = entry.direction * 60_000
            trace(samples, query, entry.sample, entry.time_ms, step_ms, _TRACE_MIN, path, status)
            _turn(path, _TRACE_MIN, cos, sin)
            rate = pace(here, sample)
            _retime(path, rate, speed, minutes, futures[i, c])
            x0, y0 = path[0, 0], path[0, 1]
            starts[i, c, 0], starts[i, c, 1] = x0, y0

            row[0], row[pairs] = _squash(y0 / 150), _squash(x0 / 150)
            row[1] = _squash(4 * entry.direction * path[0, 3] / unit)
            row[pairs + 1] = _squash(4 * (entry.direction * path[0, 2] - speed) / unit)
            for k in range(1, PAST_STEPS):
                minute = k * PAST_STEP_MS // 60_000
                if past_status[minute] == KNOWN and k <= entry.past_known:
                    east, north = entry.past_m[k, 0], entry.past_m[k, 1]
                    gain = 4 / (unit * 60 * minute)
                    row[1 + k] = _squash((north * cos - east * sin - y0 - past[minute, 1]) * gain)
                    along = east * cos + north * sin - x0 - past[minute, 0]
                    row[pairs + 1 + k] = _squash(along * gain)
            k = PAST_STEPS + 1
            for minute in _AHEAD_MIN:
                gain = 2 / (unit * 60 * minute)
                row[k] = _squash((path[minute, 1] - y0) * gain)
                row[pairs + k] = _squash((path[minute, 0] - x0 - speed * 60 * minute) * gain)
                k += 1
            for h in tens:
                gain = 2 / (unit * 60 * minutes[h])
                row[k] = _squash(futures[i, c, STEADY, 1, h] * gain)
                along = futures[i, c, STEADY, 0, h] - speed * 60 * minutes[h]
                row[pairs + k] = _squash(along * gain)
                k += 1

            known = guessed = stopped = 0
            for minute in range(1, 31):
                known += status[minute] == KNOWN
                guessed += status[minute] == GUESSED
                stopped += path[minute, 2] ** 2 + path[minute, 3] ** 2 < 0.5
            k = 2 * pairs
            row[k], row[k + 1], row[k + 2] = known / 15 - 1, guessed / 15, stopped / 15
            row[k + 3] = sample.mmsi == here.mmsi
            row[k + 4] = entry.direction < 0
            row[k + 5] = min(math.log((here.time_ms - sample.time_ms) / 3.6e6), 4.5) / 2
            row[k + 6] = 1 / (1 + clock_gap_s(here.time_ms, entry.time_ms) / 300)
            # Timetables repeat by the half hour.
            off_s = abs((here.time_ms - entry.time_ms + 900_000) % 1_800_000 - 900_000) / 1000
            row[k + 7] = 1 / (1 + off_s / 120)
            row[k + 8] = _squash(entry.cost / 2)
            row[k + 9] = entry.past_known / (PAST_STEPS - 1)
            row[k + 10] = 2 * (rate - 1)
            row[k + 11] = _squash(math.sqrt(x0 * x0 + y0 * y0) / 200)
            if here.length_m and sample.length_m:
                row[k + 12] = min(here.length_m, sample.length_m) / max(
                    here.length_m, sample.length_m
                )
            if here.ship_type and sample.ship_type:
                alike = _type_class(here.ship_type) == _type_class(sample.ship_type)
                row[k + 13] = 1 if alike else -1
            row[k + 14] = _squash(math.hypot(path[30, 2], path[30, 3]) / unit)
            row[k + 15] = 1
    return vessel, features, futures, starts, frame
