"""Which polygon a position is in, fast enough to ask inside compiled loops."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from aiscast_models.geometry.outlines import Outlines, holds
from aiscast_models.kernels import inlined, kernel

OUTSIDE = -1
_UNASKED, _ON_EDGE = -2, -3


class Locator(NamedTuple):
    """A raster over the polygons. A cell that no edge touches remembers its first answer."""

    outlines: Outlines
    raster: NDArray[np.int16]  # [cells, cells]
    west: float
    south: float
    cells_per_lon: float
    cells_per_lat: float

    @classmethod
    def of(cls, shapes: list[shapely.Geometry], cells: int = 768) -> "Locator":
        west, south, east, north = shapely.total_bounds(shapes) if shapes else (0.0, 0.0, 1.0, 1.0)
        cells = cells if shapes else 1
        locator = cls(
            Outlines.of(shapes),
            np.full((cells, cells), _UNASKED, np.int16),
            float(west),
            float(south),
            float(cells / (east - west + 1e-9)),
            float(cells / (north - south + 1e-9)),
        )
        _mark_edges(locator)
        return locator

    def find(self, lon: NDArray[np.float64], lat: NDArray[np.float64]) -> NDArray[np.int32]:
        """The index of the first polygon that holds each position, or OUTSIDE."""
        return _locate_all(self, np.ascontiguousarray(lon), np.ascontiguousarray(lat))


@kernel()
def _mark_edges(locator: Locator) -> None:
    for edge in locator.outlines.edges:
        x0 = (edge[0] - locator.west) * locator.cells_per_lon
        y0 = (edge[1] - locator.south) * locator.cells_per_lat
        dx = (edge[2] - edge[0]) * locator.cells_per_lon
        dy = (edge[3] - edge[1]) * locator.cells_per_lat
        steps = int(4 * max(abs(dx), abs(dy))) + 1
        last = len(locator.raster) - 1
        for step in range(steps + 1):
            x, y = x0 + dx * step / steps, y0 + dy * step / steps
            for column in (int(x - 0.25), int(x + 0.25)):
                for row in (int(y - 0.25), int(y + 0.25)):
                    locator.raster[min(row, last), min(column, last)] = _ON_EDGE


@kernel()
def _cast_ray(locator: Locator, lon: float, lat: float) -> int:
    boxes = locator.outlines.boxes
    for polygon in range(len(boxes)):
        near = boxes[polygon, 0] <= lon <= boxes[polygon, 2]
        near = near and boxes[polygon, 1] <= lat <= boxes[polygon, 3]
        if near and holds(locator.outlines, polygon, lon, lat):
            return polygon
    return OUTSIDE


@inlined
def locate(locator: Locator, lon: float, lat: float) -> int:
    lon -= 360 * np.floor((lon - locator.west) / 360)
    x = (lon - locator.west) * locator.cells_per_lon
    y = (lat - locator.south) * locator.cells_per_lat
    found = OUTSIDE
    if 0 <= x < len(locator.raster) and 0 <= y < len(locator.raster):
        known = found = locator.raster[int(y), int(x)]
        if known < OUTSIDE:
            found = _cast_ray(locator, lon, lat)
            if known == _UNASKED:
                locator.raster[int(y), int(x)] = found
    return found


@kernel(nogil=True)
def _locate_all(
    locator: Locator, lon: NDArray[np.float64], lat: NDArray[np.float64]
) -> NDArray[np.int32]:
    found = np.empty(len(lon), np.int32)
    for i in range(len(lon)):
        found[i] = locate(locator, lon[i], lat[i])
    return found
