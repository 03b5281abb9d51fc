"""`drifting`: a vessel that was under way is adrift where others pass."""

from typing import Any

import numpy as np

from aiscast.rows import Rows
from aiscast.stages.forecast.alerts import slow_runs
from aiscast.stages.forecast.alerts.rule import Alert
from aiscast.stages.forecast.alerts.slow_runs import SlowRuns
from aiscast.stages.forecast.alerts.vessel_rule import SIGN, VesselRule
from aiscast.stages.forecast.alerts.waters import is_large, nearest_passages
from aiscast.stages.forecast.step import Step
from aiscast_models.durations import MINUTE_MS

LEAST_MIN, MOST_DOUBTS = 15, 5
LEAST_M = 200.0
LANE_M, LANE_KN = 400.0, 5.0  # two other vessels have passed this close, at this speed
_RESTING_M = 100.0
_COASTING_MIN = 14  # a ship that loses power carries her way this long
_NOT_UNDER_COMMAND = 2
_IDLERS = (30, 33, 36, 37)  # fishing, dredging, sailing and pleasure craft drift by choice


class Drifting(VesselRule):
    """A slow run that begins in a lane. It must last longer for each innocent explanation."""

    name = "drifting"
    quiet_ms = 30 * MINUTE_MS
    ended = "is no longer seen drifting,"

    def signs(self, step: Step) -> Rows:
        runs = step.required(SlowRuns).runs
        runs = runs.compress(runs["lay_min"] >= runs["sailed_min"])
        if not len(runs):
            return np.empty(0, SIGN)
        points, speed_kn = step.rows.take(runs["row"]), runs["speed_kn"]
        waited = runs["sailed_min"] > np.maximum(_COASTING_MIN, points["hold_ms"] / MINUTE_MS)
        doubts = (
            1 * ~is_large.py_func(points["ship_type"], points["length_m"])
            + 1 * np.isin(points["ship_type"], _IDLERS)
            + 1 * (speed_kn > 1.6)
            + 4 * (speed_kn > 2.3)  # as a tow that stems the current
            + 1 * (speed_kn < 0.35)
            + 2 * (runs["unsteady"] > 0.2)
            + 4 * waited  # it has been slow for some time, on other courses
            + 2 * (runs["sailed_kn"] < 6)
            + 2 * (runs["legs"] < 3)
            - 1 * (np.abs(runs["ahead"]) < 0.5)  # beam on
            - 3 * (points["status"] == _NOT_UNDER_COMMAND)
        )
        sure = (runs["metres"] > LEAST_M) & (runs["straight"] > 0.9)
        sure &= slow_runs.outlasts(runs, LEAST_MIN, doubts) & (doubts <= MOST_DOUBTS)
        if len(asked := np.flatnonzero(sure)):
            rows, starts, ends = runs["row"][asked], runs["start"][asked], points.take(asked)
            passed = nearest_passages(step, rows, starts, least_kn=LANE_KN, enough_m=LANE_M)
            rested = nearest_passages(step, rows, ends, resting=True, enough_m=_RESTING_M)
            doubts[asked] += 3 * (rested["metres"][:, 0] <= _RESTING_M)  # it is coming to a stop
            sure[asked] = passed["metres"][:, 1] <= LANE_M
            sure &= slow_runs.outlasts(runs, LEAST_MIN, doubts) & (doubts <= MOST_DOUBTS)
        return slow_runs.signs(runs, sure, runs["sailed_kn"])

    def describe(self, point: Any, sign: Any) -> tuple[str, Alert]:
        moved = f"has moved {sign['metres']:.0f} m one way at {sign['speed_kn']:.1f} kn"
        before = f", after making {sign['detail']} kn" if sign["detail"] else ""
        return (
            f"may be adrift in a lane: it {moved} since {self.clock(sign['since_ms'])}{before}",
            {},
        )
