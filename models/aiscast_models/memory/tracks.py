"""Vessels as the memory knew them at some moment: the input of every trajectory model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from aiscast_models.durations import MINUTE_MS
from aiscast_models.geometry import geo
from aiscast_models.memory.search import search_by_place
from aiscast_models.memory.store import Memory, Table
from aiscast_models.memory.tracing import KNOWN, trace_own


@dataclass(frozen=True)
class RememberedTracks:
    """One vessel for each query."""

    memory: Memory
    queries: Table

    def __len__(self) -> int:
        return len(self.queries)

    def select(self, index: NDArray[np.integer] | slice) -> "RememberedTracks":
        chosen = RememberedTracks(self.memory, np.ascontiguousarray(self.queries[index]))
        if "precedents" in vars(self):
            vars(chosen)["precedents"] = self.precedents.take(np.arange(len(self))[index], 0)
        return chosen

    @cached_property
    def precedents(self) -> Table:
        """[n, PRECEDENTS], searched once. A later selection inherits them. Read only."""
        return search_by_place(self.memory, self.queries)

    @property
    def samples(self) -> Table:
        return self.memory.samples.take(self.queries["sample"], mode="wrap")

    @property
    def positions(self) -> NDArray[np.float64]:
        samples = self.samples
        return np.column_stack([samples["lon"], samples["lat"]])

    def history(self, steps: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        path, status = trace_own(self.memory.samples, self.queries, -MINUTE_MS, steps)
        known = np.logical_and.accumulate(status == KNOWN, axis=1)
        oldest = np.minimum(np.arange(steps), known.sum(1, keepdims=True) - 1)
        path = np.take_along_axis(path, oldest[..., None], 1)
        return self.points(path)[:, ::-1].copy(), known[:, ::-1].copy()

    def future(self, steps: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The truth of a forecast, as far as the queries see: metres east and north and velocity
        at each of the next minutes [n, steps, 4], and whether the track was heard throughout."""
        path, status = trace_own(self.memory.samples, self.queries, MINUTE_MS, steps + 1)
        return path[:, 1:], (status == KNOWN).all(1)

    def points(self, path: NDArray[np.float32]) -> NDArray[np.float64]:
        """Traced paths as [n, steps, (lon, lat, sog_kn, cog_deg)]."""
        metres, velocity = np.split(path.astype(np.float64), 2, axis=-1)
        position = geo.moved(self.positions[:, None], metres)
        return np.concatenate([position, np.stack(speed_and_course(velocity), -1)], -1)


def speed_and_course(velocity_m_s: geo.Floats) -> tuple[geo.Floats, geo.Floats]:
    east, north = velocity_m_s[..., 0], velocity_m_s[..., 1]
    course = np.degrees(np.arctan2(east, north))
    return np.sqrt(east**2 + north**2) / geo.KNOT_M_S, course + 360 * (course < 0)
