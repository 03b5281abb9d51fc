"""Finds tracks that go round a circle more exactly than a vessel is steered."""

import math
from typing import Any

import numpy as np

from aiscast import kinds
from aiscast.rows import Rows
from aiscast.stages.forecast.alerts.tracks import FIX, mark
from aiscast.stages.forecast.alerts.vessel_rule import note
from aiscast_models.durations import SECOND_MS
from aiscast_models.geometry.geo import KNOT_M_S
from aiscast_models.geometry.sphere import between_m, norm
from aiscast_models.kernels import exact, inlined

LEAST_KN = 2.0  # a ship swings round its anchor more slowly
LEAST_FIXES, LEAST_LAPS = 10, 0.9
_STEP_M, _STEP_MS = 30.0, 8 * SECOND_MS

# Sums over the fixes since `start`, of metres east x and north y from it, and of z = x² + y².
_SUMS = ("n", "x", "y", "xx", "xy", "yy", "xz", "yz", "zz", "path_m")
ARC = np.dtype([("track", "i8"), ("start", FIX), ("last", FIX), *((n, "f8") for n in _SUMS)])


@inlined
def _begin(arc: Any, point: Any) -> None:
    mark(arc.start, point)
    mark(arc.last, point)
    arc.track, arc.n, arc.path_m = point.track, 1, 0.0
    arc.x = arc.y = arc.xx = arc.xy = arc.yy = arc.xz = arc.yz = arc.zz = 0.0


@inlined
def shape(arc: Any) -> tuple[float, float, float]:
    """The fixes' RMS distance from their middle and from the best circle or line, and how evenly
    they lie around the middle, from 0 to 1.

    In Taubin's fit, the second is the least eigenvalue of the covariance of x, y and a scaled z,
    all taken from the middle. One Newton step from zero finds it.
    """
    n, x, y, z = arc.n, arc.x / arc.n, arc.y / arc.n, (arc.xx + arc.yy) / arc.n
    xx, xy, yy = arc.xx / n - x * x, arc.xy / n - x * y, arc.yy / n - y * y
    xz, yz, zz = arc.xz / n - x * z, arc.yz / n - y * z, arc.zz / n - z * z
    zz += 4 * (x * x * xx + 2 * x * y * xy + y * y * yy - x * xz - y * yz)
    xz, yz = xz - 2 * (x * xx + y * xy), yz - 2 * (x * xy + y * yy)
    spread, flat = xx + yy, xx * yy - xy * xy
    volume = zz * flat - xz * xz * yy + 2 * xz * yz * xy - yz * yz * xx
    faces = 4 * spread * flat + zz * spread - xz * xz - yz * yz
    return math.sqrt(spread), math.sqrt(max(volume / (faces + 1e-6), 0.0)), 4 * flat / spread**2


@exact
def find_circles(arcs: Rows, rows: Rows, signs: Rows) -> int:
    """Each sign's `metres` is the radius, and its `detail` the misfit in metres."""
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        if row.kind != kinds.POSITION:
            continue
        arc = arcs[row.slot]
        span_ms = row.time_ms - arc.last.time_ms
        if arc.track != row.track or span_ms > row.hold_ms:
            _begin(arc, row)
        elif span_ms >= _STEP_MS:
            east, north = between_m(arc.last.lon, arc.last.lat, row.lon, row.lat)
            if norm(east, north) < _STEP_M:
                continue
            mark(arc.last, row)
            x, y = between_m(arc.start.lon, arc.start.lat, row.lon, row.lat)
            z = x * x + y * y
            arc.n, arc.path_m = arc.n + 1, arc.path_m + norm(east, north)
            arc.x, arc.y, arc.xy = arc.x + x, arc.y + y, arc.xy + x * y
            arc.xx, arc.yy = arc.xx + x * x, arc.yy + y * y
            arc.xz, arc.yz, arc.zz = arc.xz + x * z, arc.yz + y * z, arc.zz + z * z
            radius_m, misfit_m, even = shape(arc)
            allowed_m = min(0.1 * radius_m, 8 + 0.025 * radius_m, 40.0)
            if misfit_m > max(allowed_m, 8.0):
                _begin(arc, row)
                continue
            made_kn = arc.path_m / KNOT_M_S * SECOND_MS / (row.time_ms - arc.start.time_ms)
            laps = arc.path_m / (2 * math.pi * radius_m)
            round_ = arc.n >= LEAST_FIXES and laps >= LEAST_LAPS and even > 0.85
            if round_ and misfit_m <= allowed_m and max(made_kn, row.sog_kn) >= LEAST_KN:
                note(signs[count], i, arc.start.time_ms, math.ceil(misfit_m), radius_m, made_kn)
                count += 1
    return count
