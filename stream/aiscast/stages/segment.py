"""Segment: says whether each vessel is moving, splits its track into segments, joins its name,
and marks the report of each minute from which a forecast is due."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import (
    DERIVED,
    FIRST,
    MOVING,
    NO_TIME,
    ORIGIN,
    PARTICULARS,
    STALE,
    Rows,
    blank,
    join,
)
from aiscast.site.site import Site
from aiscast.stages.base import Output, Stage
from aiscast.stages.pace import gap_limit_ms
from aiscast.stages.slots import with_room
from aiscast.stages.vessel_fields import expiry_ms, identities
from aiscast.stored.fields import fit
from aiscast.stored.state import State
from aiscast.topics import records
from aiscast.topics.traffic import VESSELS
from aiscast_models.durations import HOLD_MS, MINUTE_MS, SECOND_MS
from aiscast_models.geometry.geo import KNOT_M_S, METRES_PER_DEGREE
from aiscast_models.geometry.sphere import between_m, bucket_of
from aiscast_models.kernels import exact, inlined

MOVING_KN = 1.0
GAP_M = 6000.0  # on a dense feed
STOP_MS = 5 * MINUTE_MS
RESTING_PERIOD_MS = 5 * MINUTE_MS
_SPAN_MS = 30 * SECOND_MS  # motion is measured over at least this long, to see through GPS noise
_REGISTER_BITS, _WAYS = 15, 4

_TEXTS = ("name", "destination", "callsign")
_NAME, _DESTINATION, _CALLSIGN = 1, 2, 4  # which texts are there: measuring one is slow in Numba
ENTRY = np.dtype([("time_ms", "i8"), *PARTICULARS, ("mmsi", "i4"), ("texts", "u1")], align=True)
_FIX = np.dtype([("time_ms", "i8"), ("lon", "f8"), ("lat", "f8")])
VESSEL = np.dtype(
    [
        ("track", "i8"),
        ("segment_ms", "i8"),
        ("moved_ms", "i8"),
        ("published_ms", "i8"),
        *((name, _FIX) for name in ("last", "anchor", "next_anchor")),
        *PARTICULARS,
        ("mmsi", "i4"),
        ("published_moving", "?"),
        ("stopped", "?"),
    ],
    align=True,
)


@inlined
def _update(known: Any, news: Any, texts: int) -> None:
    """Take over each of the particulars that the news has."""
    if texts & _NAME:
        known.name = news.name
    if texts & _DESTINATION:
        known.destination = news.destination
    if texts & _CALLSIGN:
        known.callsign = news.callsign
    if news.ship_type > 0:
        known.ship_type = news.ship_type
    if news.length_m > 0:
        known.length_m = news.length_m
    if news.beam_m > 0:
        known.beam_m = news.beam_m
    if news.draught_m > 0:
        known.draught_m = news.draught_m
    if news.imo > 0:
        known.imo = news.imo
    if news.eta_ms > 0:
        known.eta_ms = news.eta_ms


@inlined
def _copy(to: Any, known: Any) -> None:
    to.name, to.destination, to.callsign = known.name, known.destination, known.callsign
    to.ship_type, to.imo, to.eta_ms = known.ship_type, known.imo, known.eta_ms
    to.length_m, to.beam_m, to.draught_m = known.length_m, known.beam_m, known.draught_m


@inlined
def _look_up(register: Rows, point: Any) -> int:
    """The MMSI's entry in the register of static reports, or minus the entry to replace."""
    first = oldest = 1 + bucket_of(point.mmsi, _REGISTER_BITS) * _WAYS
    for entry in range(first, first + _WAYS):
        if register[entry].mmsi == point.mmsi:
            return entry
        if register[entry].time_ms < register[oldest].time_ms:
            oldest = entry
    return -oldest


@inlined
def _note(fix: Any, point: Any) -> None:
    fix.time_ms, fix.lon, fix.lat = point.time_ms, point.lon, point.lat


@inlined
def _measure_motion(vessel: Any, point: Any) -> bool:
    """Whether the vessel is moving. Fills in a missing speed or course."""
    if point.time_ms - vessel.next_anchor.time_ms >= _SPAN_MS:
        _note(vessel.anchor, vessel.next_anchor)
        _note(vessel.next_anchor, point)
    span_ms = point.time_ms - vessel.anchor.time_ms
    east, north = between_m(vessel.anchor.lon, vessel.anchor.lat, point.lon, point.lat)
    made_kn = math.sqrt(east * east + north * north) / KNOT_M_S * SECOND_MS / span_ms
    if math.isnan(point.sog_kn):
        moving = made_kn * min(span_ms / _SPAN_MS, 1.0) >= MOVING_KN
    elif _SPAN_MS <= span_ms <= HOLD_MS:
        getting_under_way = point.sog_kn >= 2 * MOVING_KN and made_kn >= MOVING_KN / 3
        moving = made_kn >= MOVING_KN or getting_under_way
    else:
        moving = point.sog_kn >= MOVING_KN
    stuck = point.sog_kn == 0 and made_kn >= 3 * MOVING_KN
    if math.isnan(point.sog_kn) or (moving and stuck):
        point.sog_kn = made_kn
        point.flags |= DERIVED
    if moving and (math.isnan(point.cog_deg) or stuck):
        point.cog_deg = math.degrees(math.atan2(east, north)) % 360
        point.flags |= DERIVED
    return moving


@inlined
def _split(vessel: Any, point: Any, moving: bool) -> None:
    last = vessel.last
    gap = point.time_ms - last.time_ms > gap_limit_ms(point.hold_ms)
    gap_m = GAP_M * point.hold_ms / HOLD_MS
    if (abs(point.lon - last.lon) + abs(point.lat - last.lat)) * METRES_PER_DEGREE > gap_m:
        east, north = between_m(last.lon, last.lat, point.lon, point.lat)
        gap = gap or east**2 + north**2 > gap_m**2
    if moving:
        vessel.moved_ms = point.time_ms
    stopped = point.time_ms - vessel.moved_ms >= STOP_MS
    if gap or stopped != vessel.stopped:
        vessel.segment_ms = point.time_ms
    vessel.stopped = stopped


@exact
def _follow(
    vessels: Rows, register: Rows, points: Rows, texts: NDArray[np.uint8], due: NDArray[np.bool_]
) -> None:
    """Completes the points in place, and marks those that are due on the `vessels` topic."""
    for i in range(len(points)):
        point = points[i]
        if point.kind not in (kinds.POSITION, kinds.STATIC):
            continue
        entry = _look_up(register, point)
        if point.kind == kinds.STATIC:
            known = register[abs(entry)]
            if entry < 0:
                _copy(known, register[0])
                known.mmsi, known.texts = point.mmsi, 0
            _update(known, point, texts[i])
            known.time_ms, known.texts = point.time_ms, known.texts | texts[i]
            point.kind = kinds.SIGNAL
            continue

        vessel = vessels[point.slot]
        if point.flags & FIRST:
            _copy(vessel, register[0])
            vessel.mmsi = point.mmsi
            vessel.track, vessel.published_ms, vessel.stopped = point.track, NO_TIME, False
            vessel.segment_ms = vessel.moved_ms = point.time_ms
            _note(vessel.last, point)
            _note(vessel.anchor, point)
            _note(vessel.next_anchor, point)
        if entry > 0:
            _update(vessel, register[entry], register[entry].texts)
        _update(vessel, point, texts[i])
        _copy(point, vessel)

        if not point.flags & (FIRST | STALE):
            moving = _measure_motion(vessel, point)
            _split(vessel, point, moving)
            if moving:
                new_minute = point.time_ms // MINUTE_MS > vessel.last.time_ms // MINUTE_MS
                point.flags |= MOVING | (ORIGIN if new_minute else 0)
            period_ms = MINUTE_MS if moving or vessel.published_moving else RESTING_PERIOD_MS
            if point.time_ms // period_ms > vessel.published_ms // period_ms:
                due[i], vessel.published_ms, vessel.published_moving = True, point.time_ms, moving
            _note(vessel.last, point)
        point.segment_ms = vessel.segment_ms


def _texts(rows: Rows) -> NDArray[np.uint8]:
    there = [(rows[name].astype("S1").view(np.uint8) > 0).view(np.uint8) for name in _TEXTS]
    return there[0] * _NAME | there[1] * _DESTINATION | there[2] * _CALLSIGN


class Segment(Stage):
    """Completes each point, and publishes `vessels`."""

    name = "segment"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._vessels = np.zeros(1, VESSEL)
        self._register = np.zeros(1 + (_WAYS << _REGISTER_BITS), ENTRY)
        self._register[:1] = blank(ENTRY, 1)  # and stays so
        self._node_ids = pl.Series([None, *(node.id for node in site.nodes)], dtype=pl.String)

    def _apply(self, rows: Rows) -> Output:
        points = join([rows])
        self._vessels = with_room(self._vessels, points)
        due = np.zeros(len(points), np.bool_)
        _follow(self._vessels, self._register, points, _texts(points), due)
        return Output(points, [self._describe(points.compress(due))] if due.any() else [])

    def _describe(self, points: Rows) -> records.Records:
        nodes = self.site.node_locator.find(points["lon"], points["lat"])
        columns = identities(points) | {
            "time": points["time_ms"],
            "expires": expiry_ms(points) + points["hold_ms"],
            "lon": records.rounded(points["lon"], 6),
            "lat": records.rounded(points["lat"], 6),
            "sog": records.rounded(points["sog_kn"], 1),
            "cog": records.rounded(np.round(points["cog_deg"], 1) % 360, 1),
            "heading": records.rounded(points["heading_deg"], 0),
            "moving": points["flags"] & MOVING > 0,
            "node": self._node_ids[nodes + 1],
            "imo": records.codes(points["imo"]),
            "callsign": records.texts(points["callsign"]),
            "beam": records.rounded(points["beam_m"], 1),
            "status": records.codes(points["status"]),
            "destination": records.texts(points["destination"]),
            "declared_eta": points["eta_ms"],
        }
        return records.build(VESSELS, self.site.name, columns)

    def _save(self) -> State:
        used = np.flatnonzero(self._register["mmsi"])
        return {"vessels": self._vessels.copy(), "used": used, "register": self._register[used]}

    def _restore(self, state: State) -> None:
        self._vessels = fit(state["vessels"], VESSEL)
        entries = fit(state["register"], ENTRY)
        entries["texts"] = _texts(entries)
        self._register[state["used"]] = entries
