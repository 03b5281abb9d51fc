"""Geometry for compiled loops, one position at a time."""

import math

from aiscast_models.geometry.geo import METRES_PER_DEGREE
from aiscast_models.kernels import inlined, kernel


@inlined
def east_degrees(from_lon: float, to_lon: float) -> float:
    """The short way round, so that a track may cross longitude 180."""
    east = to_lon - from_lon
    return east - 360.0 if east > 180.0 else east + 360.0 if east < -180.0 else east


@inlined
def metres_per_lon(lat: float) -> float:
    return METRES_PER_DEGREE * max(math.cos(math.radians(lat)), 1e-6)


@inlined
def norm(x: float, y: float) -> float:
    """Several times faster than `math.hypot`, which guards against overflow."""
    return math.sqrt(x * x + y * y)


@kernel()
def between_m(lon0: float, lat0: float, lon1: float, lat1: float) -> tuple[float, float]:
    """East and north metres from one position to another."""
    east = east_degrees(lon0, lon1) * metres_per_lon((lat0 + lat1) / 2)
    return east, (lat1 - lat0) * METRES_PER_DEGREE


@inlined
def bucket_of(key: int, bits: int) -> int:
    """Fibonacci hashing into a table of 2**bits."""
    return ((key * -0x61C8864680B583EB) >> (64 - bits)) & ((1 << bits) - 1)
