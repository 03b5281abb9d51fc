"""Whole tracks, as linked samples in one ring.

A sample is named by its number in order of arrival, and never changes once written. A query says
which samples it may see, so its answer is the same whenever it is asked: in training, in a batch
of any size, or after a restart.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast_models.durations import HOLD_MS
from aiscast_models.geometry.geo import METRES_PER_DEGREE
from aiscast_models.geometry.sphere import bucket_of, metres_per_lon
from aiscast_models.kernels import exact, inlined, kernel

Table = NDArray[np.void]

RING_SAMPLES = 1 << 19
SPARE_SAMPLES = 10 << 13  # may be added before earlier queries are answered

# The spatial indexes. Each cell is a chain of its samples, newest first.
FINE, COARSE, OWN = range(3)
CELL_M = (400.0, 3000.0, 1500.0)
_CELL_BITS = 17

# Bits of a sample's flags.
INDEXED = 1  # it can start a precedent; other samples only complete a track
RESTING = 2
LOST = 4  # the track fell silent after it
_HOLD_BIT, _HOLD_STEP_MS = 3, 180_000  # the bits above say how much longer than HOLD_MS it stood

SAMPLE = np.dtype(
    [
        ("time_ms", "i8"),
        ("lon", "f8"),
        ("lat", "f8"),
        ("east_m_s", "f4"),
        ("north_m_s", "f4"),
        ("rest_s", "f4"),
        ("mmsi", "i4"),
        # Links are distances in the ring; 0 is none.
        ("back", "i4"),
        ("on", "i4"),  # the one field set later, so it is rebuilt rather than saved
        ("older", "i4", 3),  # by index
        ("length_m", "u2"),
        ("ship_type", "u1"),
        ("flags", "u1"),
    ],
    align=True,
)
# A vessel at `sample`, which may see samples `floor` to `visible` - 1 from before `until_ms`.
QUERY = np.dtype([(name, "i8") for name in ("sample", "floor", "visible", "until_ms")])
# A vessel heard within the hold time before a window's end. A settled one has no sample.
PRESENT = np.dtype([("tick", "i8"), ("sample", "i8"), ("lon", "f8"), ("lat", "f8")])


class Memory(NamedTuple):
    """One site's route memory."""

    samples: Table  # a power of two of them
    newest: NDArray[np.int64]  # by cell
    span: NDArray[np.int64]  # the oldest sample remembered, and the next to come; they start at 1

    @classmethod
    def empty(cls, ring_samples: int = RING_SAMPLES) -> "Memory":
        newest = np.zeros(len(CELL_M) << _CELL_BITS, np.int64)
        # Searches wait on memory, so no sample may straddle two lines of the processor's cache.
        room = np.zeros((ring_samples + 1) * SAMPLE.itemsize, np.uint8)
        aligned = room[-room.ctypes.data % SAMPLE.itemsize :][: ring_samples * SAMPLE.itemsize]
        return cls(aligned.view(SAMPLE), newest, np.ones(2, np.int64))


@inlined
def sample_at(samples: Table, number: int) -> Any:
    # An unsigned index spares the test for a negative one.
    return samples[np.uint64(number & (len(samples) - 1))]


@inlined
def cell_row(index: int, lat: float) -> float:
    return lat * METRES_PER_DEGREE / CELL_M[index]


@inlined
def cell_columns(index: int, row: int) -> int:
    """How many cells go round the globe in a row."""
    lat = (row + 0.5) * CELL_M[index] / METRES_PER_DEGREE
    return max(int(360 * metres_per_lon(lat) / CELL_M[index]), 2)


@inlined
def cell_of(index: int, row: int, column: int, sample: Any) -> int:
    resting = 1 if sample.flags & RESTING else 0
    owner = int(sample.mmsi) if index == OWN else 0
    key = ((row * 1_000_003 + column) * 2 + resting) * 998_244_353 + owner
    # Cells that collide share a chain, so each index needs buckets of its own.
    return (index << _CELL_BITS) + bucket_of(key ^ (key >> 29), _CELL_BITS)


@exact
def newest_near(memory: Memory, index: int, here: Any, corner: int) -> int:
    """The head of the chain of one of the four cells nearest to a sample."""
    row = math.floor(cell_row(index, here.lat) - 0.5) + (corner >> 1)
    columns = cell_columns(index, row)
    column = (math.floor(here.lon / 360 * columns - 0.5) + (corner & 1)) % columns
    return memory.newest[cell_of(index, row, column, here)]


@kernel()
def link(memory: Memory, number: int) -> None:
    """Join a sample that was just written to its track and to its cells."""
    sample = sample_at(memory.samples, number)
    sample.on = 0
    if sample.back and number - sample.back >= memory.span[0]:
        sample_at(memory.samples, number - sample.back).on = sample.back
    for index in range(3):
        sample.older[index] = 0
        if sample.flags & INDEXED:
            row = math.floor(cell_row(index, sample.lat))
            columns = cell_columns(index, row)
            cell = cell_of(index, row, math.floor(sample.lon / 360 * columns) % columns, sample)
            if memory.newest[cell] >= memory.span[0]:
                sample.older[index] = number - memory.newest[cell]
            memory.newest[cell] = number


@inlined
def forget(memory: Memory) -> None:
    """Old passages give way only to newer ones, never to the calendar."""
    memory.span[0] = max(memory.span[0], memory.span[1] - (RING_SAMPLES - SPARE_SAMPLES))


@inlined
def lost_after(held_ms: int) -> int:
    """The flags of a track's last sample before a silence."""
    return LOST | min(max(held_ms - HOLD_MS, 0) // _HOLD_STEP_MS, 31) << _HOLD_BIT


@inlined
def hold_ms(flags: int) -> int:
    """How long a sample stood for its vessel, before it was LOST."""
    return HOLD_MS + (flags >> _HOLD_BIT) * _HOLD_STEP_MS


@inlined
def neighbour(samples: Table, query: Any, number: int, onward: bool) -> int:
    """The next or previous sample of a track, or 0 where the query sees none."""
    if onward:
        step = sample_at(samples, number).on
        other = number + step
        seen = other < query.visible and sample_at(samples, other).time_ms < query.until_ms
    else:
        step = sample_at(samples, number).back
        other = number - step
        seen = other >= query.floor
    return other if step != 0 and seen else 0
