"""Finds precedents: past passages that were where a vessel is now, and moving as it is."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast_models.geometry.geo import METRES_PER_DEGREE
from aiscast_models.geometry.sphere import east_degrees, metres_per_lon, norm
from aiscast_models.kernels import inlined, lean
from aiscast_models.memory import store
from aiscast_models.memory.store import COARSE, FINE, OWN, RESTING, Memory, Table, sample_at
from aiscast_models.memory.tracing import FIX, KNOWN, ROOM, axes_at, trace
from aiscast_models.threads import side_by_side

PRECEDENTS = 16
PAST_STEP_MS, PAST_STEPS = 240_000, 6  # the way here, compared at 0, 4 ... 20 minutes ago
_OWN_PRECEDENTS = 5  # places kept for the vessel's own passages
_SHORTLIST, _OWN_SHORTLIST = 24, 10
_SCAN = (128, 64, 192)  # samples looked at in a cell, by index
_PASSAGE_MS = 300_000  # one vessel's samples this close together are one precedent
_DAY_MS = 86_400_000
_STRIP_DEGREES, _BATCH = 0.01, 256
_REWIND_SAMPLES = 1 << 14  # more than a live step adds

PRECEDENT = np.dtype(
    [
        ("sample", "i8"),  # 0 where there are too few
        ("time_ms", "i8"),  # when it was abreast of the vessel
        ("cost", "f4"),
        ("mmsi", "i4"),
        ("direction", "i4"),  # -1: it came the other way, and is followed backwards
        ("past_m", "f4", (PAST_STEPS, 2)),  # east and north of the vessel
        ("past_known", "i4"),
    ],
    align=True,
)


@inlined
def clock_gap_s(a_ms: int, b_ms: int) -> float:
    """How far apart two times are on the 24-hour clock, if they are of different days."""
    if a_ms - b_ms < _DAY_MS // 2:
        return 43_200.0
    return abs((a_ms - b_ms + _DAY_MS // 2) % _DAY_MS - _DAY_MS // 2) / 1000


@inlined
def type_class(ship_type: int) -> int:
    if ship_type in (31, 32, 52):  # towing
        return 1
    if 30 <= ship_type < 40:
        return 2 if ship_type == 30 else 3
    if 40 <= ship_type < 50 or 60 <= ship_type < 70:  # passengers
        return 4
    return 5 if 50 <= ship_type < 60 else 6 if 70 <= ship_type < 90 else 7 if ship_type else 0


@inlined
def _unlike(here: Any, sample: Any) -> float:
    """Vessels of a kind call at the same places."""
    cost = 0.0
    if here.ship_type:
        cost += 0.5 * (type_class(here.ship_type) != type_class(sample.ship_type))
    if here.length_m:
        cost += 0.5 * (
            1 - min(here.length_m, sample.length_m) / max(here.length_m, sample.length_m)
        )
    return cost


@lean
def _scan(memory: Memory, query: Any, index: int, chains: NDArray[np.int64]) -> None:
    """List the newest samples that the query may see in each of the four nearest cells, and end
    each list with 0. The chains are read in turn, so that their waits for memory overlap."""
    samples, here = memory.samples, sample_at(memory.samples, query.sample)
    floor, visible, latest_ms = query.floor, query.visible, here.time_ms - 120_000
    for corner in range(4):
        chains[corner, 0] = store.newest_near(memory, index, here, corner)
    for k in range(_SCAN[index]):
        ended = 0
        for corner in range(4):
            number, following = chains[corner, k], 0
            while number >= floor:
                sample = sample_at(samples, number)
                following = number - sample.older[index] if sample.older[index] else 0
                if number < visible and sample.time_ms <= latest_ms:
                    break
                number = following
            if number < floor:
                number, following, ended = 0, 0, ended + 1
            chains[corner, k], chains[corner, k + 1] = number, following
        if ended == 4:
            break
    for corner in range(4):
        chains[corner, _SCAN[index]] = 0


@lean
def _shortlist(
    memory: Memory, query: Any, index: int, chains: NDArray[np.int64], found: Table, count: int
) -> int:
    """Add the best passages in the four nearest cells to `found`, and return their number."""
    _scan(memory, query, index, chains)
    samples, here = memory.samples, sample_at(memory.samples, query.sample)
    resting = here.flags & RESTING
    speed = norm(here.east_m_s, here.north_m_s)
    per_metre = 1 / (150.0 if resting else 80 + 50 * speed)
    per_m_s = 1 / (0.5 + 0.35 * speed)
    east_scale = metres_per_lon(here.lat)
    farthest_m = 2 * store.CELL_M[index]
    worst = 1e9 if count < len(found) else found[count - 1].cost
    for corner in range(4):
        for current in chains[corner]:
            if not current:
                break
            sample = sample_at(samples, current)
            age_ms = here.time_ms - sample.time_ms
            own = sample.mmsi == here.mmsi
            if own != (index == OWN) or (sample.flags & RESTING) != resting:
                continue
            if own and age_ms < 480_000 + 1000 * here.rest_s:  # the passage that it is on
                continue
            east = east_degrees(sample.lon, here.lon) * east_scale
            north = (here.lat - sample.lat) * METRES_PER_DEGREE
            if abs(east) > farthest_m or abs(north) > farthest_m:
                continue
            direction, shift_s = 1, 0.0
            if resting:
                cost = 1.5 * abs(math.log((sample.rest_s + 60) / (here.rest_s + 60)))
            else:
                u, v = sample.east_m_s, sample.north_m_s
                shift_s = min(max((east * u + north * v) / (u * u + v * v + 0.25), -40.0), 40.0)
                east, north = east - u * shift_s, north - v * shift_s
                direction = 1 if u * here.east_m_s + v * here.north_m_s >= 0 else -1
                u, v = direction * u - here.east_m_s, direction * v - here.north_m_s
                cost = math.sqrt(u * u + v * v) * per_m_s + (0.8 if direction < 0 else 0.0)
            cost += math.sqrt(east * east + north * north) * per_metre
            if cost - 0.5 >= worst:
                continue
            cost += _unlike(here, sample)
            if direction > 0:
                cost += 0.6 * max(1 - age_ms / 1_800_000, 0.0)  # little of its future is known
                cost -= 0.5 * max(1 - clock_gap_s(here.time_ms, sample.time_ms) / 600, 0.0)
            if cost >= worst:
                continue

            place = min(count, len(found) - 1)
            for k in range(count):
                other = found[k]
                same = other.mmsi == sample.mmsi and other.direction == direction
                if same and abs(other.time_ms - sample.time_ms) < _PASSAGE_MS:
                    place = k if cost < other.cost else -1
                    break
            if place < 0:
                continue
            count = max(count, place + 1)
            while place and found[place - 1].cost > cost:
                _move(found[place], found[place - 1])
                place -= 1
            entry = found[place]
            entry.sample, entry.cost, entry.mmsi = current, cost, sample.mmsi
            entry.time_ms, entry.direction = sample.time_ms + int(shift_s * 1000), direction
            if count == len(found):
                worst = found[count - 1].cost
    return count


@inlined
def _move(to: Any, entry: Any) -> None:
    to.sample, to.time_ms, to.cost = entry.sample, entry.time_ms, entry.cost
    to.mmsi, to.direction = entry.mmsi, entry.direction


def search(memory: Memory, queries: Table) -> Table:
    """[n, PRECEDENTS] of PRECEDENT: a shortlist by position and velocity, then by the way here."""
    result = np.zeros((len(queries), PRECEDENTS), PRECEDENT)
    found = np.zeros(_OWN_SHORTLIST + _SHORTLIST, PRECEDENT)
    paths, status = np.empty((2, PAST_STEPS, 4), np.float32), np.empty((2, PAST_STEPS), np.uint8)
    chains = np.empty((4, max(_SCAN) + 1), np.int64)
    _search(memory, queries, (found, chains, np.empty(ROOM, FIX), paths, status), result)
    return result


@lean
def _search(memory: Memory, queries: Table, room: Any, result: Table) -> None:
    found, chains, fixes, paths, statuses = room
    samples, own_path, path = memory.samples, paths[0], paths[1]
    own_status, status = statuses[0], statuses[1]
    for i in range(len(queries)):
        query = queries[i]
        here = sample_at(samples, query.sample)
        own = _shortlist(memory, query, OWN, chains, found[:_OWN_SHORTLIST], 0)
        others = found[own : own + _SHORTLIST]
        count = _shortlist(memory, query, FINE, chains, others, 0)
        if count < _SHORTLIST and not here.flags & RESTING:
            count = _shortlist(memory, query, COARSE, chains, others, count)
        count += own

        axes = axes_at(here, 1.0, 0.0)
        trace(
            samples, query, axes, query.sample, here.time_ms, -PAST_STEP_MS,
            fixes, own_path, own_status,
        )  # fmt: skip
        speed = max(norm(here.east_m_s, here.north_m_s), 2.0)
        for c in range(count):
            entry = found[c]
            # The way here only adds to a cost, so one that is already beaten need not be traced.
            beaten_by = 0
            for other in range(c if c >= max(own, PRECEDENTS) else 0):
                beaten_by += found[other].cost <= entry.cost
            if beaten_by >= PRECEDENTS:
                count = c
                break
            step_ms = -entry.direction * PAST_STEP_MS
            trace(samples, query, axes, entry.sample, entry.time_ms, step_ms, fixes, path, status)
            entry.past_known = 0
            for k in range(PAST_STEPS):
                entry.past_m[k, 0], entry.past_m[k, 1] = path[k, 0], path[k, 1]
                if k:
                    entry.past_known += status[k] == KNOWN
                    east, north = path[k, 0] - own_path[k, 0], path[k, 1] - own_path[k, 1]
                    miss = math.sqrt(east * east + north * north) / (200 + speed * 240 * k)
                    if own_status[k] == KNOWN:
                        entry.cost += 0.8 * (min(miss, 0.7) if status[k] == KNOWN else 0.35)

        for place in range(min(count, PRECEDENTS)):
            best = 0
            for c in range(own if place < min(own, _OWN_PRECEDENTS) else count):
                if found[c].cost < found[best].cost:
                    best = c
            result[i, place] = found[best]
            found[best].cost = 1e9


@lean
def _rewind(memory: Memory, visible: int) -> None:
    """Start each cell's chain at its newest sample before `visible`."""
    for cell, number in enumerate(memory.newest):
        index = cell * len(store.CELL_M) // len(memory.newest)
        while number >= visible:
            step = sample_at(memory.samples, number).older[index]
            number = number - step if step else 0
        memory.newest[cell] = number


def by_place[T](
    work: Callable[[Memory, NDArray[np.intp]], T], memory: Memory, queries: Table, batch: int
) -> list[T]:
    """The results of `work` on batches of the queries' rows, with a memory to look them up in.

    Vessels near each other share precedents, which in this order are read from the cache. Queries
    from long ago, as in training, get cells that skip what came since.
    """
    at = queries["sample"] % len(memory.samples)
    order = np.lexsort((memory.samples["lon"][at], memory.samples["lat"][at] // _STRIP_DEGREES))
    ages = (memory.span[1] - queries["visible"][order]) // _REWIND_SAMPLES
    if ages.any():
        memory = memory._replace(newest=memory.newest.copy())
    results: list[T] = []
    for age in sorted(set(ages.tolist())):
        if age:
            _rewind(memory, memory.span[1] - age * _REWIND_SAMPLES)
        results += side_by_side(partial(work, memory), order[ages == age], batch)
    return results


def search_by_place(memory: Memory, queries: Table) -> Table:
    """What `search` gives, sooner for a large batch."""
    found = np.empty((len(queries), PRECEDENTS), PRECEDENT)

    def fill(memory: Memory, rows: NDArray[np.intp]) -> None:
        # As bytes, since NumPy copies records field by field.
        found.view(np.uint8)[rows] = search(memory, queries.take(rows)).view(np.uint8)

    by_place(fill, memory, queries, _BATCH)
    return found
