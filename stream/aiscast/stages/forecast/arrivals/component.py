"""Publishes the arrival forecasts, and their scores."""

from typing import Self

import numpy as np
import polars as pl

from aiscast.metrics import pipeline as metrics
from aiscast.rows import Rows, join
from aiscast.site.site import Site
from aiscast.stages.forecast.arrivals import listing
from aiscast.stages.forecast.arrivals.inputs import RESTING_REFRESH_MS, ArrivalInputs
from aiscast.stages.forecast.arrivals.scores import CASE, PLANNED, ArrivalScores
from aiscast.stages.forecast.arrivals.steady import Steadier
from aiscast.stages.forecast.arrivals.waits import Waits
from aiscast.stages.forecast.calibration import Floats
from aiscast.stages.forecast.choice import ModelChoice
from aiscast.stages.forecast.component import Component
from aiscast.stages.forecast.port.departures import DepartureNews
from aiscast.stages.forecast.port.stays import StayNews
from aiscast.stages.forecast.step import Step
from aiscast.stages.vessel_fields import expiry_ms, identities
from aiscast.stored.state import State, by_part, nested
from aiscast.topics import records
from aiscast.topics.arrival import ARRIVAL
from aiscast_models.arrival import model as arrival
from aiscast_models.durations import SECOND_MS
from aiscast_models.geometry.geo import KNOT_M_S

SCORED_FROM_KN = 3.0
_SCORED_ONE_IN = 3
_FROM_REST = np.array(
    [0.85, 1.2, 1.8]
)  # a passage's p10, median and p90, of its time at cruising speed


def _without_issue_times(_: State) -> State:
    """Version 1 held only when each track last had a forecast."""
    return {}


class Forecaster:
    """The parts that a site with zones needs."""

    def __init__(self, site: Site, only_learn: bool, model: arrival.ArrivalModel) -> None:
        self._site, self._model = site, model
        self.inputs = ArrivalInputs(site, only_learn)
        self._stops = self.inputs.zones.table["stop"]
        self._steadier, self._scores = Steadier(), ArrivalScores(site.name, self._stops)
        self._waits = Waits()

    def forecast(self, step: Step) -> Rows:
        """LISTED rows as they are to be published. Puts the scores on the step."""
        stays, parts = step.required(StayNews), [np.zeros(0, listing.LISTED)]
        visits = self.inputs.learn(step, stays)
        if departures := step.shared(DepartureNews):
            self._waits.take(departures.forecasts)
        for due in self.inputs.due(step, stays, visits):
            parts.append(listing.listed(due, step.rows.take(due.rows), self._stops, self._model))
        if len(parts) == 1 and not len(step.tick_rows):
            return parts[0]
        rows = join(parts)
        ceilings = listing.ceilings(rows, self._stops[rows["zone"]])
        rows, ceilings = rows.compress(ceilings > 0), ceilings[ceilings > 0]
        points, stop = step.rows.take(rows["row"]), self._stops[rows["zone"]]
        self._steadier.steady(points, rows["zone"], rows["seconds"])
        if (held := rows["resting"] & rows["bound"]).any():
            at = rows["row"][held]
            waits_s = self._waits.seconds(at, stays.vessels[at], points["time_ms"][held])
            rows["seconds"][held] = waits_s + rows["passage_s"][held, None] * _FROM_REST

        scored = (points["time_ms"] // SECOND_MS * 0x9E3779B1 >> 16) % _SCORED_ONE_IN == 0
        cases = _cases(rows.compress(scored), points.compress(scored))
        tick_visits = visits[step.tick_rows]
        corrections = self._scores.learn(
            cases, self.inputs.writer.visits, step.tick_ms, tick_visits
        )
        ticks = np.searchsorted(step.tick_rows, rows["row"])
        group = np.where(rows["bound"], PLANNED, stop)
        probability = corrections.probability(ticks, group, rows["probability"])
        rows["probability"] = probability.clip(listing.LEAST_PROBABILITY, ceilings)
        rows["seconds"][~held] = corrections.seconds(ticks, stop, rows["seconds"])[~held]
        for name in ("probability", "seconds"):
            cases[name][:, 1] = rows[name][scored]
        if (scores := self._scores.report(cases)) is not None:
            step.scores["arrival"] = scores
        return rows

    def save(self) -> State:
        parts = {"inputs": self.inputs.save(), "steady": self._steadier.save()}
        return nested(parts | {"scores": self._scores.save(), "waits": self._waits.save()})

    def restore(self, state: State) -> None:
        parts = by_part(state)
        zones = self.inputs.restore(parts["inputs"])
        self._steadier.restore(parts["steady"], zones)
        self._scores.restore(parts["scores"], zones)
        self._waits.restore(parts["waits"])


def distance_over_speed_s(rows: Rows, points: Rows) -> Floats:
    """NaN for a vessel too slow to be scored."""
    under_way = (points["sog_kn"] > SCORED_FROM_KN) & ~rows["resting"]
    return rows["straight_m"] / np.where(under_way, points["sog_kn"] * KNOT_M_S, np.nan)


def _cases(rows: Rows, points: Rows) -> Rows:
    cases = np.zeros(len(rows), CASE)
    cases["origin_ms"], cases["declared_ms"] = points["time_ms"], points["eta_ms"]
    cases["mmsi"], cases["zone"], cases["planned"] = points["mmsi"], rows["zone"], rows["bound"]
    cases["probability"][:, 0], cases["seconds"][:, 0] = rows["probability"], rows["seconds"]
    cases["baseline_s"] = distance_over_speed_s(rows, points)
    return cases


class Arrivals(Component):
    """Forecasts for each vessel that may be bound for a zone, every few minutes."""

    name = "arrival"
    migrations = (_without_issue_times,)

    def __init__(self, site: Site, models: ModelChoice) -> None:
        super().__init__(site, models)
        self._zone_ids = pl.Series([zone.id for zone in site.zones], dtype=pl.String)
        self._forecaster = None
        if site.zones:
            self._forecaster = Forecaster(site, models.only_learn, arrival.ArrivalModel())

    def take_over(self, earlier: Self) -> None:
        if self._forecaster and earlier._forecaster:
            self._forecaster.inputs.plans.take_over(earlier._forecaster.inputs.plans)

    def process(self, step: Step) -> list[records.Records]:
        if not self._forecaster:
            return []
        with metrics.INFERENCE_SECONDS.labels(arrival.NAME).time():
            rows = self._forecaster.forecast(step)
        if not len(rows):
            return []
        points = step.rows.take(rows["row"])
        origin_ms = points["time_ms"].copy()
        seconds = np.ceil(origin_ms[:, None] / SECOND_MS + rows["seconds"]).astype(np.int64)
        early, middle, late = seconds.T * SECOND_MS
        seldom = rows["resting"] & ~rows["planned"]
        columns = identities(points) | {
            "zone": self._zone_ids.gather(rows["zone"]),
            "origin": origin_ms,
            "expires": expiry_ms(points) + seldom * RESTING_REFRESH_MS,
            "probability": records.rounded(rows["probability"], 3),
            "eta": middle,
            "eta_p10": early,
            "eta_p90": late,
            "planned": rows["planned"].copy(),
        }
        return [records.build(ARRIVAL, self.site.name, columns)]

    def _save(self) -> State:
        return self._forecaster.save() if self._forecaster else {}

    def _restore(self, state: State) -> None:
        if self._forecaster and by_part(state):
            self._forecaster.restore(state)
