"""Draws a forecast back onto water that vessels are known to sail.

A blend of precedents can cut a bend or run between two branches. No chart is needed to mend that:
the memory's own tracks show where the water is.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast_models.geometry.geo import METRES_PER_DEGREE
from aiscast_models.geometry.sphere import east_degrees, metres_per_lon, norm
from aiscast_models.kernels import inlined, lean
from aiscast_models.memory.store import (
    COARSE,
    FINE,
    SAMPLE,
    Memory,
    Table,
    neighbour,
    newest_near,
    sample_at,
)

Floats32 = NDArray[np.float32]
NEAR_M = 220.0  # to a track, which counts as on it
_SCAN = (12, 48)  # samples looked at in a cell, by index
_ABREAST_S = 40.0  # a sample stands for its track this long either way
_KEPT = 0.8  # of a shift, from one minute to the next


@inlined
def _to_track(sample: Any, at: Any, east_scale: float) -> tuple[float, float]:
    east = east_degrees(at.lon, sample.lon) * east_scale
    north = (sample.lat - at.lat) * METRES_PER_DEGREE
    u, v = sample.east_m_s, sample.north_m_s
    ago_s = min(max((east * u + north * v) / (u * u + v * v + 0.25), -_ABREAST_S), _ABREAST_S)
    return east - u * ago_s, north - v * ago_s


@lean
def _along(samples: Table, query: Any, at: Any, east_scale: float, last: int) -> int:
    """A sample that a place is on, near `last` on the same track, or 0. This spares most scans."""
    for way in range(2 if last else 0):
        number = last
        for _ in range(3):
            number = neighbour(samples, query, number, way == 0)
            if not number:
                break
            east, north = _to_track(sample_at(samples, number), at, east_scale)
            if east * east + north * north < NEAR_M**2:
                return number
    return 0


@lean
def _to_water(memory: Memory, query: Any, at: Any, east_scale: float) -> tuple[float, float, int]:
    """East and north metres from a place to the nearest track found, and the sample that it is on,
    or 0. The metres are zero if it is on one, or if there is none for miles."""
    least_m2, to_east, to_north = 1e8, 0.0, 0.0
    for index in range(FINE, COARSE + 1):
        for corner in range(4):
            number, budget = newest_near(memory, index, at, corner), _SCAN[index]
            while number >= query.floor and budget:
                current, sample = number, sample_at(memory.samples, number)
                number = number - sample.older[index] if sample.older[index] else 0
                if current >= query.visible:
                    continue
                budget -= 1
                east, north = _to_track(sample, at, east_scale)
                apart_m2 = east * east + north * north
                if apart_m2 < NEAR_M**2:
                    return 0.0, 0.0, current
                if apart_m2 < least_m2:
                    least_m2, to_east, to_north = apart_m2, east, north
    beyond = 1 - NEAR_M / math.sqrt(least_m2)
    return to_east * beyond, to_north * beyond, 0


@lean
def _draw(memory: Memory, queries: Table, offset_m: Floats32, limit_m: Floats32, at: Any) -> None:
    for i in range(len(queries)):
        here = sample_at(memory.samples, queries[i].sample)
        east_scale, east, north, on = metres_per_lon(here.lat), 0.0, 0.0, 0
        for k in range(offset_m.shape[1]):
            # Starting from the last minute's shift keeps the track on one branch.
            east, north = _KEPT * east, _KEPT * north
            at[0].lon = east_degrees(0.0, here.lon + (offset_m[i, k, 0] + east) / east_scale)
            at[0].lat = here.lat + (offset_m[i, k, 1] + north) / METRES_PER_DEGREE
            to_east, to_north, on = (
                0.0,
                0.0,
                _along(memory.samples, queries[i], at[0], east_scale, on),
            )
            if not on:
                to_east, to_north, on = _to_water(memory, queries[i], at[0], east_scale)
            need = norm(east + to_east, north + to_north) / (limit_m[i, k] + 1e-3)
            share = min(max(3 - 2 * need, 0.0), 1.0)
            east, north = east + share * to_east, north + share * to_north
            offset_m[i, k, 0] += east
            offset_m[i, k, 1] += north


def draw_onto_water(memory: Memory, queries: Table, offset_m: Floats32, limit_m: Floats32) -> None:
    """Shift tracks [n, steps, (east, north)] in place, by about `limit_m` [n, steps] at most. Water
    that lies further off is not where the vessel is going."""
    _draw(memory, queries, offset_m, limit_m, np.zeros(1, SAMPLE))
