"""One line taken apart: what precedes the sentence, the sentence, and what follows it."""

import numpy as np

from aiscast.nmea import verdicts as v
from aiscast.nmea.clock import read_time
from aiscast.nmea.text import (
    BACKSLASH,
    BANG,
    BRACE,
    BRACKET,
    COLON,
    COMMA,
    DASH,
    DOLLAR,
    HASH,
    SLASH,
    SPACE,
    STAR,
    TAB,
    ZERO,
    Bytes,
    Record,
    byte_set,
    checksum,
    digest,
    find,
    is_digit,
    is_letter,
    number,
    packed,
    peek,
    word,
)
from aiscast.nmea.time_lines import gatehouse, note_gps
from aiscast.rows import NO_TIME
from aiscast_models.kernels import exact, inlined

MAX_LINE_BYTES = 16_384
MAX_DOCUMENT_BYTES = 128 << 20  # of JSON

# `rtl_ais -I` ends a line with a count of samples. One slot of AIS lasts 1,280 of them.
COUNTER_STEP = 1200
_COUNTERS = 64

_FIELDS = (
    *("start", "end", "time_ms", "local"),  # `local`: the time has no zone
    *("source_start", "source_end", "source", "sender", "arrival_ms"),  # of a live line
    *("station", "group", "key"),  # hashes that fragments of one message share; 0 if absent
    *("total", "part", "payload_start", "payload_end", "fill_bits"),
    # These outlast the line.
    *("date_order", "count", "sentences", "header", "clock_ms", "next_ms", "next_source"),
    *("gps_ms", "gps_until", "timed"),  # `timed`: some sentence has had a time of its own
    "counts_samples",  # a number that follows the checksum is no time
)
LINE = np.dtype([*((name, "i8") for name in _FIELDS), ("counter_leads", "i8", _COUNTERS)])

_ARMOUR = byte_set(bytes([*range(48, 88), *range(96, 120)]))
_BETWEEN_FIELDS = byte_set(b" \t,;|\"'[]()<>=\\")
_MARKS = byte_set(b"!$\\")
_AFTER_BRACKET = byte_set(b"{[]")
_VDM, _VDO, _PGH, _UDP = (packed(name) for name in (b"vdm", b"vdo", b"pgh", b"udp"))
_B, _C, _G, _R, _S = b"bcgrs"
_DATAGRAM_HEAD = len(b"UdPbC\0")  # IEC 61162-450
_ONE_SENTENCE = 60  # so few bytes hold no second one


@exact
def _is_ais(buf: Bytes, i: int, end: int) -> bool:
    name, stop = word(buf, i + 3, end)
    return name in (_VDM, _VDO) and stop == i + 6 and peek(buf, stop, end) == COMMA


@exact
def _is_datagram_head(buf: Bytes, i: int, end: int) -> bool:
    name, stop = word(buf, i, end)
    return name == _UDP and stop == i + _DATAGRAM_HEAD - 1 and stop < end and buf[stop] == 0


@exact
def _next_sentence(buf: Bytes, i: int, end: int) -> int:
    """Where another AIS sentence starts after the one at `i`, tag blocks and all; or `end`."""
    at = find(buf, i + 1, end, BANG)
    while at < end and not _is_ais(buf, at, end):
        at = find(buf, at + 1, end, BANG)
    if at >= end:
        return end
    while peek(buf, at - 1, end) == BACKSLASH:
        opening = at - 2
        while opening > i and peek(buf, opening, end) != BACKSLASH:
            opening -= 1
        if opening <= i:
            break
        at = opening
    headed = at - _DATAGRAM_HEAD > i and _is_datagram_head(buf, at - _DATAGRAM_HEAD, end)
    return at - _DATAGRAM_HEAD * headed


@exact
def _tag_block(buf: Bytes, i: int, end: int, line: Record) -> int:
    star = find(buf, i, end, STAR)
    if star < end and checksum(buf, i, star, end) != v.GOOD:
        # Some loggers always write 00. The Norwegian Coastal Administration puts a group in
        # front and keeps the old checksum.
        unset = peek(buf, star + 1, end) == ZERO and peek(buf, star + 2, end) == ZERO
        rest = find(buf, i, star, COMMA) + 1
        if not unset and (peek(buf, i, end) != _G or checksum(buf, rest, star, end) != v.GOOD):
            return v.BAD_CHECKSUM
    while i < star:
        stop = find(buf, i, star, COMMA)
        code = peek(buf, i, stop) if peek(buf, i + 1, stop) == COLON else 0
        if code == _C:
            line.time_ms, line.local, _ = read_time(buf, i + 2, stop, line.date_order)
            if line.time_ms == NO_TIME and line.arrival_ms == NO_TIME:
                return v.BAD_TIME
        elif code == _S:
            line.station = digest(buf, i + 2, stop)
        elif code == _G:  # part-total-id
            line.group = digest(buf, find(buf, i, stop, DASH), stop)
        elif is_digit(peek(buf, i, stop)) and peek(buf, i + 1, stop) | 32 == _G:  # partGtotal:id
            line.group = digest(buf, i + 2, stop)
        i = stop + 1
    return v.GOOD


@exact
def _loose_fields(buf: Bytes, i: int, end: int, line: Record, trailing: bool) -> int:
    """Take a time and a station from the text on one side of the sentence."""
    digits = 0
    while i < end:
        first = peek(buf, i, end)
        if _BETWEEN_FIELDS[first]:
            i += 1
            continue
        if line.time_ms == NO_TIME:
            line.time_ms, line.local, stop = read_time(buf, i, end, line.date_order)
            if line.time_ms != NO_TIME:
                i = stop
                continue
        start = i
        while i < end and not _BETWEEN_FIELDS[peek(buf, i, end)]:
            byte = peek(buf, i, end)
            if byte < SPACE or byte == BANG:
                return v.NOISE
            digits += is_digit(byte)
            i += 1
        # The US Coast Guard marks a station with r or b; its other fields vary from line to line.
        named = ((first | 32) == _R or (first | 32) == _B) if trailing else is_letter(first)
        if named and line.station == 0:
            line.station = digest(buf, start, i)
    unread = digits >= 8 and not trailing and line.time_ms == NO_TIME
    return v.BAD_TIME if unread and line.arrival_ms == NO_TIME else v.GOOD


@exact
def _is_sample_count(buf: Bytes, i: int, end: int, line: Record) -> bool:
    """Whether all that follows the checksum is a count of samples, which can look like a time."""
    count, stop = number(buf, i + 1, end)
    if stop != end or stop - i > 12:
        return False
    if line.arrival_ms == NO_TIME:
        return line.counts_samples != 0
    # Live, it shows by running away from the clock.
    place, lead = line.source % _COUNTERS, count - line.arrival_ms // 1000
    before, line.counter_leads[place] = line.counter_leads[place], lead
    return before != 0 and lead - before >= COUNTER_STEP and abs(lead) > 86_400


@inlined
def _sentence(buf: Bytes, i: int, end: int, line: Record) -> tuple[int, int]:
    """!AIVDM,total,part,sequence,channel,payload,fill*checksum: a verdict, and its end."""
    line.total, at = number(buf, i + 7, end)
    commas = int(peek(buf, at, end) == COMMA)
    line.part, sequence = number(buf, at + 1, end)
    commas += peek(buf, sequence, end) == COMMA
    channel = find(buf, sequence + 1, end, COMMA)
    at = line.payload_start = find(buf, channel + 1, end, COMMA) + 1
    while _ARMOUR[peek(buf, at, end)]:
        at += 1
    line.payload_end = at
    commas += peek(buf, at, end) == COMMA
    line.fill_bits = peek(buf, at + 1, end) - ZERO
    star = at + 2
    whole = commas == 3 and 0 <= line.fill_bits <= 5 and peek(buf, star, end) == STAR
    if not whole:
        extra = commas == 3 and 0 <= line.fill_bits <= 5 and peek(buf, star, end) == COMMA
        whole, star = extra, find(buf, i, end, STAR)  # some plotters add fields of their own
    verdict = checksum(buf, i + 1, star, end)
    if verdict != v.GOOD or not whole:
        return (v.MALFORMED if verdict == v.GOOD else verdict), min(star + 3, end)
    if not 1 <= line.part <= line.total <= 9:
        return v.BAD_FRAGMENT, star + 3
    if line.total > 1:
        line.key = digest(buf, i, i + 8) ^ digest(buf, sequence, line.payload_start) << 4
    return v.GOOD, star + 3


@exact
def _stray_text(buf: Bytes, i: int, end: int, line: Record) -> int:
    """Text before the first sentence is a header, as is the same text in logs laid end to end."""
    for at in range(i, end):
        if peek(buf, at, end) < SPACE and peek(buf, at, end) != TAB:
            return v.NOISE
    if find(buf, i, end, STAR) < end:
        return v.NOISE
    if line.sentences == 0:
        line.header = digest(buf, i, end)
    return v.HEADER if line.header == digest(buf, i, end) else v.NOISE


@exact
def _is_json(buf: Bytes, i: int, end: int) -> bool:
    if peek(buf, i, end) != BRACKET:
        return peek(buf, i, end) == BRACE
    i += 1
    while peek(buf, i, end) == SPACE or peek(buf, i, end) == TAB:
        i += 1
    return _AFTER_BRACKET[peek(buf, i, end)]


@exact
def _other_sentence(buf: Bytes, i: int, end: int, line: Record) -> int:
    name, stop = word(buf, i + 1, end)
    if name == _PGH and stop == i + 5:
        return gatehouse(buf, i, end, line)
    note_gps(buf, i, end, line)
    named = stop >= i + 4 and (peek(buf, stop, end) == COMMA or peek(buf, i, end) == DOLLAR)
    sound = stop > i + 1 and checksum(buf, i + 1, find(buf, i, end, STAR), end) == v.GOOD
    return v.OTHER_SENTENCE if named or sound else v.NOISE


@exact
def frame(buf: Bytes, line: Record) -> int:
    """Fill in `line` from the text between its `start` and `end`, and give a verdict.

    If another sentence follows on the same line, `end` is moved to where that one starts.
    """
    i = line.start
    end = min(line.end, i + MAX_LINE_BYTES)
    line.time_ms, line.local, line.station, line.group = NO_TIME, 0, 0, 0
    if peek(buf, i, end) == 0xEF and peek(buf, i + 1, end) == 0xBB:  # a byte-order mark
        i += 3
    while peek(buf, i, end) == SPACE or peek(buf, i, end) == TAB:
        i += 1
    if _is_json(buf, i, end):
        line.start = i
        return v.JSON if line.end - i <= MAX_DOCUMENT_BYTES else v.LINE_TOO_LONG
    first = peek(buf, i, end)
    if i >= end or first == HASH or (first == SLASH and peek(buf, i + 1, end) == SLASH):
        return v.LINE_TOO_LONG if end < line.end else v.BLANK if i >= end else v.COMMENT
    if _is_datagram_head(buf, i, end):
        i += _DATAGRAM_HEAD

    start, verdict, prefix_end = i, v.GOOD, end
    while True:
        while i < end and not _MARKS[peek(buf, i, end)]:
            i += 1
        prefix_end = min(prefix_end, i)
        if peek(buf, i, end) != BACKSLASH:
            break
        stop = find(buf, i + 1, end, BACKSLASH)
        verdict = min(verdict, _tag_block(buf, i + 1, stop, line))
        i = stop + 1
    stop = _next_sentence(buf, i, end) if end - i > _ONE_SENTENCE else end
    if stop < end:
        line.end, end = stop, stop
    if end < line.end:
        return v.LINE_TOO_LONG
    if i >= end:
        if prefix_end == start and i == end and verdict == v.GOOD:  # tag blocks alone
            return v.OTHER_SENTENCE
        return _stray_text(buf, start, end, line)
    if not _is_ais(buf, i, end):
        return _other_sentence(buf, i, end, line)

    line.sentences += 1
    own, stop = _sentence(buf, i, end, line)
    if prefix_end > start:
        verdict = min(verdict, _loose_fields(buf, start, prefix_end, line, False))
    if line.next_ms != NO_TIME and line.next_source == line.source:
        if line.time_ms == NO_TIME:
            line.time_ms, line.local = line.next_ms, 1
        line.next_ms = NO_TIME
    if stop < end and not _is_sample_count(buf, stop, end, line):
        verdict = min(verdict, _loose_fields(buf, stop, end, line, True))
    if line.time_ms != NO_TIME:
        line.timed = 1
    elif not line.timed and line.arrival_ms == NO_TIME and line.sentences <= line.gps_until:
        line.time_ms = line.gps_ms
    return own if own != v.GOOD else verdict
