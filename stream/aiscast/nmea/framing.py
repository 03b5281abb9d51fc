"""One line taken apart: what precedes the sentence, the sentence, and what follows it."""

import numpy as np

from aiscast.nmea import verdicts as v
from aiscast.nmea.clock import civil_ms, read_time
from aiscast.nmea.text import (
    BACKSLASH,
    BANG,
    BRACE,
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
    digest,
    find,
    helper,
    is_digit,
    is_letter,
    number,
    packed,
    peek,
    word,
)
from aiscast.rows import NO_TIME

MAX_LINE_BYTES = 16_384

_FIELDS = (
    *("start", "end", "time_ms", "local"),  # `local`: the time has no zone
    *("source_start", "source_end", "source", "sender", "arrival_ms"),  # of a live line
    *("station", "group", "key"),  # hashes that fragments of one message share; 0 if absent
    *("total", "part", "payload_start", "payload_end", "fill_bits"),
    # These outlast the line.
    *("date_order", "count", "sentences", "header", "clock_ms", "next_ms", "next_source"),
)
LINE = np.dtype([(name, "i8") for name in _FIELDS])

_ARMOUR = byte_set(bytes([*range(48, 88), *range(96, 120)]))
_BETWEEN_FIELDS = byte_set(b" \t,;|\"'[]()<>=\\")
_MARKS = byte_set(b"!$\\")
_HEX = np.array(
    [int(c, 16) if c in "0123456789abcdefABCDEF" else -256 for c in map(chr, range(256))]
)
_VDM, _VDO, _PGH = packed(b"vdm"), packed(b"vdo"), packed(b"pgh")
_B, _C, _G, _R, _S = b"bcgrs"


@helper
def _check(buf: Bytes, i: int, star: int, end: int) -> int:
    """Whether the two digits after `star` are the checksum of the bytes from `i` to it."""
    stated = _HEX[peek(buf, star + 1, end)] * 16 + _HEX[peek(buf, star + 2, end)]
    if stated < 0:
        return v.NO_CHECKSUM
    for at in range(i, star):
        stated ^= buf[np.uint64(at)]
    return v.BAD_CHECKSUM if stated else v.GOOD


@helper
def _tag_block(buf: Bytes, i: int, end: int, line: Record) -> int:
    star = find(buf, i, end, STAR)
    if star < end and _check(buf, i, star, end) != v.GOOD:
        # The Norwegian Coastal Administration puts a group in front and keeps the old checksum.
        rest = find(buf, i, star, COMMA) + 1
        if peek(buf, i, end) != _G or _check(buf, rest, star, end) != v.GOOD:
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
        i = stop + 1
    return v.GOOD


@helper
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


@helper
def _gatehouse(buf: Bytes, i: int, end: int, line: Record) -> int:
    """$PGHP,1,year,month,day,hour,minute,second,ms,... gives the next sentence its time."""
    verdict = _check(buf, i + 1, find(buf, i, end, STAR), end)
    kind, i = number(buf, i + 6, end)
    if kind != 1:
        return v.OTHER_SENTENCE
    year, i = number(buf, i + 1, end)
    month, i = number(buf, i + 1, end)
    day, i = number(buf, i + 1, end)
    hour, i = number(buf, i + 1, end)
    minute, i = number(buf, i + 1, end)
    second, i = number(buf, i + 1, end)
    ms, i = number(buf, i + 1, end)
    time_ms = civil_ms(year, month, day, hour, minute, second)
    if verdict == v.GOOD and (time_ms == NO_TIME or ms > 999):
        verdict = v.BAD_TIME
    line.next_ms = time_ms + ms if verdict == v.GOOD else NO_TIME
    line.next_source = line.source
    return v.TIME_LINE if verdict == v.GOOD else verdict


@helper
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
        star = find(buf, i, end, STAR)
    verdict = _check(buf, i + 1, star, end)
    if verdict != v.GOOD or not whole:
        return (v.MALFORMED if verdict == v.GOOD else verdict), min(star + 3, end)
    if not 1 <= line.part <= line.total <= 9:
        return v.BAD_FRAGMENT, star + 3
    if line.total > 1:
        line.key = digest(buf, i, i + 8) ^ digest(buf, sequence, line.payload_start) << 4
    return v.GOOD, star + 3


@helper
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


@helper
def frame(buf: Bytes, line: Record) -> int:
    """Fill in `line` from the text between its `start` and `end`, and give a verdict."""
    i, end = line.start, line.end
    line.time_ms, line.local, line.station, line.group = NO_TIME, 0, 0, 0
    if end - i > MAX_LINE_BYTES:
        return v.LINE_TOO_LONG
    if peek(buf, i, end) == 0xEF and peek(buf, i + 1, end) == 0xBB:  # a byte-order mark
        i += 3
    while peek(buf, i, end) == SPACE or peek(buf, i, end) == TAB:
        i += 1
    first = peek(buf, i, end)
    if i >= end:
        return v.BLANK
    if first == HASH or (first == SLASH and peek(buf, i + 1, end) == SLASH):
        return v.COMMENT
    if first == BRACE:
        return v.JSON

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
    if i >= end:
        if prefix_end == start and i == end and verdict == v.GOOD:  # tag blocks alone
            return v.OTHER_SENTENCE
        return _stray_text(buf, start, end, line)

    name, stop = word(buf, i + 3, end)
    if (name != _VDM and name != _VDO) or stop != i + 6 or peek(buf, stop, end) != COMMA:
        name, stop = word(buf, i + 1, end)
        if name == _PGH and stop == i + 5:
            return _gatehouse(buf, i, end, line)
        named = stop >= i + 4 and (peek(buf, stop, end) == COMMA or peek(buf, i, end) == DOLLAR)
        sound = stop > i + 1 and _check(buf, i + 1, find(buf, i, end, STAR), end) == v.GOOD
        return v.OTHER_SENTENCE if named or sound else v.NOISE

    line.sentences += 1
    own, stop = _sentence(buf, i, end, line)
    if prefix_end > start:
        verdict = min(verdict, _loose_fields(buf, start, prefix_end, line, False))
    if line.next_ms != NO_TIME and line.next_source == line.source:
        if line.time_ms == NO_TIME:
            line.time_ms, line.local = line.next_ms, 1
        line.next_ms = NO_TIME
    if stop < end:
        verdict = min(verdict, _loose_fields(buf, stop, end, line, True))
    return own if own != v.GOOD else verdict
