"""When a stay will end, from the site's earlier stays.

Each precedent suggests two departures: after as long a stay, and at the same time of day. A small
network weighs each suggestion by how alike the two stays are. The Kaplan-Meier estimator turns
the weighted suggestions into a distribution, in which a stay that is still going counts as
lasting at least as long as it has.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast.rows import Rows
from aiscast.stages.forecast.port.rest import ANCHORAGE
from aiscast.stages.forecast.port.vessels import is_ship
from aiscast_models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from aiscast_models.geometry.geo import METRES_PER_DEGREE
from aiscast_models.geometry.sphere import east_degrees, metres_per_lon, norm
from aiscast_models.kernels import exact
from aiscast_models.saved.shipped import shipped

REMEMBERED = 1 << 14  # stays
OWN, NEAR, ELSEWHERE, NO_PRECEDENT = range(4)
_MOST = (40, 40, 16)  # precedents: the vessel's own, others' at its place, and the site's
_NEAR_M = 400.0
_DEFAULTS = 16  # suggestions that need no precedent, from 5 minutes from now
_DEFAULT_RATIO, _SHIP_RATIO = 1.84, 1.66  # to 32 days, or for a ship, which must earn, to 7
SUGGESTIONS = 2 * sum(_MOST) + _DEFAULTS
FEATURES = 28

PAST = np.dtype(
    [
        ("start_ms", "i8"),
        ("end_ms", "i8"),  # as far as is known; OPEN while the stay goes on
        ("lon", "f8"),
        ("lat", "f8"),
        ("mmsi", "i4"),
        ("length_m", "f4"),  # 0 if unknown
        ("vessel_class", "u1"),
        ("kind", "u1"),
        ("ship", "?"),
        ("start_seen", "?"),
        ("end_seen", "?"),
    ],
    align=True,
)
OPEN = 2**62


class Network(NamedTuple):
    """One hidden layer, from a suggestion's features to the logarithm of its weight."""

    hidden: NDArray[np.float32]  # [FEATURES + 1, width]; the last row is the bias
    output: NDArray[np.float32]  # [width]

    @classmethod
    def load(cls) -> "Network":
        return cls(*(np.array(shipped("departure").tensors[name]) for name in cls._fields))


class Suggestions(NamedTuple):
    """Room for those of one stay."""

    left_ms: NDArray[np.float64]  # from now to the departure
    features: NDArray[np.float32]  # [suggestion, FEATURES]; the first says that it is only a bound
    weights: NDArray[np.float64]
    order: NDArray[np.int64]  # the soonest first
    sorts: NDArray[np.int64]  # twice the group, and 1 by the clock; -1 for a default or a bound
    found: NDArray[np.int64]  # precedents, by group
    layer: NDArray[np.float32]

    @classmethod
    def empty(cls, width: int = 0) -> "Suggestions":
        features, layer = np.zeros((SUGGESTIONS, FEATURES), np.float32), np.zeros(width, np.float32)
        left_ms, weights = np.zeros((2, SUGGESTIONS))
        order, sorts = np.arange(SUGGESTIONS), np.arange(SUGGESTIONS)
        return cls(left_ms, features, weights, order, sorts, np.arange(4), layer)


@exact
def _solar_days(time_ms: float, lon: float) -> float:
    return time_ms / DAY_MS + lon / 360


@exact
def _weekend(days: float) -> bool:
    return (int(days) + 3) % 7 >= 5


@exact
def _suggest(out: Suggestions, at: int, stay: Any, now_ms: int, end_ms: float, group: int) -> None:
    """Note a departure at `end_ms`, with the features that need no precedent."""
    out.left_ms[at], out.sorts[at], row = end_ms - now_ms, -1, out.features[at]
    for k in range(FEATURES):
        row[k] = 0
    days = _solar_days(end_ms, stay.lon)
    row[1 + group] = 1
    row[5] = math.log((end_ms - now_ms + MINUTE_MS) / HOUR_MS) / 3
    row[6] = math.log((now_ms - stay.start_ms) / HOUR_MS) / 3
    row[7], row[24], row[25] = not stay.start_seen, stay.ship, stay.kind == ANCHORAGE
    if group != NO_PRECEDENT:
        row[8], row[9] = math.sin(days % 1 * math.tau), math.cos(days % 1 * math.tau)


@exact
def _note_agreement(out: Suggestions, count: int, age_ms: int) -> None:
    """Put the suggestions in order, and tell each how many of its sort say much the same: that
    tells a timetable or a routine from chance."""
    for at in range(count):
        place = at
        while place and out.left_ms[out.order[place - 1]] > out.left_ms[at]:
            out.order[place] = out.order[place - 1]
            place -= 1
        out.order[place] = at
    features = out.features
    for place in range(count):
        one = out.order[place]
        for later in range(place + 1, count):
            other = out.order[later]
            if (
                out.left_ms[other] - out.left_ms[one]
                > 8 * MINUTE_MS + (age_ms + out.left_ms[one]) / 30
            ):
                break
            if out.sorts[one] == out.sorts[other] >= 0:
                features[one, 26] += 1
                features[other, 26] += 1
        if out.sorts[one] >= 0:
            features[one, 27] = 2 * features[one, 26] / out.found[out.sorts[one] // 2]
        features[one, 26] = math.log(1 + features[one, 26]) / 2


@exact
def suggest(past: Rows, count: int, stay: Any, now_ms: int, out: Suggestions) -> int:
    """Fill `out` for a stay, from the ring of `count` stays. Returns how many there are."""
    ratio = _SHIP_RATIO if stay.ship else _DEFAULT_RATIO
    for at in range(_DEFAULTS):
        _suggest(out, at, stay, now_ms, now_ms + 5 * MINUTE_MS * ratio**at, NO_PRECEDENT)
    at, age_ms, east_m = _DEFAULTS, now_ms - stay.start_ms, metres_per_lon(stay.lat)
    out.found[OWN] = out.found[NEAR] = out.found[ELSEWHERE] = 0
    for number in range(count - 1, max(count - REMEMBERED, 0) - 1, -1):
        other = past[number % REMEMBERED]
        own, north = other.mmsi == stay.mmsi, (other.lat - stay.lat) * METRES_PER_DEGREE
        if not own and abs(north) > _NEAR_M and out.found[ELSEWHERE] == _MOST[ELSEWHERE]:
            continue
        apart_m = norm(east_degrees(stay.lon, other.lon) * east_m, north)
        group = OWN if own else NEAR if apart_m < _NEAR_M else ELSEWHERE
        end_ms, later_ms = min(other.end_ms, now_ms), stay.start_ms - other.start_ms
        days = (later_ms + DAY_MS // 2) // DAY_MS
        if out.found[group] == _MOST[group] or end_ms + later_ms <= now_ms:
            continue
        for by_clock in range(2):
            shift_ms = days * DAY_MS if by_clock else later_ms
            if end_ms + shift_ms <= now_ms or (by_clock and not other.end_seen):
                continue
            _suggest(out, at, stay, now_ms, float(end_ms + shift_ms), group)
            row, off_h = out.features[at], (later_ms - days * DAY_MS) / HOUR_MS
            row[0] = not (other.end_seen and (by_clock or other.start_seen))
            row[10], out.sorts[at] = by_clock, -1 if row[0] else 2 * group + by_clock
            row[11], row[12] = 1 / (1 + apart_m / 50), 1 / (1 + apart_m / 1000)
            row[13], row[14] = 1 / (1 + (3 * off_h) ** 2), abs(off_h) / 6
            row[15] = days % 7 == 0 and days > 0
            row[16] = math.log(1 + later_ms / DAY_MS) / 3
            row[17] = math.log(1 + out.found[group]) / 3
            row[18] = other.kind != stay.kind
            row[19] = other.vessel_class != stay.vessel_class
            if other.length_m > 0 and stay.length_m > 0:
                row[19] += min(abs(math.log(other.length_m / stay.length_m)), 1)
            then = _solar_days(end_ms, stay.lon)
            row[20] = _weekend(then + shift_ms / DAY_MS) - 1.0 * _weekend(then)
            then = _solar_days(other.start_ms + age_ms, stay.lon) + 0.5
            row[21] = _weekend(then + later_ms / DAY_MS) != _weekend(then)
            at += 1
        out.found[group] += 1
    own_count, near_count = math.log(1 + out.found[OWN]) / 3, math.log(1 + out.found[NEAR]) / 3
    for k in range(at):
        out.features[k, 22], out.features[k, 23] = own_count, near_count
    _note_agreement(out, at, age_ms)
    return at


@exact
def weigh(network: Network, out: Suggestions, count: int) -> None:
    layer, hidden = out.layer, network.hidden
    for at in range(count):
        for unit in range(len(layer)):
            layer[unit] = hidden[FEATURES, unit]
        for k in range(FEATURES):
            value = out.features[at, k]
            for unit in range(len(layer)):
                layer[unit] += value * hidden[k, unit]
        score = np.float32(0)
        for unit in range(len(layer)):
            score += max(layer[unit], np.float32(0)) * network.output[unit]
        out.weights[at] = math.exp(min(max(float(score), -15.0), 15.0))


@exact
def quantile_ms(out: Suggestions, count: int, share: float) -> float:
    """How long until that share of the weighed suggestions has left, by Kaplan-Meier."""
    at_risk, staying, left_ms = 0.0, 1.0, 0.0
    for at in range(count):
        at_risk += out.weights[at]
    for place in range(count):
        at = out.order[place]
        if not out.features[at, 0]:
            staying *= 1 - out.weights[at] / max(at_risk, out.weights[at])
            left_ms = out.left_ms[at]
            if 1 - staying >= share:
                break
        at_risk -= out.weights[at]
    return left_ms


@exact
def usual_ms(past: Rows, count: int, age_ms: int, lengths_ms: NDArray[np.int64]) -> int:
    """The baseline: what is left of the median of the newest stays that were seen whole and grew
    older than `age_ms`. With none, as long again. `lengths_ms` is room for them."""
    found = 0
    for number in range(count - 1, max(count - REMEMBERED, 0) - 1, -1):
        other = past[number % REMEMBERED]
        if other.start_seen and other.end_seen and other.end_ms - other.start_ms > age_ms:
            place = found
            while place and lengths_ms[place - 1] > other.end_ms - other.start_ms:
                lengths_ms[place] = lengths_ms[place - 1]
                place -= 1
            lengths_ms[place], found = other.end_ms - other.start_ms, found + 1
            if found == len(lengths_ms):
                break
    return lengths_ms[found // 2] - age_ms if found else age_ms


@exact
def note_start(past: Any, stay: Any, point: Any, classes: NDArray[np.uint8]) -> None:
    past.start_ms, past.end_ms, past.lon, past.lat = stay.start_ms, OPEN, stay.lon, stay.lat
    past.start_seen, past.end_seen, past.kind = stay.start_seen, False, stay.kind
    past.mmsi, past.length_m = point.mmsi, point.length_m if point.length_m > 0 else 0
    past.ship = is_ship(point)
    past.vessel_class = classes[min(max(point.ship_type, 0), len(classes) - 1)]


@exact
def note_end(past: Any, change: Any) -> None:
    """The vessel left between its last report at rest and the next. That is exact enough within
    an hour, or a fifth of the stay."""
    unheard_ms = change.after_ms - change.stay.end_ms
    past.end_seen = 0 < unheard_ms <= max(HOUR_MS, (change.stay.end_ms - past.start_ms) // 5)
    past.end_ms = change.stay.end_ms + (unheard_ms // 2 if past.end_seen else 0)
