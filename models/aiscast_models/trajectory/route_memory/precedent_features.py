"""What a precedent did next, and how like the vessel it was."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast_models.durations import HOUR_MS, MINUTE_MS
from aiscast_models.geometry.sphere import norm
from aiscast_models.kernels import inlined, kernel, lean
from aiscast_models.memory.search import PAST_STEP_MS, PAST_STEPS, clock_gap_s, type_class
from aiscast_models.memory.store import Table
from aiscast_models.memory.tracing import GUESSED, KNOWN, LEAST_LEG_M, MOST_LEGS
from aiscast_models.trajectory.interface import STEP_S, STEPS
from aiscast_models.trajectory.route_memory.inputs import (
    AHEAD_MIN,
    AS_SAILED,
    LINE_S,
    MARK_SHARES,
    MARKS,
    PACED,
    RUN_MIN,
    SEEN_MARKS,
)
from aiscast_models.trajectory.route_memory.vessel_features import NOWHERE_M, Floats32, squash

_SLOWEST, FASTEST = 0.4, 1.5
_LINE_GAP_MS = 30 * MINUTE_MS
_MARK_BEFORE = np.searchsorted(MARK_SHARES, np.arange(128) / 128, "right") - 1  # by share
_TIMETABLE_MS = 30 * MINUTE_MS


@kernel()
def pace(here: Any, sample: Any) -> float:
    """How much faster the vessel is than a precedent."""
    own, other = norm(here.east_m_s, here.north_m_s), norm(sample.east_m_s, sample.north_m_s)
    return min(max((own + 0.2) / (other + 0.2), _SLOWEST), FASTEST)


@lean
def steady_pace(now: float, entry: Any, past: Floats32, status: Any, row: Any) -> float:
    """The pace of the moment, drawn towards that of the last eight minutes."""
    rate = now
    if entry.past_known >= 2 and status[8] == KNOWN:
        then = entry.past_m
        other_m = norm(then[2, 0] - then[0, 0], then[2, 1] - then[0, 1])
        lately = min(max((norm(past[8, 0], past[8, 1]) + 100) / (other_m + 100), _SLOWEST), FASTEST)
        rate += 0.5 * min(max(lately - now, -0.15), 0.15)
        row.pace_lately = 3 * math.log(lately / rate)
    row.pace = 2 * (rate - 1)
    return rate


@lean
def describe_likeness(here: Any, sample: Any, entry: Any, row: Any) -> None:
    row.present, row.own, row.opposite = 1, sample.mmsi == here.mmsi, entry.direction < 0
    row.age = min(math.log((here.time_ms - sample.time_ms) / HOUR_MS), 4.5) / 2
    row.time_of_day = 1 / (1 + clock_gap_s(here.time_ms, entry.time_ms) / 300)
    off_ms = (here.time_ms - entry.time_ms + _TIMETABLE_MS // 2) % _TIMETABLE_MS
    row.timetable = 1 / (1 + abs(off_ms - _TIMETABLE_MS // 2) / 120_000)
    row.cost, row.past_known = squash(entry.cost / 2), entry.past_known / (PAST_STEPS - 1)
    if here.length_m and sample.length_m:
        row.like_length = min(here.length_m, sample.length_m) / max(here.length_m, sample.length_m)
    if here.ship_type and sample.ship_type:
        row.like_kind = 1 if type_class(here.ship_type) == type_class(sample.ship_type) else -1


@lean
def describe_approach(
    entry: Any, path: Floats32, past: Floats32, status: Any, frame: Any, row: Any
) -> None:
    """How its place, its velocity and its way here differ from the vessel's `past`."""
    x0, y0, unit = path[0, 0], path[0, 1], frame.reference_m_s
    row.start_y, row.start_x = squash(y0 / 150), squash(x0 / 150)
    row.gap = squash(norm(x0, y0) / 200)
    row.velocity_y = squash(4 * entry.direction * path[0, 3] / unit)
    row.velocity_x = squash(4 * (entry.direction * path[0, 2] - frame.speed_m_s) / unit)
    for k in range(1, entry.past_known + 1):
        minute = k * PAST_STEP_MS // MINUTE_MS
        if status[minute] == KNOWN:
            east, north = entry.past_m[k, 0], entry.past_m[k, 1]
            x, y = east * frame.cos + north * frame.sin, north * frame.cos - east * frame.sin
            gain = 4 / (unit * 60 * minute)
            row.past_y[k - 1] = squash((y - y0 - past[minute, 1]) * gain)
            row.past_x[k - 1] = squash((x - x0 - past[minute, 0]) * gain)


@lean
def measure_run(path: Floats32, count: int, run_m: Floats32) -> None:
    total = run_m[0] = 0.0
    for k in range(1, count):
        total += norm(path[k, 0] - path[k - 1, 0], path[k, 1] - path[k - 1, 1])
        run_m[k] = total


@inlined
def _at(values: Floats32, minute: float) -> float:
    whole = min(int(minute), len(values) - 2)
    return values[whole] + (minute - whole) * (values[whole + 1] - values[whole])


@lean
def retime(
    path: Floats32,
    run_m: Floats32,
    rate: float,
    minutes: NDArray[np.int64],
    futures: Floats32,
    runs: Floats32,
) -> None:
    """A precedent as sailed and at the vessel's pace, from where it started."""
    x0, y0, pace = path[0, 0], path[0, 1], np.float32(rate)
    for h in range(len(minutes)):
        minute = np.uint64(minutes[h])
        futures[AS_SAILED, 0, h] = path[minute, 0] - x0
        futures[AS_SAILED, 1, h] = path[minute, 1] - y0
        paced = np.float32(minutes[h]) * pace
        whole = min(int(paced), len(path) - 2)
        a, b, share = np.uint64(whole), np.uint64(whole + 1), paced - np.float32(whole)
        futures[PACED, 0, h] = path[a, 0] - x0 + share * (path[b, 0] - path[a, 0])
        futures[PACED, 1, h] = path[a, 1] - y0 + share * (path[b, 1] - path[a, 1])
        runs[AS_SAILED, h], runs[PACED, h] = run_m[minute], run_m[a] + share * (run_m[b] - run_m[a])


@lean
def describe_future(
    path: Floats32, status: Any, run_m: Floats32, rate: float, frame: Any, row: Any
) -> None:
    speed, unit = frame.speed_m_s, frame.reference_m_s
    first = norm(path[0, 2], path[0, 3])
    for j, minute in enumerate(AHEAD_MIN):
        gain = 2 / (unit * 60 * minute)
        row.ahead_y[j] = squash((path[minute, 1] - path[0, 1]) * gain)
        row.ahead_x[j] = squash((path[minute, 0] - path[0, 0] - speed * 60 * minute) * gain)
        row.speed_change[j] = squash(4 * (norm(path[minute, 2], path[minute, 3]) - first) / unit)
    for j, minute in enumerate(RUN_MIN):
        row.paced_run[j] = squash(4 * (_at(run_m, minute * rate) / (60 * minute) - speed) / unit)
    row.sailed_run = squash(4 * (run_m[STEPS] / (STEPS * STEP_S) - speed) / unit)
    row.end_speed = squash(norm(path[STEPS, 2], path[STEPS, 3]) / unit)
    known = guessed = stopped = stop = 0
    for minute in range(STEPS, 0, -1):
        still = path[minute, 2] ** 2 + path[minute, 3] ** 2 < 0.5
        known, guessed = known + (status[minute] == KNOWN), guessed + (status[minute] == GUESSED)
        stopped, stop = stopped + still, minute if still else stop
    row.known, row.guessed = 2 * known / STEPS - 1, 2 * guessed / STEPS
    row.stopped = 2 * stopped / STEPS
    if stop:
        row.stop_run = 2 / (1 + run_m[stop] / (600 * unit))


@lean
def chart(fixes: Table, x0: float, y0: float, frame: Any, room: Any, line: Floats32) -> float:
    """The way that a precedent took from `x0`, `y0`, whatever its timing: [(x, y), MARKS] at fixed
    distances along it, and straight on from where it ends. Returns the share that is known."""
    corners, first_leg = room  # [corner, (x, y, metres run)], and by mark
    length_m = np.float32(frame.reference_m_s * LINE_S)
    x, y, run_m, seen_ms, legs = np.float32(0), np.float32(0), np.float32(0), 0.0, 0
    for mark in range(MARKS):
        first_leg[mark] = 0
    for k in range(1, min(len(fixes), len(corners))):
        fix = fixes[k]
        if run_m >= length_m or fix.after_ms - seen_ms > _LINE_GAP_MS:
            break
        to_x, to_y = fix.x - x0, fix.y - y0
        leg_m = norm(to_x - x, to_y - y)
        if leg_m >= LEAST_LEG_M:
            # Looked up, since a loop over each leg's marks would be mispredicted at every leg.
            share = run_m / length_m
            mark = _MARK_BEFORE[min(int(share * len(_MARK_BEFORE)), len(_MARK_BEFORE) - 1)]
            first_leg[mark + 1 + (MARK_SHARES[mark + 1] < share)] = legs
            x, y, run_m, seen_ms, legs = to_x, to_y, run_m + leg_m, fix.after_ms, legs + 1
            corners[legs, 0], corners[legs, 1], corners[legs, 2] = x, y, run_m
    if not legs:
        corners[1, 0], corners[1, 1], corners[1, 2] = 1, 0, 1
    leg = 0
    for mark in range(1, MARKS):
        leg = max(leg, first_leg[mark])
        start, end = corners[leg], corners[leg + 1]
        along = (np.float32(MARK_SHARES[mark]) * length_m - start[2]) / (end[2] - start[2])
        line[0, mark] = start[0] + along * (end[0] - start[0])
        line[1, mark] = start[1] + along * (end[1] - start[1])
    return min(float(run_m / length_m), 1.0)


def chart_room() -> tuple[Floats32, NDArray[np.int64]]:
    return np.zeros((MOST_LEGS + 1, 3), np.float32), np.zeros(MARKS + 2, np.int64)


@lean
def describe_way(line: Floats32, charted: float, rests: Floats32, frame: Any, row: Any) -> None:
    """`rests` [RESTS, (x, y)] are the places where the vessel lay."""
    length_m = frame.reference_m_s * LINE_S
    row.charted = 3 * charted - 1
    for j, mark in enumerate(SEEN_MARKS):
        along_m = MARK_SHARES[mark] * length_m
        row.way_y[j] = squash(2 * line[1, mark] / along_m)
        row.way_x[j] = squash(2 * (line[0, mark] / along_m - 1))
    least_m2, nearest = NOWHERE_M**2, 0
    for j in range(len(rests)):
        for mark in range(2, MARKS if rests[j, 0] < NOWHERE_M else 0):
            apart_m2 = (line[0, mark] - rests[j, 0]) ** 2 + (line[1, mark] - rests[j, 1]) ** 2
            if apart_m2 < least_m2:
                least_m2, nearest = apart_m2, mark
    row.rest_near = 2 / (1 + least_m2 / (0.04 * length_m) ** 2)
    row.rest_run = row.rest_near * (1 - 2 * MARK_SHARES[nearest])
