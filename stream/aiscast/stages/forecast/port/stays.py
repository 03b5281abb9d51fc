"""Stays: who lies alongside or at anchor, where, and since when."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import NO_TIME, POINT, TRACK_START_BITS, Rows, join
from aiscast.site.site import Site
from aiscast.stages.forecast.choice import ModelChoice
from aiscast.stages.forecast.component import Component
from aiscast.stages.forecast.port import rest as resting
from aiscast.stages.forecast.port.fields import about_stays, particulars
from aiscast.stages.forecast.port.kind import Places, kind_of, revised
from aiscast.stages.forecast.port.rest import NO_STAY, STAY
from aiscast.stages.forecast.port.vessels import MAX_VESSELS, Vessels, entry_for, forget, is_ship
from aiscast.stages.forecast.port.zones import moved_zones, saved_zones
from aiscast.stages.forecast.step import Step
from aiscast.stages.vessel_fields import track_ids
from aiscast.stored.state import State
from aiscast.topics import records
from aiscast.topics.port import STAYS
from aiscast_models.durations import DAY_MS, HOUR_MS, SECOND_MS, WINDOW_MS
from aiscast_models.geometry.locator import locate
from aiscast_models.kernels import exact, kernel

BEGAN, REVISED, ENDED = range(3)  # REVISED: more fixes showed it to be of the other kind
FOUND, LOST = 3, 4  # a vessel in no stay is heard after a long silence, or has fallen silent
LOST_MS = 2 * HOUR_MS  # if it was under way
FORGOTTEN_MS = 3 * DAY_MS
# A small craft switches its AIS off, and may go out and come back unheard.
CRAFT_WINDOWS = 12 * HOUR_MS // WINDOW_MS
_CROWDED_WINDOWS = HOUR_MS // WINDOW_MS  # for a vessel in no stay, while the table is half full

CHANGE = np.dtype(
    [
        ("stay", STAY),
        ("point", POINT),  # the vessel's last report
        ("row", "i8"),  # of the step: a position, or the tick at which a vessel was given up
        ("time_ms", "i8"),  # of that row
        ("after_ms", "i8"),  # ENDED: of the first report after the stay, or NO_TIME
        ("before_ms", "i8"),  # of the report before the row's, or NO_TIME
        ("vessel", "i4"),
        ("what", "u1"),
        ("end_seen", "?"),
    ],
    align=True,
)
FIX = np.dtype([("time_ms", "i8"), ("lon", "f8"), ("lat", "f8")])


@dataclass(frozen=True)
class StayNews:
    """What a step did to the stays. It is shared on every step."""

    changes: Rows  # CHANGE, in the order of the rows
    stays: Rows  # STAY, for each row: the stay that its vessel is in, or one of kind NO_STAY
    vessels: NDArray[np.int32]  # for each position, a small number that outlasts its track, or 0
    vessel_ids: NDArray[np.int64]  # tells apart the vessels that have had that number
    before: Rows  # FIX, for each position: its vessel's previous one, or time 0
    events: Rows  # CHANGE: `changes`, and among them each vessel FOUND or LOST

    @property
    def began(self) -> Rows:
        return self.changes.compress(self.changes["what"] == BEGAN)

    @property
    def ended(self) -> Rows:
        return self.changes.compress(self.changes["what"] == ENDED)


@dataclass(frozen=True)
class GivenUp:
    """Shared on the step in which a wrong clock is put back."""

    lasts: Rows  # by vessel, its last report before that


class _Out(NamedTuple):
    told: NDArray[np.int64]  # how many changes there are
    changes: Rows
    changed_stays: Rows  # two fields of `changes`: Numba copies no record into a field
    changed_points: Rows
    stays: Rows
    vessels: NDArray[np.int32]
    vessel_ids: NDArray[np.int64]
    before: Rows


@kernel()
def _tell(out: _Out, vessels: Vessels, entry: int, what: int, row: int, time_ms: int) -> None:
    at, stay, after_ms = out.told[0], vessels.stays[entry], vessels.rests[entry].after_ms
    change = out.changes[at]
    out.changed_stays[at], out.changed_points[at] = stay, vessels.lasts[entry]
    change.vessel, change.what, change.row, change.time_ms = entry, what, row, time_ms
    change.after_ms = after_ms if what == ENDED else NO_TIME
    change.before_ms = out.before[row].time_ms or NO_TIME
    ended = what == ENDED and after_ms > stay.end_ms
    change.end_seen = ended and resting.seen(after_ms - stay.end_ms, vessels.lasts[entry])
    out.told[0] += 1


@kernel()
def _begin(vessels: Vessels, places: Places, entry: int, point: Any) -> None:
    stay = vessels.stays[entry]
    stay.start_ms, stay.end_ms = vessels.rests[entry].kept_ms[0], point.time_ms
    stay.zone = places.zones[locate(places.locator, stay.lon, stay.lat)]
    stay.kind = kind_of(places, vessels.rests[entry], stay, point)
    second = stay.start_ms // SECOND_MS % (1 << TRACK_START_BITS)
    # Two vessels on one MMSI may be first heard in the same second, but their tracks' ids differ.
    first_heard = (np.int64(point.mmsi) << TRACK_START_BITS) + second
    stay.id = max(first_heard, vessels.entries[entry].id)


@kernel()
def _forget_unheard(vessels: Vessels, out: _Out, row: int, time_ms: int) -> None:
    crowded = vessels.header[0].live > MAX_VESSELS // 2
    for entry in range(1, vessels.header[0].used):
        vessel, stay = vessels.entries[entry], vessels.stays[entry]
        vessel.unheard += 1
        limit = _CROWDED_WINDOWS if crowded and not stay.kind else FORGOTTEN_MS // WINDOW_MS
        under_way = vessels.lasts[entry].sog_kn > resting.UNDER_WAY_KN
        lost = min(LOST_MS // WINDOW_MS if under_way else CRAFT_WINDOWS, limit)
        if vessel.id and not stay.kind and vessel.unheard == lost + 1:
            _tell(out, vessels, entry, LOST, row, time_ms)
        if not vessel.id or vessel.unheard <= min(limit, CRAFT_WINDOWS):
            continue
        if stay.kind and (vessel.unheard > limit or not is_ship(vessels.lasts[entry])):
            _tell(out, vessels, entry, ENDED, row, time_ms)
            stay.kind = NO_STAY
        if not stay.kind:
            vessels.rests[entry].kept = 0
        if vessel.unheard > limit:
            forget(vessels, entry)


@exact
def _follow(vessels: Vessels, places: Places, rows: Rows, out: _Out) -> None:
    header, entries, lasts, stays, rests, _, by_slot = vessels
    for i in range(len(rows)):
        point = rows[i]
        if point.kind == kinds.TICK and header[0].heard:
            header[0].heard = 0
            _forget_unheard(vessels, out, i, point.time_ms)
        if point.kind != kinds.POSITION:
            continue
        entry, header[0].heard = by_slot[point.slot], 1
        if lasts[entry].track != point.track:
            entry = entry_for(vessels, point)
        if entry == 0:
            continue
        last, stay, rest, what = lasts[entry], stays[entry], rests[entry], -1
        before = out.before[i]
        if last.track:
            before.time_ms, before.lon, before.lat = last.time_ms, last.lon, last.lat
        if stay.kind:
            if resting.has_left(rest, stay, last, point):
                what = ENDED
            elif stay.end_ms == point.time_ms and revised(places, rest, stay, point):
                what = REVISED
        elif resting.has_settled(rest, stay, last, point):
            _begin(vessels, places, entry, point)
            what = BEGAN
        lasts[entry], entries[entry].unheard = point, 0
        if what >= 0:
            _tell(out, vessels, entry, what, i, point.time_ms)
        if what == ENDED:
            resting.start_again(rest, stay, before, point)
        elif not stay.kind and point.time_ms - before.time_ms > LOST_MS:
            _tell(out, vessels, entry, FOUND, i, point.time_ms)
        out.vessels[i], out.vessel_ids[i] = entry, entries[entry].id
        if stay.kind:
            out.stays[i] = stay


class StayFinder:
    """Finds the stays in `traffic` rows, the same in serving and in training."""

    def __init__(self, site: Site) -> None:
        self.vessels, self.places = Vessels.empty(), Places.of(site)

    def follow(self, rows: Rows) -> StayNews:
        count = len(rows)
        changes = np.empty(3 * count + 2 * self.vessels.used + 1, CHANGE)
        by_row = np.zeros(count, STAY), np.zeros(count, np.int32), np.zeros(count, np.int64)
        told, before = np.zeros(1, np.int64), np.zeros(count, FIX)
        out = _Out(told, changes, changes["stay"], changes["point"], *by_row, before)
        _follow(self.vessels, self.places, rows, out)
        events = join([changes[: out.told[0]]])
        return StayNews(events.compress(events["what"] <= ENDED), *by_row, before, events)

    def given_up(self, time_ms: int) -> Rows:
        """CHANGE rows that end each stay that is still going, at that time if it had begun."""
        going = np.flatnonzero(self.vessels.stays["kind"][: self.vessels.used])
        changes = np.zeros(len(going), CHANGE)
        changes["stay"], changes["point"] = self.vessels.stays[going], self.vessels.lasts[going]
        changes["what"], changes["time_ms"] = ENDED, changes["stay"]["start_ms"].clip(time_ms)
        changes["stay"]["end_ms"] = changes["stay"]["end_ms"].clip(None, changes["time_ms"])
        return changes


class Stays(Component):
    """Publishes each stay's beginning and end."""

    name = "stays"

    def __init__(self, site: Site, models: ModelChoice) -> None:
        super().__init__(site, models)
        self._finder = StayFinder(site)
        self._earlier: StayFinder | None = None

    def take_over(self, earlier: Self) -> None:
        self._earlier = earlier._finder
        self._finder.places.quays[:] = earlier._finder.places.quays

    def process(self, step: Step) -> list[records.Records]:
        news = self._finder.follow(step.rows)
        step.share(news)
        changes = news.changes.compress(news.changes["what"] != REVISED)
        if self._earlier:
            changes = join([self._earlier.given_up(step.rows["time_ms"][0]), changes])
            step.share(GivenUp(self._earlier.vessels.lasts))
            self._earlier = None
        if not len(changes):
            return []
        stays, ended = changes["stay"], changes["what"] == ENDED
        columns = particulars(changes["point"]) | about_stays(stays, self.site)
        columns |= {
            "track": track_ids(changes["point"]),
            "state": pl.Series(["began", "ended"])[ended.astype(int)],
            "time": changes["time_ms"],
            "lon": records.rounded(stays["lon"], 6),
            "lat": records.rounded(stays["lat"], 6),
            "end": np.where(ended, stays["end_ms"], NO_TIME),
            "end_seen": changes["end_seen"],
        }
        return [records.build(STAYS, self.site.name, columns)]

    def _save(self) -> State:
        quays = np.flatnonzero(self._finder.places.quays)
        return self._finder.vessels.save() | {"zones": saved_zones(self.site), "quays": quays}

    def _restore(self, state: State) -> None:
        vessels, places = self._finder.vessels, self._finder.places
        vessels.restore(state)
        places.quays[state["quays"]] = True
        stays = vessels.stays[: vessels.used]
        stays["zone"] = moved_zones(state["zones"], self.site)[stays["zone"]]
        if not np.array_equal(state["zones"], saved_zones(self.site)):
            found = places.zones[places.locator.find(stays["lon"], stays["lat"])]
            stays["zone"] = np.where(stays["zone"] < 0, found, stays["zone"])
