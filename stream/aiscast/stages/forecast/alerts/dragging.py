"""`dragging`: a vessel that lay at anchor is being carried away from it."""

from typing import Any

import numpy as np

from aiscast.rows import Rows
from aiscast.stages.forecast.alerts import slow_runs
from aiscast.stages.forecast.alerts.rule import Alert, span
from aiscast.stages.forecast.alerts.slow_runs import SlowRuns
from aiscast.stages.forecast.alerts.vessel_rule import SIGN, VesselRule
from aiscast.stages.forecast.alerts.waters import is_large
from aiscast.stages.forecast.step import Step
from aiscast_models.durations import MINUTE_MS

LEAST_MIN, MOST_DOUBTS = 12, 5
LEAST_M = 200.0  # beyond what swinging explains
SWING_RADIUS_M = 350.0  # a large ship's antenna from its anchor
_UNSEEN_SWING_M = 100.0  # allowed where no heading shows the swing
_AT_ANCHOR = 1
_WORKERS = (30, 31, 32, 52)  # trawlers and tows set off at such speeds


class Dragging(VesselRule):
    """A slow run that leads out of a stay. It must last longer for each innocent explanation."""

    name = "dragging"
    quiet_ms = 30 * MINUTE_MS
    ended = "is no longer seen dragging,"

    def signs(self, step: Step) -> Rows:
        runs = step.required(SlowRuns).runs
        runs = runs.compress(runs["lay_min"] < runs["sailed_min"])
        if not len(runs):
            return np.empty(0, SIGN)
        points, speed_kn = step.rows.take(runs["row"]), runs["speed_kn"]
        small = ~is_large.py_func(points["ship_type"], points["length_m"])
        driven_kn = np.where(runs["ahead"] < 0.7, 0, speed_kn)  # unless its heading says otherwise
        doubts = (
            2 * (runs["ahead"] > 0.9)  # it is leaving
            + 1 * (speed_kn > 2.2)
            + 1 * small * (1 + 4 * (driven_kn > 1.8))  # work boats creep about
            + 2 * np.isin(points["ship_type"], _WORKERS) * (driven_kn > 1.2)
            + 2 * (runs["unsteady"] > 0.15)
            + 2 * (runs["straight"] < 0.99)
            + 4 * (speed_kn < 0.35)  # it is stretching its cable
            + 3 * (runs["stay_min"] < 60)  # it had not brought up yet
            + 3 * (runs["swing_m"] > 120)  # or was never held
            + 2 * (runs["legs"] < 3)
            - 2 * (points["status"] == _AT_ANCHOR)
        )
        swung_m = 2 * SWING_RADIUS_M * np.sin(np.radians(runs["turned_deg"]) / 2)
        sure = runs["metres"] - np.nan_to_num(swung_m, nan=_UNSEEN_SWING_M) > LEAST_M
        sure &= (runs["from_stay_m"] < 600) & (runs["to_stay_m"] > 250) & (runs["straight"] > 0.95)
        sure &= runs["lay_min"] < np.maximum(10, points["hold_ms"] / MINUTE_MS)
        sure &= slow_runs.outlasts(runs, LEAST_MIN, doubts) & (doubts <= MOST_DOUBTS)
        return slow_runs.signs(runs, sure, runs["stay_min"] * MINUTE_MS)

    def describe(self, point: Any, sign: Any) -> tuple[str, Alert]:
        moved = f"has moved {sign['metres']:.0f} m one way at {sign['speed_kn']:.1f} kn"
        since = f"since {self.clock(sign['since_ms'])}, from where it lay {span(sign['detail'])}"
        return f"may be dragging its anchor: it {moved} {since}", {}
