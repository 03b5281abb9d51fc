"""Departures: when each vessel at rest will leave."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import POINT, Rows, join
from aiscast.site.site import Site
from aiscast.stages.forecast.choice import ModelChoice
from aiscast.stages.forecast.component import Component
from aiscast.stages.forecast.port import departure_scores as scoring
from aiscast.stages.forecast.port import precedents
from aiscast.stages.forecast.port.departure_scores import CASE, SUMS, TAIL, TIMES, RunningScores
from aiscast.stages.forecast.port.fields import CLASS_OF_TYPE, about_stays, particulars
from aiscast.stages.forecast.port.precedents import PAST, REMEMBERED, Network, Suggestions
from aiscast.stages.forecast.port.rest import STAY
from aiscast.stages.forecast.port.stays import BEGAN, ENDED, StayNews
from aiscast.stages.forecast.port.vessels import MAX_VESSELS
from aiscast.stages.forecast.port.zones import moved_zones, saved_zones
from aiscast.stages.forecast.step import Step
from aiscast.stored.fields import fit
from aiscast.stored.state import State
from aiscast.topics import records
from aiscast.topics.port import DEPARTURE
from aiscast_models.durations import HOUR_MS, SECOND_MS, WINDOW_MS
from aiscast_models.kernels import exact

VALID_MS = HOUR_MS + WINDOW_MS
_BASELINE_STAYS = 101
_TICKS = 256  # in one call of the kernel

FORECAST = np.dtype(
    [("stay", STAY), ("point", POINT), ("row", "i8"), ("vessel", "i4"), *TIMES], align=True
)
# `number` counts the site's stays from 1, and is 0 for a vessel in none.
RESTING = np.dtype([("number", "i8"), ("weighed_ms", "i8"), *TIMES])
# `early` and `late` are the shares that the range leaves out, as the scores have corrected them.
HEADER = np.dtype(
    [("stays", "i8"), ("checked", "i8"), ("vessels", "i8"), ("early", "f8"), ("late", "f8")]
)


@dataclass(frozen=True)
class DepartureNews:
    """The departures forecast in a step. It is shared on every step."""

    forecasts: Rows  # FORECAST, in the order of the rows


class _Tables(NamedTuple):
    header: Rows
    past: Rows  # a ring of the site's stays
    cases: Rows  # and of their first forecasts
    resting: Rows  # this and the rest by vessel
    own: Rows  # PAST: the ring may have overwritten it
    stays: Rows
    points: Rows


class _Model(NamedTuple):
    network: Network
    suggestions: Suggestions
    lengths_ms: NDArray[np.int64]
    classes: NDArray[np.uint8]
    scored_from_ms: int


class _Out(NamedTuple):
    counts: NDArray[np.int64]  # of the forecasts, of the ticks, and of the changes applied
    forecasts: Rows
    stays: Rows  # two fields of `forecasts`
    points: Rows
    scores: NDArray[np.float64]  # [tick, FINAL or SO_FAR, SUMS]


@exact
def _copy_times(to: Any, times: Any) -> None:
    to.origin_ms, to.etd_ms = times.origin_ms, times.etd_ms
    to.p10_ms, to.p90_ms = times.p10_ms, times.p90_ms


@exact
def _issue(tables: _Tables, model: _Model, out: _Out, vessel: int, row: int, now_ms: int) -> None:
    """A forecast is repeated until its range is about to begin or the stay is twice as old."""
    header, resting, own = tables.header[0], tables.resting[vessel], tables.own[vessel]
    if now_ms + WINDOW_MS > resting.p10_ms or now_ms + own.start_ms >= 2 * resting.weighed_ms:
        count = precedents.suggest(tables.past, header.stays, own, now_ms, model.suggestions)
        precedents.weigh(model.network, model.suggestions, count)
        resting.p10_ms = _second(model, count, header.early, now_ms)
        resting.etd_ms = _second(model, count, 0.5, now_ms)
        resting.p90_ms = _second(model, count, 1 - header.late, now_ms)
        resting.weighed_ms = now_ms
    resting.origin_ms, at = now_ms, out.counts[0]
    out.stays[at], out.points[at] = tables.stays[vessel], tables.points[vessel]
    out.forecasts[at].row, out.forecasts[at].vessel = row, vessel
    _copy_times(out.forecasts[at], resting)
    out.counts[0] += 1


@exact
def _second(model: _Model, count: int, share: float, now_ms: int) -> int:
    left_ms = precedents.quantile_ms(model.suggestions, count, share)
    return ((now_ms + int(left_ms)) // SECOND_MS + 1) * SECOND_MS


@exact
def _begin(tables: _Tables, model: _Model, out: _Out, change: Any) -> None:
    header, vessel, now_ms = tables.header[0], change.vessel, change.time_ms
    resting, at = tables.resting[vessel], header.stays % REMEMBERED
    precedents.note_start(tables.own[vessel], change.stay, change.point, model.classes)
    resting.p10_ms = now_ms
    _issue(tables, model, out, vessel, change.row, now_ms)
    age_ms, case = now_ms - change.stay.start_ms, tables.cases[at]
    usual_ms = precedents.usual_ms(tables.past, header.stays, age_ms, model.lengths_ms)
    _copy_times(case, resting)
    case.usual_ms, tables.past[at] = now_ms + usual_ms, tables.own[vessel]
    resting.number = header.stays = header.stays + 1
    header.vessels = max(header.vessels, vessel + 1)


@exact
def _end(tables: _Tables, change: Any) -> None:
    resting = tables.resting[change.vessel]
    if resting.number and resting.number > tables.header[0].stays - REMEMBERED:
        precedents.note_end(tables.past[(resting.number - 1) % REMEMBERED], change)
    resting.number = 0


@exact
def _tick(tables: _Tables, model: _Model, out: _Out, row: int, now_ms: int) -> None:
    header = tables.header[0]
    scores = out.scores[out.counts[1]]
    scoring.score(header, tables.past, tables.cases, now_ms, model.scored_from_ms, scores)
    out.counts[1] += 1
    for vessel in range(header.vessels):
        resting = tables.resting[vessel]
        if not resting.number or now_ms <= resting.origin_ms:
            continue
        if now_ms + WINDOW_MS > resting.origin_ms + HOUR_MS or now_ms >= resting.etd_ms:
            _issue(tables, model, out, vessel, row, now_ms)


@exact
def _follow(
    tables: _Tables,
    model: _Model,
    rows: Rows,
    first: int,
    stays: Rows,
    vessels: NDArray[np.int32],
    changes: Rows,
    out: _Out,
) -> int:
    """Apply rows from `first` until `out` may run out of room. Returns the next row."""
    for row in range(first, len(rows)):
        if stays[row].kind:
            tables.stays[vessels[row]], tables.points[vessels[row]] = stays[row], rows[row]
        while out.counts[2] < len(changes) and changes[out.counts[2]].row == row:
            change = changes[out.counts[2]]
            out.counts[2] += 1
            if change.what == BEGAN:
                _begin(tables, model, out, change)
            elif change.what == ENDED:
                _end(tables, change)
        if rows[row].kind == kinds.TICK:
            _tick(tables, model, out, row, rows[row].time_ms)
        full = out.counts[0] + tables.header[0].vessels + 2 > len(out.forecasts)
        if full or out.counts[1] == len(out.scores):
            return row + 1
    return len(rows)


class Forecaster:
    """Forecasts the end of each stay, the same in serving and in an evaluation."""

    def __init__(self, scored_from_ms: int = 0) -> None:
        ring = [np.zeros(REMEMBERED, dtype) for dtype in (PAST, CASE)]
        by_vessel = [np.zeros(MAX_VESSELS, dtype) for dtype in (RESTING, PAST, STAY, POINT)]
        self.tables = _Tables(np.array([(0, 0, 0, TAIL, TAIL)], HEADER), *ring, *by_vessel)
        network, lengths_ms = Network.load(), np.zeros(_BASELINE_STAYS, np.int64)
        suggestions = Suggestions.empty(len(network.output))
        self._model = _Model(network, suggestions, lengths_ms, CLASS_OF_TYPE, scored_from_ms)
        forecasts = np.zeros(2 * MAX_VESSELS, FORECAST)  # pages that are not used cost nothing
        room = forecasts, forecasts["stay"], forecasts["point"], np.zeros((_TICKS, 2, SUMS))
        self._out = _Out(np.zeros(3, np.int64), *room)

    def follow(self, rows: Rows, news: StayNews) -> tuple[Rows, NDArray[np.float64]]:
        """The forecasts that were issued, and the scores at each tick."""
        out, row = self._out, 0
        out.counts[:] = 0
        forecasts, scores = [out.forecasts[:0]], [out.scores[:0]]
        while row < len(rows):
            found = news.stays, news.vessels, news.changes
            row = _follow(self.tables, self._model, rows, row, *found, out)
            forecasts.append(join([out.forecasts[: out.counts[0]]]))
            scores.append(out.scores[: out.counts[1]].copy())
            out.counts[:2] = 0
        return join(forecasts), np.concatenate(scores)


class Departures(Component):
    """Publishes each stay's departure when it is recognised, and then at least hourly."""

    name = "departures"

    def __init__(self, site: Site, models: ModelChoice) -> None:
        super().__init__(site, models)
        self._forecaster, self._scores = Forecaster(), RunningScores(site.name)
        self._earlier: Rows | None = None

    def take_over(self, earlier: Self) -> None:
        header, past = earlier._forecaster.tables[:2]
        count = header["stays"][0]
        self._earlier = past.take(np.arange(max(count - REMEMBERED, 0), count), mode="wrap")

    def process(self, step: Step) -> list[records.Records]:
        if self._earlier is not None:  # the stays that ended before the clock went wrong
            header, past = self._forecaster.tables[:2]
            kept = self._earlier[self._earlier["end_ms"] <= step.rows["time_ms"][0]]
            header["stays"] = header["checked"] = len(kept)
            past[: len(kept)], self._earlier = kept, None
        forecasts, scores = self._forecaster.follow(step.rows, step.required(StayNews))
        step.share(DepartureNews(forecasts))
        if len(scores):
            step.scores["departure"] = self._scores.add(scores)
        if not len(forecasts):
            return []
        columns = particulars(forecasts["point"]) | about_stays(forecasts["stay"], self.site)
        columns |= {
            "origin": forecasts["origin_ms"],
            "expires": forecasts["origin_ms"] + VALID_MS,
            "etd": forecasts["etd_ms"],
            "etd_p10": forecasts["p10_ms"],
            "etd_p90": forecasts["p90_ms"],
        }
        return [records.build(DEPARTURE, self.site.name, columns)]

    def _save(self) -> State:
        tables = self._forecaster.tables._asdict()
        stays, vessels = tables["header"][["stays", "vessels"]][0].tolist()
        sizes = {"header": 1, "past": stays, "cases": stays}
        state = {name: join([table[: sizes.get(name, vessels)]]) for name, table in tables.items()}
        return state | {"zones": saved_zones(self.site), "sums": self._scores.sums.copy()}

    def _restore(self, state: State) -> None:
        for name, table in self._forecaster.tables._asdict().items():
            table[: len(state[name])] = fit(state[name], table.dtype)
        stays = self._forecaster.tables.stays[: len(state["stays"])]
        stays["zone"] = moved_zones(state["zones"], self.site)[stays["zone"]]
        self._scores.sums = state["sums"].copy()
