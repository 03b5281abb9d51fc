"""Trajectory forecasts: issued, kept until their truth is known, and scored."""

from typing import NamedTuple

import numpy as np
import polars as pl

from aiscast.metrics import pipeline as metrics
from aiscast.rows import Rows, join
from aiscast.site.site import Site
from aiscast.stages.forecast.calibration import Calibration
from aiscast.stages.forecast.choice import ModelChoice
from aiscast.stages.forecast.component import Component
from aiscast.stages.forecast.scoreboard import Cases, Scoreboard
from aiscast.stages.forecast.step import Step
from aiscast.stages.forecast.trajectory_records import describe
from aiscast.stages.forecast.trust import Trust
from aiscast.stored.fields import fit
from aiscast.stored.state import State, by_part, nested
from aiscast.topics import records
from aiscast_models import registry
from aiscast_models.durations import MINUTE_MS
from aiscast_models.geometry.geo import Floats
from aiscast_models.memory.tracks import RememberedTracks
from aiscast_models.trajectory.dead_reckoning import velocity_m_s
from aiscast_models.trajectory.ellipse import ellipse_factor, track_velocity_m_s
from aiscast_models.trajectory.interface import STEP_S, STEPS, Alternatives, TrajectoryForecast

HORIZONS_MIN = [1, 5, 10, 20, 30]
SCORED_FROM_KN = 2.0
_FIRST_TRUST = 0.7  # in the default, which may never have seen such water; a chosen model has 1
_BOLD_FROM = (0.2, 0.4)  # shares of the distance run
_AT = np.array(HORIZONS_MIN) - 1
_SPREAD = np.stack([np.interp(np.arange(STEPS), _AT, unit) for unit in np.eye(len(_AT))])
_SECONDS = STEP_S * np.arange(1, STEPS + 1, dtype=np.float32)[:, None]

# What the model said at each horizon, before trust and calibration.
PENDING = np.dtype(
    [
        ("sample", "i8"),
        ("origin_ms", "i8"),
        ("hold_ms", "i4"),
        ("velocity_m_s", "f4", 2),  # at the origin
        ("offset_m", "f4", (len(_AT), 2)),
        ("track_m_s", "f4", (len(_AT), 2)),
        ("radius_m", "f4", len(_AT)),
        ("ellipse_m", "f4", (len(_AT), 2)),
    ],
    align=True,
)


class TrajectoryIssue(NamedTuple):
    """The forecasts from a step's origins, as published. A step without origins shares none."""

    origins: Rows  # [n], the same as `step.origins`
    forecast: TrajectoryForecast  # its ellipse is always there
    velocity_m_s: Floats  # [n, STEPS, (east, north)]: the ellipse lies along it


class Trajectories(Component):
    """A forecast from each origin."""

    name = "trajectory"
    learns = False
    independent = True

    def __init__(self, site: Site, models: ModelChoice) -> None:
        super().__init__(site, models)
        model = self.model = models.trajectory_model(site)
        metrics.MODEL.labels(site.name, self.name, model.name, model.device).set(1)
        self._board = Scoreboard(site.name, self.name, model.name, HORIZONS_MIN)
        self._ellipses = Calibration(len(_AT))
        is_default = model.name == registry.DEFAULTS["trajectory"]
        first = _FIRST_TRUST if is_default else 1.0
        # A model may foresee the turns and stops of a harbour and still guess badly at sea.
        self._trust = {name: Trust(len(_AT), first) for name in ("slight", "bold")}
        self._pending: list[Rows] = [np.empty(0, PENDING)]

    def process(self, step: Step) -> list[records.Records]:
        issue = self.issue(step)
        if issue is None:
            return []
        step.share(issue)
        return [describe(self.site.name, self.model.name, *issue)]

    def issue(self, step: Step) -> TrajectoryIssue | None:
        """Forecast from the step's origins, and learn from the truth that it brings."""
        origins = step.origins
        if len(origins):
            with metrics.INFERENCE_SECONDS.labels(self.model.name).time():
                raw = self.model.predict(step.tracks)
            state = np.column_stack([origins[c] for c in ("lon", "lat", "sog_kn", "cog_deg")])
            velocity = np.nan_to_num(velocity_m_s(state)).astype(np.float32)
            self._keep(step, raw, velocity)
        if len(step.ticks):
            step.scores[self.name] = self._score(step)
        if not len(origins):
            return None
        forecast = self._corrected(raw, origins["time_ms"], velocity[:, None] * _SECONDS)
        return TrajectoryIssue(origins, forecast, track_velocity_m_s(forecast.offset_m))

    def _keep(self, step: Step, raw: TrajectoryForecast, velocity: Floats) -> None:
        origins, pending = step.origins, np.zeros(len(step.origins), PENDING)
        pending["sample"], pending["velocity_m_s"] = step.tracks.queries["sample"], velocity
        pending["origin_ms"], pending["hold_ms"] = origins["time_ms"], origins["hold_ms"]
        pending["offset_m"], pending["radius_m"] = raw.offset_m[:, _AT], raw.radius90_m[:, _AT]
        pending["track_m_s"] = track_velocity_m_s(raw.offset_m)[:, _AT]
        pending["ellipse_m"] = raw.half_axes_m()[:, _AT]
        self._pending.append(pending.compress(origins["sog_kn"] >= SCORED_FROM_KN))

    def _corrected(
        self, raw: TrajectoryForecast, origin_ms: np.ndarray, reckoned_m: Floats
    ) -> TrajectoryForecast:
        trusted = self._trusted(origin_ms, _boldness(raw.offset_m, reckoned_m))
        trust, circle, ellipse = (
            (factors @ _SPREAD).astype(np.float32)[..., None]
            for factors in (
                trusted,
                self._board.factors(origin_ms),
                self._ellipses.factors(origin_ms),
            )
        )
        others = raw.alternatives
        others_m = _between(reckoned_m[others.row], others.offset_m, trust[others.row])
        return TrajectoryForecast(
            _between(reckoned_m, raw.offset_m, trust),
            np.maximum(raw.radius90_m * circle[..., 0], 1),
            ellipse90_m=np.maximum(raw.half_axes_m() * ellipse, 1),
            alternatives=Alternatives(others.row, others_m, others.probability),
        )

    def _trusted(self, origin_ms: np.ndarray, boldness: Floats) -> Floats:
        """[n, horizon]: the share of each forecast's departure from dead reckoning to publish."""
        slight, bold = (trust.factors(origin_ms) for trust in self._trust.values())
        return _between(slight, bold, boldness[:, None])

    def _due(self, step: Step) -> tuple[np.ndarray, Rows, Floats]:
        """The forecasts whose truth is now known: at which tick, and where the vessel was."""
        pending = join(self._pending)
        due_ms = pending["origin_ms"] + STEPS * MINUTE_MS + pending["hold_ms"]
        # A late report may be due at a tick that came before it.
        heard = np.searchsorted(step.ticks["visible"], pending["sample"], "right")
        tick = np.maximum(np.searchsorted(step.tick_ms, due_ms), heard)
        self._pending = [pending.compress(tick == len(step.ticks))]
        queries = step.ticks.take(tick, mode="clip")
        queries["sample"] = pending["sample"]
        due = np.flatnonzero((tick < len(step.ticks)) & (queries["sample"] >= queries["floor"]))
        truth, unbroken = RememberedTracks(step.memory, queries.take(due)).future(STEPS)
        return tick[due[unbroken]], pending.take(due[unbroken]), truth[:, _AT, :2][unbroken]

    def _score(self, step: Step) -> pl.Series:
        tick, due, truth_m = self._due(step)
        velocity = due["velocity_m_s"][:, None]
        reckoned_m = velocity * _SECONDS[_AT]
        departure, wanted = due["offset_m"] - reckoned_m, truth_m - reckoned_m
        boldness = _boldness(due["offset_m"], reckoned_m)
        for name, rows in (("slight", boldness < 0.5), ("bold", boldness >= 0.5)):
            self._trust[name].learn(step.tick_ms, tick[rows], departure[rows], wanted[rows])
        trust = self._trusted(due["origin_ms"], boldness)[..., None]
        miss_m = truth_m - _between(reckoned_m, due["offset_m"], trust)
        error = np.linalg.norm(miss_m, axis=-1)
        case, horizon = np.indices(error.shape).reshape(2, -1)
        which = (tick[case], horizon, due["origin_ms"][case])

        need = ellipse_factor(miss_m, _between(velocity, due["track_m_s"], trust), due["ellipse_m"])
        # Forecasts saved before there were ellipses say nothing of them.
        self._ellipses.learn(step.tick_ms, *which, (need * (due["ellipse_m"][..., 0] > 0)).ravel())
        baseline = np.linalg.norm(reckoned_m - truth_m, axis=-1)
        need = (error + 1e-3) / np.maximum(due["radius_m"], 1e-3)
        cases = Cases(*which, error.ravel(), baseline.ravel(), need.ravel())
        return self._board.score(step.tick_ms, cases)

    def _learnt(self) -> dict[str, Trust | Calibration]:
        return {**self._trust, "ellipses": self._ellipses}

    def _save(self) -> State:
        learnt = nested({name: part.save() for name, part in self._learnt().items()})
        return {"pending": join(self._pending), **self._board.save(), **learnt}

    def _restore(self, state: State) -> None:
        if self._board.restore(state):
            self._pending = [fit(state["pending"], PENDING)]
            if learnt := by_part(state):
                for name, part in self._learnt().items():
                    part.restore(learnt[name])


def _boldness(offset_m: Floats, reckoned_m: Floats) -> Floats:
    """[n]: 0 for a track that ends near dead reckoning's, and 1 for one that ends far from it."""
    apart_m = np.linalg.norm(offset_m[:, -1] - reckoned_m[:, -1], axis=-1)
    return np.interp(apart_m / (np.linalg.norm(reckoned_m[:, -1], axis=-1) + 1), _BOLD_FROM, (0, 1))


def _between(baseline: Floats, model: Floats, trust: Floats) -> Floats:
    return baseline + trust * (model - baseline)
