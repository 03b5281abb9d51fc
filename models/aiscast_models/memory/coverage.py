"""Where the receivers hear: the route memory shows whether others were heard on from a place."""

import numpy as np
from numpy.typing import NDArray

from aiscast_models.kernels import kernel
from aiscast_models.memory.search import search
from aiscast_models.memory.store import LOST, Memory, Table, neighbour, sample_at

_AHEAD_MS = 20 * 60_000
_WITNESSES = 5  # passages that were heard all the way


@kernel()
def _witnessed(samples: Table, queries: Table, precedents: Table) -> NDArray[np.bool_]:
    verdict = np.zeros(len(queries), np.bool_)
    for i in range(len(queries)):
        heard = lost = 0
        for entry in precedents[i]:
            number = entry.sample if entry.direction > 0 and entry.cost < 5 else 0
            while number:
                sample = sample_at(samples, number)
                if sample.time_ms - entry.time_ms >= _AHEAD_MS:
                    heard += 1
                    break
                if sample.flags & LOST:
                    lost += 1
                    break
                number = neighbour(samples, queries[i], number, True)
        verdict[i] = heard >= _WITNESSES and not lost
    return verdict


def covered(memory: Memory, queries: Table) -> NDArray[np.bool_]:
    """Whether each vessel was heading where all its precedents were still heard."""
    return _witnessed(memory.samples, queries, search(memory, queries))
