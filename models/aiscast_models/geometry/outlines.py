"""Polygons as arrays, for compiled loops."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from aiscast_models.geometry.geo import METRES_PER_DEGREE
from aiscast_models.geometry.sphere import east_degrees, metres_per_lon
from aiscast_models.kernels import inlined, kernel


class Outlines(NamedTuple):
    """The edges and bounding boxes of a site's polygons."""

    edges: NDArray[np.float64]  # [edge, (x0, y0, x1, y1)], by polygon
    starts: NDArray[np.int64]  # [polygon + 1] into edges
    boxes: NDArray[np.float64]  # [polygon, (west, south, east, north)]

    @classmethod
    def of(cls, shapes: list[shapely.Geometry]) -> "Outlines":
        rings = [shapely.get_rings(shapely.get_parts(shape)) for shape in shapes]
        points = [[shapely.get_coordinates(ring) for ring in each] for each in rings]
        parts = [np.vstack([np.hstack([p[:-1], p[1:]]) for p in each]) for each in points]
        boxes = np.array([shape.bounds for shape in shapes]).reshape(-1, 4)
        return cls(np.vstack([np.empty((0, 4)), *parts]), np.cumsum([0, *map(len, parts)]), boxes)


@inlined
def _beside(outlines: Outlines, polygon: int, lon: float) -> float:
    """The longitude as the polygon counts it, which may be beyond 180."""
    middle = (outlines.boxes[polygon, 0] + outlines.boxes[polygon, 2]) / 2
    return middle + east_degrees(middle, lon)


@kernel()
def holds(outlines: Outlines, polygon: int, lon: float, lat: float) -> bool:
    boxes, edges, inside = outlines.boxes, outlines.edges, False
    lon = _beside(outlines, polygon, lon)
    if (
        boxes[polygon, 0] <= lon <= boxes[polygon, 2]
        and boxes[polygon, 1] <= lat <= boxes[polygon, 3]
    ):
        for e in range(outlines.starts[polygon], outlines.starts[polygon + 1]):
            x0, y0, x1, y1 = edges[e, 0], edges[e, 1], edges[e, 2], edges[e, 3]
            if (y0 > lat) != (y1 > lat) and lon < x0 + (lat - y0) * (x1 - x0) / (y1 - y0):
                inside = not inside
    return inside


@kernel()
def crossing(
    outlines: Outlines, polygon: int, lon0: float, lat0: float, lon1: float, lat1: float
) -> float:
    """The share of a leg at which it first crosses the outline; infinite if it does not."""
    boxes, edges, first = outlines.boxes, outlines.edges, np.inf
    if max(lat0, lat1) >= boxes[polygon, 1] and min(lat0, lat1) <= boxes[polygon, 3]:
        x, dx, dy = _beside(outlines, polygon, lon0), east_degrees(lon0, lon1), lat1 - lat0
        if x + max(dx, 0.0) >= boxes[polygon, 0] and x + min(dx, 0.0) <= boxes[polygon, 2]:
            for e in range(outlines.starts[polygon], outlines.starts[polygon + 1]):
                ax, ay = edges[e, 0] - x, edges[e, 1] - lat0
                bx, by = edges[e, 2] - x, edges[e, 3] - lat0
                side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
                if (side_a > 0) != (side_b > 0):
                    share = (ax * by - ay * bx) / (side_b - side_a)
                    if 0 <= share <= 1:
                        first = min(first, share)
    return first


@kernel()
def towards_m(outlines: Outlines, polygon: int, lon: float, lat: float) -> tuple[float, float]:
    """East and north metres to the nearest point of the outline."""
    edges, scale = outlines.edges, metres_per_lon(lat)
    lon, east, north = _beside(outlines, polygon, lon), math.inf, 0.0
    for e in range(outlines.starts[polygon], outlines.starts[polygon + 1]):
        x, y = (edges[e, 0] - lon) * scale, (edges[e, 1] - lat) * METRES_PER_DEGREE
        dx = (edges[e, 2] - edges[e, 0]) * scale
        dy = (edges[e, 3] - edges[e, 1]) * METRES_PER_DEGREE
        share = min(max(-(x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0.0), 1.0)
        x, y = x + share * dx, y + share * dy
        if x * x + y * y < east * east + north * north:
            east, north = x, y
    return east, north


@kernel()
def distance_m(outlines: Outlines, polygon: int, lon: float, lat: float) -> float:
    """Zero inside."""
    east, north = towards_m(outlines, polygon, lon, lat)
    return 0.0 if holds(outlines, polygon, lon, lat) else math.sqrt(east * east + north * north)
