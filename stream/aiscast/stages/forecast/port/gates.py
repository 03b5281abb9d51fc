"""A site's gates: which way is inbound at each, and who passes."""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from aiscast.rows import MOVING, Rows
from aiscast.site.site import Area, Site
from aiscast_models.durations import HOUR_MS
from aiscast_models.geometry.geo import Floats, offset_m
from aiscast_models.geometry.outlines import Outlines, crossing, holds
from aiscast_models.geometry.sphere import between_m, norm
from aiscast_models.kernels import exact

LONGEST_LEG_MS = 2 * HOUR_MS  # of a vessel unheard for longer, the way is unknown
_SCATTER_M = 100.0
_STRIP_ASPECT = 2.0

# A leg that crosses a gate's outline. A time is 0 where the leg begins or ends inside.
TOUCH = np.dtype(
    [
        *((name, "i8") for name in ("row", "gate", "enters_ms", "leaves_ms", "leg_ms")),
        ("course", "f8"),  # radians from north
    ]
)


@dataclass(frozen=True)
class Gate:
    """A zone with the role `gate`."""

    id: str
    lon: float  # its middle
    lat: float
    inbound: float  # the course into the port, in radians from north
    told: bool  # by the site's file or its berths; otherwise `inbound` is a guess
    exact: bool  # and square to the traffic: the gate is a line, or the file gives the course
    outermost: bool  # no berth and no other gate lies beyond it


@dataclass(frozen=True)
class Passage:
    """A vessel has entered a gate, and left it going the same way."""

    row: int
    gate: Gate
    inbound: bool
    entered_ms: int
    left_ms: int
    seen: bool  # the reports on both sides were close in time


def _middles(areas: list[Area] | tuple[Area, ...]) -> Floats:
    return shapely.get_coordinates(shapely.centroid([area.shape for area in areas]))


def _across(zone: Area, middle: Floats) -> Floats | None:
    """East and north, square to a line or a strip: to the left, as a line is drawn."""
    if zone.line:
        along = offset_m(*shapely.get_coordinates(zone.line)[[0, -1]])
    else:
        points = shapely.multipoints(offset_m(middle, shapely.get_coordinates(zone.shape)))
        sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(points))[:3], axis=0)
        short, along = sorted(sides, key=lambda side: math.hypot(*side))
        if math.hypot(*along) < _STRIP_ASPECT * math.hypot(*short):
            return None
    return np.array([-along[1], along[0]])


def _slant(one: Floats, other: Floats) -> float:
    """Their product if they were at 75 degrees."""
    return math.cos(math.radians(75)) * math.hypot(*one) * math.hypot(*other)


def gates_of(site: Site) -> list[Gate]:
    """Inbound is towards the berths, the nearest counting most. A site with none goes by its
    anchorages, and else by its nodes or its bounds."""
    by_role = {role: [z for z in site.zones if z.role == role] for role in ("berth", "anchorage")}
    zones = [zone for zone in site.zones if zone.role == "gate"]
    port = _middles(by_role["berth"] or by_role["anchorage"] or site.nodes or site.bounds)
    inner, gates = _middles(by_role["berth"] + zones), []
    for zone, middle in zip(zones, _middles(zones), strict=True):
        ways = offset_m(middle, port)
        way: Floats = (ways / np.maximum((ways**2).sum(1, keepdims=True), 1)).sum(0)
        across = _across(zone, middle)
        # A strip that points at the port, such as a lock, lies along the fairway.
        if across is not None and (zone.line or abs(across @ way) >= _slant(across, way)):
            way = across if across @ way >= 0 else -across
        given = zone.inbound_deg is not None
        course = math.atan2(*way) if zone.inbound_deg is None else math.radians(zone.inbound_deg)
        others = offset_m(middle, inner)
        beyond = others @ [math.sin(course), math.cos(course)] < -np.hypot(*others.T) / 2 - 1
        told = given or bool(by_role["berth"])
        exact = given or zone.line is not None
        lon, lat = middle.tolist()
        gates.append(Gate(zone.id, lon, lat, course, told, exact, told and not beyond.any()))
    return gates


def is_outside(gates: list[Gate], lon: float, lat: float) -> bool:
    """Whether a place lies on the outer side of the gate nearest to it."""
    ways = [(between_m(gate.lon, gate.lat, lon, lat), gate.inbound) for gate in gates]
    (east_m, north_m), inbound = min(ways, key=lambda way: math.hypot(*way[0]), default=((0, 0), 0))
    return east_m * math.sin(inbound) + north_m * math.cos(inbound) < 0


@exact
def _touches(outlines: Outlines, rows: Rows, before: Rows, stays: Rows, out: Rows) -> int:
    count, boxes = 0, outlines.boxes
    for row in range(len(rows)):
        start, end = before[row], rows[row]
        leg_ms = end.time_ms - start.time_ms
        if not start.time_ms or leg_ms > LONGEST_LEG_MS or stays[row].end_ms == end.time_ms:
            continue
        south, north = min(start.lat, end.lat), max(start.lat, end.lat)
        for gate in range(len(boxes)):
            if north < boxes[gate, 1] or south > boxes[gate, 3]:
                continue
            first = crossing(outlines, gate, start.lon, start.lat, end.lon, end.lat)
            if first > 1:
                continue
            east_m, north_m = between_m(start.lon, start.lat, end.lon, end.lat)
            if not end.flags & MOVING and norm(east_m, north_m) < _SCATTER_M:
                continue
            if count < len(out):
                last = min(crossing(outlines, gate, end.lon, end.lat, start.lon, start.lat), 1.0)
                touch = out[count]
                touch.row, touch.gate, touch.leg_ms = row, gate, leg_ms
                touch.course, touch.enters_ms, touch.leaves_ms = math.atan2(east_m, north_m), 0, 0
                if not holds(outlines, gate, start.lon, start.lat):
                    touch.enters_ms = start.time_ms + int(first * leg_ms)
                if not holds(outlines, gate, end.lon, end.lat):
                    touch.leaves_ms = end.time_ms - int(last * leg_ms)
            count += 1
    return count


def touches(outlines: Outlines, rows: Rows, before: Rows, stays: Rows) -> NDArray[np.void]:
    """TOUCH, for each leg under way that crosses an outline. Swinging over one is no passage."""
    out = np.empty(len(rows), TOUCH)
    while (count := _touches(outlines, rows, before, stays, out)) > len(out):
        out = np.empty(count, TOUCH)
    return out[:count]
