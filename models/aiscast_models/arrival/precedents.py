"""Where a vessel's precedents went next, and how soon: looked up in the visits."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast_models.arrival import visits as log
from aiscast_models.arrival.visits import ENTERED, FOUND, HORIZON_MS, LEFT, Table, Visits
from aiscast_models.durations import DAY_MS
from aiscast_models.geometry.sphere import between_m, norm
from aiscast_models.kernels import lean
from aiscast_models.memory.store import sample_at

COUNT = 16
SAME_PLACE_M = 600.0
ENTRY, STAY = range(2)

# An earlier passage by the place where a vessel is now, or an earlier stay of its own there.
PASSAGE = np.dtype(
    [
        ("time_ms", "i8"),  # when it was as far along as the vessel
        ("weight", "f8"),  # 0 where there are too few
        ("pace", "f8"),  # its speed there over the vessel's
        ("first_stay_s", "f8"),
        ("mmsi", "i4"),
        ("reversed", "?"),  # it came the other way, so its past is what lies ahead
    ],
    align=True,
)
# What some of them say of one zone.
VERDICT = np.dtype([(name, "f8") for name in ("weight", "direct", "seconds", "spread")])


class Outcomes(NamedTuple):
    """Of one vessel's precedents. The arrays are used again for the next vessel."""

    passages: Table  # [COUNT]
    seconds: NDArray[np.float32]  # [zone, ENTRY or STAY, passage]; 0 if it did not
    support: NDArray[np.float64]  # [zone]: the weight of the passages that came there
    found: NDArray[np.int64]

    @classmethod
    def empty(cls, zones: int) -> "Outcomes":
        seconds = np.zeros((zones, 2, COUNT), np.float32)
        return cls(np.zeros(COUNT, PASSAGE), seconds, np.zeros(zones), np.empty(256, np.int64))


@lean
def under_way(samples: Table, vessel: Any, precedents: Table, passages: Table) -> None:
    """From the route memory's precedents."""
    speed = (norm(vessel.east_m_s, vessel.north_m_s) + vessel.speed_m_s[0]) / 2
    for k in range(COUNT):
        passage = passages[k]
        passage.weight = 0
        if k < len(precedents) and precedents[k].sample:
            precedent = precedents[k]
            sample = sample_at(samples, precedent.sample)
            east, north = between_m(sample.lon, sample.lat, vessel.lon, vessel.lat)
            then = norm(sample.east_m_s, sample.north_m_s) + 0.3
            ahead_s = (east * sample.east_m_s + north * sample.north_m_s) / then**2
            passage.time_ms = sample.time_ms + int(1000 * min(max(ahead_s, -900.0), 900.0))
            passage.mmsi, passage.reversed = sample.mmsi, precedent.direction < 0
            own = sample.mmsi == vessel.mmsi
            passage.weight = math.exp(0.7 * own - 0.7 * min(precedent.cost, 12.0))
            passage.pace = min(max(then / (speed + 0.3), 0.3), 3.0)


@lean
def at_rest(visits: Visits, vessel: Any, passages: Table, found: NDArray[np.int64]) -> int:
    """The vessel's earlier stays here that lasted as long as this one has, and their number. Those
    that began at the same time of day weigh most."""
    count, left_ms, age_ms = 0, 0, vessel.time_ms - vessel.stay_ms
    for k in range(log.latest(visits, vessel.visits, vessel.mmsi, True, found)):
        visit = visits.log[found[k]]
        if visit.what == LEFT:
            left_ms = visit.time_ms
        elif left_ms and count < COUNT:
            east, north = between_m(float(visit.lon), float(visit.lat), vessel.lon, vessel.lat)
            if left_ms - visit.time_ms > age_ms - 600_000 and norm(east, north) < SAME_PLACE_M:
                passage = passages[count]
                passage.time_ms = min(visit.time_ms + age_ms, left_ms)
                apart = abs((vessel.time_ms - passage.time_ms) % DAY_MS / DAY_MS - 0.5)
                passage.weight = 0.1 + math.exp(24 * (apart - 0.5))
                passage.mmsi, passage.reversed, passage.pace = vessel.mmsi, False, 1.0
                count += 1
            left_ms = 0
    for k in range(count, COUNT):
        passages[k].weight = 0
    return count


@lean
def follow(visits: Visits, vessel: Any, outcomes: Outcomes, touched: NDArray[np.int64]) -> int:
    """Notes what came of each passage. Lists the zones reached, and returns their number."""
    passages, seconds, support, found = outcomes
    count = 0
    for k in range(COUNT):
        passage = passages[k]
        if not passage.weight:
            continue
        passage.first_stay_s = np.inf
        after_ms = passage.time_ms - passage.reversed * (HORIZON_MS + 1)
        for j in range(log.between(visits, vessel.visits, passage.mmsi, after_ms, found)):
            visit = visits.log[found[j]]
            apart_s = abs(visit.time_ms - passage.time_ms) / 1000
            if visit.what != ENTERED:
                if (visit.what == LEFT) == passage.reversed:
                    passage.first_stay_s = min(passage.first_stay_s, apart_s)
                if visit.what == FOUND and not passage.reversed:
                    continue
            if visit.zone >= 0:
                if not support[visit.zone]:
                    touched[count] = visit.zone
                    count += 1
                what = ENTRY if visit.what == ENTERED else STAY
                earlier_s = seconds[visit.zone, what, k]
                if not earlier_s:
                    support[visit.zone] += passage.weight * (0.2 if passage.reversed else 1.0)
                if not earlier_s or apart_s < earlier_s:
                    seconds[visit.zone, what, k] = apart_s
        if not passage.reversed:
            vessel.precedents += passage.weight
            vessel.own_precedents += passage.weight * (passage.mmsi == vessel.mmsi)
            if passage.first_stay_s < HORIZON_MS:
                vessel.stopping += passage.weight
                vessel.stopping_s += passage.weight * passage.first_stay_s
    return count


@lean
def judge(
    passages: Table, seconds: NDArray[np.float32], reverse: bool, mmsi: int, paced: bool, out: Any
) -> None:
    """The VERDICT of the passages that went one way, or only of those of `mmsi`. Its time is a
    weighted median, at the vessel's pace or as it was, in which a passage with a stay on the way
    counts little."""
    chosen, total = 0, 0.0
    for k in range(COUNT):
        passage = passages[k]
        if seconds[k] and passage.reversed == reverse and (not mmsi or passage.mmsi == mmsi):
            chosen |= 1 << k
            out.weight += passage.weight
            out.direct += passage.weight * (seconds[k] <= passage.first_stay_s + 1)
    if not chosen:
        return
    total, least = out.direct + 0.02 * (out.weight - out.direct), np.inf
    for k in range(COUNT):
        if chosen >> k & 1:
            own_s, miss_s = seconds[k] * (passages[k].pace if paced else 1.0), 0.0
            for j in range(COUNT):
                if chosen >> j & 1:
                    other = passages[j]
                    weight = other.weight * (1 if seconds[j] <= other.first_stay_s + 1 else 0.02)
                    miss_s += weight * abs(seconds[j] * (other.pace if paced else 1.0) - own_s)
            if miss_s < least:
                least, out.seconds = miss_s, own_s
    out.spread = least / total / (out.seconds + 60)
