"""Whether forecast tracks keep to water that the archive's vessels sailed. In a harbour or on a
river, one that does not crosses land. At sea it means nothing."""

import numpy as np
from numpy.typing import NDArray

from aiscast_models.geometry import geo
from aiscast_models.memory.store import LOST, Memory

ASTRAY_M = 300.0
_EARTH_M = np.degrees(geo.METRES_PER_DEGREE)
_GRID_M = 25.0
_BETWEEN = np.array([0, 0.25, 0.5, 0.75])[:, None, None]  # of the way to a track's next sample
_CHUNK_SAMPLES = 1 << 17
_MOST_SAMPLES, _MOST_TRACKS = 1 << 21, 20_000


def _in_space(lon: geo.Floats, lat: geo.Floats) -> geo.Floats:
    lon, lat = np.radians(lon), np.radians(lat)
    return _EARTH_M * np.stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1
    )


def _distinct(cells: NDArray[np.int32]) -> NDArray[np.int32]:
    return cells[np.unique(cells @ [1 << 40, 1 << 20, 1], return_index=True)[1]]


class SailedWater:
    """The tracks of an archive's memory, or the newest two million minutes of them."""

    def __init__(self, memory: Memory) -> None:
        from scipy.spatial import KDTree

        end, parts = memory.span[1], []
        for first in range(max(1, end - _MOST_SAMPLES), end, _CHUNK_SAMPLES):
            numbers = np.arange(first, min(first + _CHUNK_SAMPLES, end))
            here = memory.samples.take(numbers, mode="wrap")
            onward = memory.samples.take(
                numbers + here["on"] * (here["flags"] & LOST == 0), mode="wrap"
            )
            start, stop = (_in_space(each["lon"], each["lat"]) for each in (here, onward))
            cells = np.rint((start + _BETWEEN * (stop - start)) / _GRID_M).reshape(-1, 3)
            parts.append(_distinct(cells.astype(np.int32)))
        self._tree = KDTree(_distinct(np.concatenate(parts)) * _GRID_M, balanced_tree=False)

    def astray(self, origins: geo.Floats, offset_m: geo.Floats) -> float:
        """The share of tracks that somewhere lie over ASTRAY_M from it."""
        every = 1 + len(origins) // _MOST_TRACKS
        path = geo.moved(origins[::every, None], offset_m[::every])
        points = _in_space(path[..., 0], path[..., 1])
        apart_m = self._tree.query(np.nan_to_num(points), distance_upper_bound=ASTRAY_M)[0]
        return float(np.isinf(apart_m).any(1).mean())
