"""Who has used the water around a vessel, as the route memory tells."""

from typing import Any

import numpy as np

from aiscast.rows import Rows
from aiscast.stages.forecast.step import Indices, Step
from aiscast_models.durations import HOUR_MS, MINUTE_MS
from aiscast_models.geometry.geo import KNOT_M_S, METRES_PER_DEGREE
from aiscast_models.geometry.sphere import east_degrees, metres_per_lon, norm
from aiscast_models.kernels import exact, inlined
from aiscast_models.memory.store import (
    CELL_M,
    COARSE,
    FINE,
    LOST,
    RESTING,
    Memory,
    neighbour,
    newest_near,
    sample_at,
)

LARGE_M = 100
NEAREST = 2
SEEN_M = CELL_M[COARSE] / 2  # how far around the search reaches for certain
_THROUGH_MS = 4 * MINUTE_MS
_SCAN = (256, 4096)  # samples looked at in a cell, by index

# One of the nearest passages of different vessels.
PASSAGE = np.dtype(
    [
        ("metres", "f8"),
        ("east_m", "f8"),  # of its nearest point, from the vessel
        ("north_m", "f8"),
        ("mmsi", "i8"),
        ("along", "f8"),  # the cosine between its course and the vessel's
        ("through", "i8"),  # 1 if it was heard under way well before and after
    ]
)


@inlined
def is_large(ship_type: Any, length_m: Any) -> Any:
    """By its length, or where that is unknown, by being a cargo ship or tanker."""
    return (length_m >= LARGE_M) | (~(length_m > 0) & (ship_type >= 70) & (ship_type < 90))


@inlined
def _went_through(samples: Rows, query: Any, start: int) -> bool:
    through = True
    for onward in (False, True):
        number, start_ms = start, sample_at(samples, start).time_ms
        while through and abs(sample_at(samples, number).time_ms - start_ms) < _THROUGH_MS:
            number = neighbour(samples, query, number, onward)
            through = number != 0 and not sample_at(samples, number).flags & (LOST | RESTING)
    return through


@exact
def _search(
    memory: Memory,
    queries: Rows,
    places: Rows,
    large: bool,
    least_m_s: float,
    enough_m: float,
    found: Rows,
) -> None:
    samples = memory.samples
    for i in range(len(queries)):
        query, here = queries[i], places[i]
        scale = metres_per_lon(here.lat)
        for cell in range(8):
            index = FINE if cell < 4 else COARSE
            if index == COARSE and found[i, NEAREST - 1].metres < CELL_M[FINE] / 2:
                break
            number, budget = newest_near(memory, index, here, cell % 4), _SCAN[index]
            while number >= query.floor and budget and found[i, NEAREST - 1].metres > enough_m:
                current, sample = number, sample_at(samples, number)
                number = number - sample.older[index] if sample.older[index] else 0
                if current >= query.visible:
                    continue
                budget -= 1
                if large and not is_large(sample.ship_type, sample.length_m):
                    continue
                speed = norm(sample.east_m_s, sample.north_m_s)
                own = sample.mmsi == here.mmsi and here.time_ms - sample.time_ms < 2 * HOUR_MS
                if own or speed < least_m_s or (sample.flags ^ here.flags) & RESTING:
                    continue
                x = east_degrees(here.lon, sample.lon) * scale
                y = (sample.lat - here.lat) * METRES_PER_DEGREE
                onward = 0 if sample.flags & LOST else neighbour(samples, query, current, True)
                if onward:
                    dx = east_degrees(sample.lon, sample_at(samples, onward).lon) * scale
                    dy = (sample_at(samples, onward).lat - sample.lat) * METRES_PER_DEGREE
                    share = min(max(-(x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0.0), 1.0)
                    x, y = x + share * dx, y + share * dy
                metres, place = norm(x, y), NEAREST - 1
                for k in range(NEAREST):
                    place = k if found[i, k].mmsi == sample.mmsi else place
                if metres >= found[i, place].metres:
                    continue
                while place and found[i, place - 1].metres > metres:
                    found[i, place] = found[i, place - 1]
                    place -= 1
                entry = found[i, place]
                entry.metres, entry.mmsi = metres, sample.mmsi
                entry.east_m, entry.north_m = x, y
                entry.through = _went_through(samples, query, current)
                dot = sample.east_m_s * here.east_m_s + sample.north_m_s * here.north_m_s
                entry.along = dot / (speed * norm(here.east_m_s, here.north_m_s) + 1e-9)


def nearest_passages(
    step: Step,
    rows: Indices,
    at: Rows,
    *,
    large: bool = False,
    least_kn: float = 0.0,
    resting: bool = False,
    enough_m: float = 0.0,
) -> Rows:
    """[row, NEAREST] of PASSAGE, nearest first: other vessels under way, or else `resting`, around
    the positions `at`. The search ends once all are within `enough_m`.
    """
    queries = step.queries.take(rows)
    places = step.memory.samples.take(queries["sample"], mode="wrap")
    places["lon"], places["lat"], places["flags"] = at["lon"], at["lat"], RESTING * resting
    found = np.zeros((len(rows), NEAREST), PASSAGE)
    found["metres"] = np.inf
    _search(step.memory, queries, places, large, least_kn * KNOT_M_S, enough_m, found)
    return found
