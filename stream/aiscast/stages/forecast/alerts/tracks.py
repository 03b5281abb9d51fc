"""A rule's own record of each track."""

from typing import Any

import numpy as np

from aiscast.rows import Rows
from aiscast.stages.slots import with_room
from aiscast.stored.fields import fit
from aiscast.stored.state import State
from aiscast_models.kernels import inlined

FIX = np.dtype([("time_ms", "i8"), ("lon", "f8"), ("lat", "f8")])


@inlined
def mark(fix: Any, point: Any) -> None:
    fix.time_ms, fix.lon, fix.lat = point.time_ms, point.lon, point.lat


class Tracks:
    """A row for each slot. Slots are reused, so a row must hold its `track` and compare it."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._table = np.zeros(1, dtype)

    def holding(self, rows: Rows) -> Rows:
        self._table = with_room(self._table, rows)
        return self._table

    def save(self) -> State:
        return {"tracks": self._table.copy()}

    def restore(self, state: State) -> None:
        self._table = fit(state["tracks"], self._table.dtype)
