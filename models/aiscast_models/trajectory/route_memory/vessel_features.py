"""What a vessel's own track says of its future."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast_models.durations import MINUTE_MS
from aiscast_models.geometry.sphere import between_m, norm
from aiscast_models.kernels import kernel, lean
from aiscast_models.memory.search import type_class
from aiscast_models.memory.store import RESTING, Table, neighbour, sample_at
from aiscast_models.memory.tracing import KNOWN
from aiscast_models.trajectory.route_memory.inputs import EARLIER_MIN, FINE_MIN, PAST_MIN, RESTS

Floats32 = NDArray[np.float32]
RECENT_MIN = PAST_MIN[-1]
NOWHERE_M = 1e7
_HABIT_SAMPLES = 150
_STEADY_MIN = 10


@kernel()
def squash(value: float) -> float:
    """Keeps small values, and holds any within ±4."""
    return value / (1 + 0.25 * abs(value))


@lean
def describe_past(past: Floats32, status: NDArray[np.uint8], frame: Any, row: Any) -> None:
    """`past` is the track by minutes back, [minutes, (x, y, velocity x, velocity y)]."""
    speed, unit = frame.speed_m_s, frame.reference_m_s
    for j, minute in enumerate(PAST_MIN):
        if status[minute] == KNOWN:
            gain = (4 if minute < 5 else 2) / (unit * 60 * minute)
            row.past_y[j] = squash(past[minute, 1] * gain)
            row.past_x[j] = squash((past[minute, 0] + speed * 60 * minute) * gain)
            row.past_known[j] = 1
    for j, minute in enumerate(FINE_MIN):
        if status[minute] == KNOWN:
            gain = 80 / (unit * 60 * minute)
            row.fine_y[j] = squash(past[minute, 1] * gain) / 2
            row.fine_x[j] = squash((past[minute, 0] + speed * 60 * minute) * gain) / 2
    for j, minute in enumerate(EARLIER_MIN):
        if status[minute] == KNOWN:
            gain = 4 / (unit * 60 * minute)
            row.earlier_y[j] = squash(past[minute, 1] * gain)
            row.earlier_x[j] = squash((past[minute, 0] + speed * 60 * minute) * gain)
            row.earlier_known[j] = 1
    for j in range(3):
        row.velocity_y[j] = squash(4 * past[1 << j, 3] / unit)
        row.velocity_x[j] = squash(4 * (past[1 << j, 2] - speed) / unit)

    top = total = rested = yaw = surge = noise = 0.0
    for k in range(RECENT_MIN + 1):
        then = norm(past[k, 2], past[k, 3])
        top, total, rested = max(top, then), total + then, rested + (then < 0.5)
    for k in range(_STEADY_MIN):
        surge += abs(past[k, 2] - past[k + 1, 2])
        yaw += abs(past[k, 3] - past[k + 1, 3])
        noise += norm(
            (past[k, 0] - past[k + 1, 0]) / 60 - (past[k, 2] + past[k + 1, 2]) / 2,
            (past[k, 1] - past[k + 1, 1]) / 60 - (past[k, 3] + past[k + 1, 3]) / 2,
        )
    row.speed, row.log_speed = squash(speed / 5), math.log(speed + 0.3)
    row.top_speed, row.mean_speed = squash(top / 5), squash(total / (RECENT_MIN + 1) / 5)
    row.rested = 2 * rested / RECENT_MIN
    row.yaw, row.surge = math.log(3 * yaw / unit + 0.05), math.log(3 * surge / unit + 0.05)
    row.reading_noise = math.log(3 * noise / unit + 0.05)


@lean
def describe_habits(samples: Table, query: Any, frame: Any, rests: Floats32, row: Any) -> None:
    """What the last hours say of the vessel's cruising speed and of how long it keeps going.
    Fills `rests` [RESTS, (x, y)] with where it last lay still."""
    number = query.sample
    here = sample_at(samples, number)
    total = squares = cubes = count = rest_s = 0.0
    since_ms, stops, resting = here.time_ms, 0, False
    for j in range(RESTS):
        rests[j, 0] = rests[j, 1] = NOWHERE_M
    for _ in range(_HABIT_SAMPLES):
        sample = sample_at(samples, number)
        if sample.flags & RESTING:
            if not resting and stops < RESTS:
                east, north = between_m(here.lon, here.lat, sample.lon, sample.lat)
                x, y = east * frame.cos + north * frame.sin, north * frame.cos - east * frame.sin
                gain = 2 / (norm(x, y) + 900 * frame.reference_m_s)
                rests[stops, 0], rests[stops, 1] = x, y
                row.rest_x[stops], row.rest_y[stops] = x * gain, y * gain
            stops += not resting
            rest_s = max(rest_s, sample.rest_s) if stops == 1 else rest_s
        else:
            then = norm(sample.east_m_s, sample.north_m_s)
            total, squares, cubes = total + then, squares + then**2, cubes + then**3
            count += 1
            since_ms = since_ms if stops else sample.time_ms
        resting = sample.flags & RESTING != 0
        number = neighbour(samples, query, number, False)
        if not number:
            break
    row.mean_pace = 2 * math.log((total / max(count, 1) + 0.3) / (frame.speed_m_s + 0.3))
    row.cruising_pace = 2 * math.log((cubes / (squares + 1e-3) + 0.3) / (frame.speed_m_s + 0.3))
    row.under_way = math.log1p((here.time_ms - since_ms) / MINUTE_MS) / 2 - 1
    row.stops, row.last_rest = math.log(1.0 + stops), math.log1p(rest_s / 60) / 2
    row.moving_share = 2 * count / _HABIT_SAMPLES - 1

    before = neighbour(samples, query, query.sample, False)
    if before > 0:
        gap_min = (here.time_ms - sample_at(samples, before).time_ms) / MINUTE_MS
        row.report_gap = math.log(min(max(gap_min, 1.0), 30.0))
    if here.length_m:
        row.has_length, row.log_length = 1, math.log(here.length_m / 40)
    row.kind[type_class(here.ship_type)] = 1
