"""The compiled pass over a run of lines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast.kinds import HEARTBEAT, STATIC
from aiscast.nmea import fragments
from aiscast.nmea import verdicts as v
from aiscast.nmea.fragments import INPUT_CHARS, KEPT_CHARS, MAX_PENDING
from aiscast.nmea.framing import frame
from aiscast.nmea.messages import base_station_ms, read_message
from aiscast.nmea.text import (
    CR,
    HASH,
    LF,
    SPACE,
    Bytes,
    Record,
    copy_text,
    digest,
    find,
    number,
    peek,
)
from aiscast.rows import NO_TIME, REPORT, Rows
from aiscast_models.kernels import exact, inlined

FAULT = np.dtype(
    [
        *((name, "i8") for name in ("verdict", "time_ms", "local", "inputs")),
        ("row", "i8"),  # how many rows came before it
        ("input", "u1", INPUT_CHARS),
        ("source_name", "u1", 32),
    ]
)
# A row that Python completes: a static report from its payload, or a line of JSON.
UNFINISHED = np.dtype(
    [("row", "i8"), ("start", "i8"), ("end", "i8"), ("payload", "u1", KEPT_CHARS)]
)
# REPORT as compiled code writes it.
ROW = np.dtype(
    [(name, ("u1", 32) if name == "source" else REPORT[name]) for name in REPORT.names or ()],
    align=True,
)

# Places in `Output.counts`, after one for each reason to ignore a line.
ROWS, FAULTS, STATICS, JSONS, OFFSETS, COUNTS = range(len(v.IGNORED), len(v.IGNORED) + 6)


class Output(NamedTuple):
    """Room for what the lines yield."""

    rows: Rows
    local: NDArray[np.bool_]  # per row: its time has no zone
    faults: Rows
    unfinished: Rows  # static reports from the front, JSON from the back
    offsets_ms: NDArray[np.int64]  # zoneless times minus the UTC that base stations state
    counts: NDArray[np.int64]


@exact
def _fault(buf: Bytes, line: Record, verdict: int, inputs: int, out: Output) -> None:
    fault: Record = out.faults[out.counts[FAULTS]]
    out.counts[FAULTS] += 1
    fault.verdict, fault.inputs, fault.local = verdict, inputs, line.local
    fault.row = out.counts[ROWS]
    fault.time_ms = line.arrival_ms if line.time_ms == NO_TIME else line.time_ms
    copy_text(buf, line.start, line.end, fault.input)
    copy_text(buf, line.source_start, line.source_end, fault.source_name)


@exact
def expire(state: Rows, pending: Rows, ring: NDArray[np.int64], room: int, out: Output) -> None:
    """Give up on stale messages, and on the oldest until `room` entries are free."""
    while ring[0] < ring[1]:
        entry: Record = pending[ring[0] % MAX_PENDING]
        if entry.parts:
            crowded = ring[1] - ring[0] > MAX_PENDING - room
            if not crowded and not fragments.is_stale(state[0], entry):
                return
            fault: Record = out.faults[out.counts[FAULTS]]
            out.counts[FAULTS] += 1
            fault.verdict, fault.inputs = v.INCOMPLETE_MESSAGE, entry.parts
            fault.time_ms = entry.arrival_ms if entry.time_ms == NO_TIME else entry.time_ms
            fault.local, fault.row = entry.local, out.counts[ROWS]
            for at in range(INPUT_CHARS):
                fault.input[at] = entry.input[at]
            for at in range(len(fault.source_name)):
                fault.source_name[at] = entry.source_name[at]
        ring[0] += 1


@exact
def _unstamp(buf: Bytes, line: Record) -> int:
    """Read what `sources.recording` puts before a live line: arrival, source and sender."""
    i, end = line.start, line.end
    line.time_ms, line.local, line.source_end = NO_TIME, 0, line.source_start
    if i == end or peek(buf, i, end) == HASH:
        return v.RECORDING_HEADER
    arrival_ms, stop = number(buf, i, end)
    if stop - i != 13:
        return v.MALFORMED
    line.arrival_ms = line.clock_ms = arrival_ms
    if stop == end:
        return v.BEAT
    label_end = find(buf, stop + 1, end, SPACE)
    line.source_start, line.source_end = stop + 1, find(buf, stop + 1, label_end, HASH)
    line.sender = digest(buf, line.source_end, label_end)
    line.source = digest(buf, line.source_start, line.source_end)
    line.start = min(label_end + 1, end)
    return v.GOOD


@inlined
def _message(payload: Bytes, at: int, chars: int, line: Record, out: Output) -> int:
    index = out.counts[ROWS]
    row: Record = out.rows[index]
    verdict = read_message(payload, at, 6 * chars - line.fill_bits, row)
    if verdict != v.GOOD:
        return verdict
    if row.kind == STATIC or row.type == 19:
        static: Record = out.unfinished[out.counts[STATICS]]
        out.counts[STATICS] += 1
        static.row = index
        copy_text(payload, at, at + min(chars, KEPT_CHARS), static.payload)
    elif row.type == 4 and line.local and out.counts[OFFSETS] < len(out.offsets_ms):
        utc_ms = base_station_ms(payload, at)
        if utc_ms != NO_TIME:
            out.offsets_ms[out.counts[OFFSETS]] = line.time_ms - utc_ms
            out.counts[OFFSETS] += 1
    return v.GOOD


@inlined
def _keep(
    buf: Bytes,
    verdict: int,
    blank: Rows,
    line: Record,
    pending: Rows,
    ring: NDArray[np.int64],
    out: Output,
) -> None:
    """Turn what `frame` found into a row, a fault, a count or part of a message."""
    index, inputs = out.counts[ROWS], 1
    out.rows[index] = blank[0]
    row: Record = out.rows[index]
    if verdict == v.GOOD and line.total == 1:
        chars = line.payload_end - line.payload_start
        verdict = _message(buf, line.payload_start, chars, line, out)
    elif verdict == v.GOOD and line.part == 1:
        fragments.begin(buf, line, pending, ring)
        return
    elif verdict == v.GOOD:
        place = fragments.extend(buf, line, pending, ring)
        if place < 0:
            verdict = v.INCOMPLETE_MESSAGE
        elif line.part < line.total:
            return
        else:
            entry: Record = pending[place]
            inputs, entry.parts = entry.parts, 0
            line.time_ms, line.local = entry.time_ms, entry.local
            verdict = _message(entry.payload, 0, entry.chars, line, out)
    elif verdict == v.BEAT:
        row.kind, inputs = HEARTBEAT, 0
    elif verdict == v.JSON:
        out.counts[JSONS] += 1
        json: Record = out.unfinished[len(out.unfinished) - out.counts[JSONS]]
        json.row, json.start, json.end = index, line.start, line.end

    if verdict < v.NOISE:
        out.counts[verdict] += 1
    elif verdict < v.GOOD:
        _fault(buf, line, verdict, inputs, out)
    else:
        row.time_ms, row.inputs, out.local[index] = line.time_ms, inputs, line.local
        if line.arrival_ms != NO_TIME:
            row.arrival_ms = line.arrival_ms
            copy_text(buf, line.source_start, line.source_end, row.source)
        out.counts[ROWS] += 1


@exact
def scan(
    buf: Bytes,
    controls: NDArray[np.int64],
    stamped: bool,
    blank: Rows,
    state: Rows,
    pending: Rows,
    ring: NDArray[np.int64],
    out: Output,
) -> None:
    """Decode the lines of `buf`. `controls` holds the place of every byte up to CR."""
    line: Record = state[0]
    start = 0
    for end in controls:
        if end < start or (buf[end] != LF and buf[end] != CR):
            continue
        line.start, line.end = start, end
        start = end + 1 + (buf[end] == CR and peek(buf, end + 1, len(buf)) == LF)
        verdict = _unstamp(buf, line) if stamped else v.GOOD
        time_ms, local = NO_TIME, 0
        while verdict != v.RECORDING_HEADER:  # once for each sentence on the line
            line.count += 1
            if verdict == v.GOOD:
                verdict = frame(buf, line)
            if line.time_ms == NO_TIME:
                line.time_ms, line.local = time_ms, local
            time_ms, local = line.time_ms, line.local
            if not stamped and time_ms != NO_TIME:
                line.clock_ms = time_ms
            if ring[0] < ring[1]:
                expire(state, pending, ring, np.int64(1), out)  # type: ignore[arg-type]
            _keep(buf, verdict, blank, line, pending, ring, out)
            if line.end == end:
                break
            line.start, line.end, verdict = line.end, end, v.GOOD
