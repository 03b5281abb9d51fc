"""From the route memory to the network's inputs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast_models.durations import MINUTE_MS
from aiscast_models.geometry.sphere import norm
from aiscast_models.kernels import lean
from aiscast_models.memory.store import Table, sample_at
from aiscast_models.memory.tracing import FIX, ROOM, axes_at, preload, resample, trace, walk
from aiscast_models.trajectory.interface import STEPS
from aiscast_models.trajectory.route_memory import precedent_features as precedent
from aiscast_models.trajectory.route_memory.inputs import (
    AS_SAILED,
    EARLIER_MIN,
    FRAME,
    LINE_S,
    MARKS,
    PRECEDENT,
    RESTS,
    TIMINGS,
    VESSEL,
    Inputs,
)
from aiscast_models.trajectory.route_memory.precedent_features import FASTEST, pace
from aiscast_models.trajectory.route_memory.vessel_features import (
    Floats32,
    describe_habits,
    describe_past,
)

__all__ = ["AS_SAILED", "TIMINGS", "describe", "pace"]

_PAST_STEPS = EARLIER_MIN[-1] + 1
_TRACE_STEPS = int(FASTEST * STEPS) + 1
_SLOW_M_S = 2.5  # distances are in minutes of sailing, at a speed that is never under this


@lean
def _describe(
    samples: Table, queries: Table, found: Table, minutes: Any, out: Inputs, room: Any
) -> None:
    numbers, fixes, past, past_status, path, status, run_m, rests, corners = room
    for i in range(len(queries)):
        query, frame = queries[i], out.frame[i]
        here = sample_at(samples, query.sample)
        speed = frame.speed_m_s = norm(here.east_m_s, here.north_m_s)
        frame.reference_m_s, frame.cos = math.sqrt(speed**2 + _SLOW_M_S**2), 1
        if speed > 1e-3:
            frame.cos, frame.sin = here.east_m_s / speed, here.north_m_s / speed
        axes, line_m = axes_at(here, frame.cos, frame.sin), 1.05 * frame.reference_m_s * LINE_S
        trace(
            samples, query, axes, query.sample, here.time_ms, -MINUTE_MS, fixes, past, past_status
        )
        describe_past(past, past_status, frame, out.vessel[i])
        describe_habits(samples, query, frame, rests, out.vessel[i])

        preload(samples, found[i], LINE_S // 60, numbers)
        for c in range(found.shape[1]):
            entry, row, line = found[i, c], out.precedents[i, c], out.lines[i, c]
            if not entry.sample:
                break
            sample = sample_at(samples, entry.sample)
            rate = precedent.steady_pace(pace(here, sample), entry, past, past_status, row)
            step_ms = entry.direction * MINUTE_MS
            count = min(int(STEPS * max(rate, 1.0)) + 2, len(path))
            span_ms = (count - 1) * step_ms
            known = walk(samples, query, axes, entry.sample, entry.time_ms, span_ms, line_m, fixes)
            resample(fixes, known, step_ms, count, path, status)
            x0, y0 = out.starts[i, c, 0], out.starts[i, c, 1] = path[0, 0], path[0, 1]
            charted = precedent.chart(fixes[:known], x0, y0, frame, corners, line)
            precedent.measure_run(path, count, run_m)
            precedent.retime(path, run_m, rate, minutes, out.futures[i, c], out.runs[i, c])
            precedent.describe_likeness(here, sample, entry, row)
            precedent.describe_approach(entry, path, past, past_status, frame, row)
            precedent.describe_future(path, status, run_m, rate, frame, row)
            precedent.describe_way(line, charted, rests, frame, row)


def describe(samples: Table, queries: Table, found: Table, minutes: NDArray[np.int64]) -> Inputs:
    """The inputs for a forecast at `minutes`, from the precedents `found` for each query."""

    def zeros(*shape: int) -> Floats32:
        return np.zeros(shape, np.float32)

    n, count = found.shape
    out = Inputs(
        vessel=np.zeros(n, VESSEL),
        precedents=np.zeros((n, count), PRECEDENT),
        futures=zeros(n, count, 2, 2, len(minutes)),
        runs=zeros(n, count, 2, len(minutes)),
        lines=zeros(n, count, 2, MARKS),
        starts=zeros(n, count, 2),
        frame=np.zeros(n, FRAME),
    )
    past = zeros(_PAST_STEPS, 4), np.zeros(_PAST_STEPS, np.uint8)
    path = zeros(_TRACE_STEPS, 4), np.zeros(_TRACE_STEPS, np.uint8), zeros(_TRACE_STEPS)
    room = (
        np.empty(count, np.int64),
        np.empty(ROOM, FIX),
        *past,
        *path,
        zeros(RESTS, 2),
        precedent.chart_room(),
    )
    _describe(samples, queries, found, minutes, out, room)
    return Inputs(*(part[..., None].view("f4") if part.dtype.names else part for part in out))
