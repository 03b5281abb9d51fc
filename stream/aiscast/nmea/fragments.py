"""Joining the sentences of a message that is too long for one.

Unfinished messages wait in a ring, oldest first. `ring[0]` and `ring[1]` count the entries that
have left and entered it.
"""

import numpy as np
from numpy.typing import NDArray

from aiscast.nmea.text import Bytes, Record, copy_text, peek
from aiscast.rows import NO_TIME, Rows
from aiscast_models.durations import SECOND_MS
from aiscast_models.kernels import exact

MAX_PENDING = 1024
EXPIRY_MS = 30 * SECOND_MS
KEPT_CHARS = 72  # the longest message whose fields are read, type 5, has 71
INPUT_CHARS = 200

# Other lines' clocks may be wrong, so they expire nothing that is only a few lines old.
_MIN_LINES, _MAX_LINES = 20, 10_000

PENDING = np.dtype(
    [
        *((name, "i8") for name in ("key", "source", "sender", "station", "group")),
        *((name, "i8") for name in ("time_ms", "local", "arrival_ms", "count", "chars")),
        ("parts", "i8"),  # 0 once the entry is free
        ("superseded", "i8"),
        ("payload", "u1", KEPT_CHARS),
        ("input", "u1", INPUT_CHARS),
        ("source_name", "u1", 32),
    ]
)


@exact
def _append(buf: Bytes, line: Record, entry: Record) -> None:
    chars = line.payload_end - line.payload_start
    for at in range(min(chars, KEPT_CHARS - entry.chars)):
        entry.payload[entry.chars + at] = peek(buf, line.payload_start + at, line.payload_end)
    entry.chars += chars
    entry.parts += 1
    if entry.time_ms == NO_TIME:
        entry.time_ms, entry.local = line.time_ms, line.local


@exact
def _same_origin(line: Record, entry: Record) -> bool:
    if entry.parts == 0 or entry.superseded or entry.key != line.key:
        return False
    # Later fragments often leave out the station and group of the first.
    return (
        entry.source == line.source
        and (line.station == entry.station or line.station == 0 or entry.station == 0)
        and (line.group == entry.group or line.group == 0 or entry.group == 0)
    )


@exact
def begin(buf: Bytes, line: Record, pending: Rows, ring: NDArray[np.int64]) -> None:
    """Start a message. The ring must have room."""
    new: Record = pending[ring[1] % MAX_PENDING]
    new.key, new.source, new.sender = line.key, line.source, line.sender
    new.station, new.group, new.count = line.station, line.group, line.count
    new.time_ms, new.arrival_ms = NO_TIME, line.arrival_ms
    new.chars = new.parts = new.superseded = 0
    _append(buf, line, new)
    copy_text(buf, line.start, line.end, new.input)
    copy_text(buf, line.source_start, line.source_end, new.source_name)
    for index in range(ring[0], ring[1]):
        old: Record = pending[index % MAX_PENDING]
        alike = old.station == new.station and old.group == new.group and old.sender == new.sender
        if alike and _same_origin(line, old):
            # The same payload again is a second receiver's copy, whose rest is still to come.
            for at in range(min(new.chars, KEPT_CHARS)):
                old.superseded |= old.payload[at] != new.payload[at]
    ring[1] += 1


@exact
def extend(buf: Bytes, line: Record, pending: Rows, ring: NDArray[np.int64]) -> int:
    """Add a later fragment to its message. Gives the entry's place, or -1 if there is none."""
    best, best_score = -1, -1
    for index in range(ring[1] - 1, ring[0] - 1, -1):
        entry: Record = pending[index % MAX_PENDING]
        if entry.parts + 1 != line.part or not _same_origin(line, entry):
            continue
        if line.time_ms != NO_TIME and entry.time_ms != NO_TIME:
            if abs(line.time_ms - entry.time_ms) > EXPIRY_MS:
                continue
        elif line.arrival_ms - entry.arrival_ms > EXPIRY_MS:
            continue
        score = (
            int(entry.sender == line.sender)
            + int(entry.station == line.station)
            + int(entry.group == line.group)
        )
        if score > best_score:
            best, best_score = index % MAX_PENDING, score
    if best >= 0:
        _append(buf, line, pending[best])
    return best


@exact
def is_stale(line: Record, entry: Record) -> bool:
    """Whether the rest of a message can no longer be expected."""
    age = line.count - entry.count
    if entry.superseded or age > _MAX_LINES:
        return True
    began_ms = entry.time_ms if entry.arrival_ms == NO_TIME else entry.arrival_ms
    return age > _MIN_LINES and began_ms != NO_TIME and abs(line.clock_ms - began_ms) > EXPIRY_MS
