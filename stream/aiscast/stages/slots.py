"""Per-track arrays, indexed by the slot that clean gave each track."""

import numpy as np

from aiscast.rows import Rows, join


def with_room(table: Rows, points: Rows) -> Rows:
    """The table, grown if need be to hold every slot among the points."""
    needed = int(points["slot"].max(initial=0)) + 1
    if needed <= len(table):
        return table
    return join([table, np.zeros(needed + needed // 4 - len(table), table.dtype)])
