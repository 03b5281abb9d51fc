"""A log of who entered which zone, and who began or ended a stay.

A visit is named by its number in order of writing. A query says how many it may see, so its answer
is the same in a batch of any size and after a restart.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast_models.durations import HOUR_MS
from aiscast_models.geometry.sphere import bucket_of
from aiscast_models.kernels import inlined, kernel, lean

Table = NDArray[np.void]

HORIZON_MS = 6 * HOUR_MS
REMEMBERED = 1 << 18
NO_ZONE = -1
# FOUND is a stay whose start was not seen. LEFT is the end of a stay, and has no zone.
ENTERED, STAYED, FOUND, LEFT = range(4)
TYPES, SIZES = 8, 5  # of vessels

# Each visit is in two chains, newest first: its vessel's in one span of HORIZON_MS, and all of its
# vessel's entries, or else all of its stays.
BY_SPAN, BY_VESSEL = range(2)
_ENTRIES, _STAYS = -1, -2
_BITS = 16
_SETTLING_MS = 2 * HOUR_MS

VISIT = np.dtype(
    [
        ("time_ms", "i8"),
        ("lon", "f4"),
        ("lat", "f4"),
        ("mmsi", "i4"),
        ("older", "i4", 2),  # by chain, as a distance in the log; 0 is none
        ("zone", "i2"),
        ("settling_min", "i2"),  # STAYED: since the vessel entered the zone, or -1
        ("what", "u1"),
        ("type", "u1"),
        ("size", "u1"),
    ],
    align=True,
)


class Visits(NamedTuple):
    """Visit `number` is at `log[number - span[0]]`."""

    log: Table
    newest: NDArray[np.int64]  # by chain and bucket
    span: NDArray[np.int64]  # the first number held, and the next to come; they start at 1

    @classmethod
    def holding(cls, kept: Table, first: int = 1, room: int = 1 << 12) -> "Visits":
        log = np.zeros(len(kept) + room, VISIT)
        log[: len(kept)] = kept
        visits = cls(log, np.zeros(2 << _BITS, np.int64), np.array([first, first + len(kept)]))
        _link_all(visits)
        return visits

    @property
    def next_number(self) -> int:
        return int(self.span[1])

    def since(self, number: int) -> Table:
        return self.log[max(number - self.span[0], 0) : self.span[1] - self.span[0]]


@inlined
def floor_of(visible: int) -> int:
    """The oldest visit that a query sees."""
    return max(visible - REMEMBERED, 1)


@inlined
def _bucket(chain: int, mmsi: int, key: int) -> int:
    return (chain << _BITS) + bucket_of((mmsi << 24) + key, _BITS)


@lean
def link(visits: Visits, number: int) -> None:
    visit = visits.log[number - visits.span[0]]
    for chain in range(2):
        key = _ENTRIES if visit.what == ENTERED else _STAYS
        bucket = _bucket(
            chain, visit.mmsi, visit.time_ms // HORIZON_MS if chain == BY_SPAN else key
        )
        visit.older[chain] = number - visits.newest[bucket] if visits.newest[bucket] else 0
        visits.newest[bucket] = number


@lean
def _link_all(visits: Visits) -> None:
    for number in range(visits.span[0], visits.span[1]):
        link(visits, number)


@lean
def between(
    visits: Visits, visible: int, mmsi: int, after_ms: int, found: NDArray[np.int64]
) -> int:
    """Fills `found` with the places in the log of a vessel's visits in the HORIZON_MS after a
    time, in no order, and returns their number."""
    count, floor = 0, floor_of(visible)
    for span in range(after_ms // HORIZON_MS, after_ms // HORIZON_MS + 2):
        number = visits.newest[_bucket(BY_SPAN, mmsi, span)]
        while number >= floor and count < len(found):
            visit = visits.log[number - visits.span[0]]
            if (
                visit.mmsi == mmsi
                and 0 < visit.time_ms - after_ms <= HORIZON_MS
                and number < visible
                and visit.time_ms // HORIZON_MS == span
            ):
                found[count] = number - visits.span[0]
                count += 1
            number = number - visit.older[BY_SPAN] if visit.older[BY_SPAN] else 0
    return count


@lean
def latest(visits: Visits, visible: int, mmsi: int, stays: bool, found: NDArray[np.int64]) -> int:
    """The same for a vessel's latest entries, or the starts and ends of its stays, newest first."""
    count, floor = 0, floor_of(visible)
    number = visits.newest[_bucket(BY_VESSEL, mmsi, _STAYS if stays else _ENTRIES)]
    while number >= floor and count < len(found):
        visit = visits.log[number - visits.span[0]]
        if visit.mmsi == mmsi and number < visible and (visit.what != ENTERED) == stays:
            found[count] = number - visits.span[0]
            count += 1
        number = number - visit.older[BY_VESSEL] if visit.older[BY_VESSEL] else 0
    return count


@kernel()
def type_of(ship_type: int) -> int:
    """Unknown, towing, fishing, leisure, passengers, service, cargo or tanker."""
    if ship_type == 31 or ship_type == 32 or ship_type == 52:
        return 1
    if 30 <= ship_type < 40:
        return 2 if ship_type == 30 else 3 if 36 <= ship_type <= 37 else 5
    if 40 <= ship_type < 50 or 60 <= ship_type < 70:
        return 4
    return ship_type // 10 - 1 if 70 <= ship_type < 90 else 5 if ship_type > 0 else 0


@kernel()
def size_of(length_m: float) -> int:
    """0 is unknown."""
    return int(length_m > 0) + int(length_m > 25) + int(length_m > 60) + int(length_m > 140)


@kernel()
def write(
    visits: Visits, vessel: Any, what: int, zone: int, time_ms: int, lon: float, lat: float
) -> None:
    """`vessel` has `mmsi`, `ship_type` and `length_m`. The log must have room."""
    visit = visits.log[visits.span[1] - visits.span[0]]
    visit.time_ms, visit.lon, visit.lat, visit.mmsi = time_ms, lon, lat, vessel.mmsi
    visit.zone, visit.what, visit.settling_min = zone, what, -1
    visit.type, visit.size = type_of(vessel.ship_type), size_of(vessel.length_m)
    if what == STAYED:
        found = np.empty(8, np.int64)
        for k in range(latest(visits, visits.span[1], visit.mmsi, False, found)):
            entry = visits.log[found[k]]
            if entry.zone == zone and 0 <= time_ms - entry.time_ms < _SETTLING_MS:
                visit.settling_min = (time_ms - entry.time_ms) // 60_000
                break
    link(visits, visits.span[1])
    visits.span[1] += 1


@lean
def first_arrivals(visits: Visits, cases: Table, stops: NDArray[np.bool_], found: Table) -> None:
    """What came of each case, a vessel `mmsi` bound for `zone` at `origin_ms`, as far as its
    `visible` sees. Sets `arrival_ms`, or leaves it 0; `number`, of that visit; and `timed`, if its
    time was seen and the vessel made no other stay first."""
    for case in cases:
        count = between(visits, case.visible, case.mmsi, case.origin_ms, found)
        case.arrival_ms, stayed_ms = 0, case.origin_ms + HORIZON_MS
        for k in range(count):
            visit = visits.log[found[k]]
            number = found[k] + visits.span[0]
            there = visit.zone == case.zone and (visit.what != ENTERED) == stops[case.zone]
            if there and (not case.arrival_ms or number < case.number):
                case.arrival_ms, case.number, case.timed = (
                    visit.time_ms,
                    number,
                    visit.what != FOUND,
                )
        for k in range(count):
            visit = visits.log[found[k]]
            if STAYED <= visit.what <= FOUND and found[k] + visits.span[0] < case.number:
                stayed_ms = min(stayed_ms, visit.time_ms)
        case.timed = case.timed and 0 < case.arrival_ms <= stayed_ms
