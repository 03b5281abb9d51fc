"""Sentences that carry no AIS, but give their time to those that follow."""

from aiscast.nmea import verdicts as v
from aiscast.nmea.clock import civil_ms
from aiscast.nmea.text import (
    COMMA,
    STAR,
    Bytes,
    Record,
    checksum,
    find,
    number,
    packed,
    peek,
    word,
)
from aiscast.rows import NO_TIME
from aiscast_models.kernels import exact

GPS_SENTENCES = 2000  # after so many with no new fix, the GPS has stopped
_RMC, _ZDA, _VOID = packed(b"rmc"), packed(b"zda"), ord("V")


@exact
def gatehouse(buf: Bytes, i: int, end: int, line: Record) -> int:
    """$PGHP,1,year,month,day,hour,minute,second,ms,... gives the next sentence its time."""
    verdict = checksum(buf, i + 1, find(buf, i, end, STAR), end)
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


@exact
def note_gps(buf: Bytes, i: int, end: int, line: Record) -> None:
    """Keep the UTC of $--RMC,hhmmss,A,,,,,,,ddmmyy or of $--ZDA,hhmmss,dd,mm,yyyy."""
    name, at = word(buf, i + 3, end)
    if name != _RMC and name != _ZDA:
        return
    clock, stop = number(buf, at + 1, end)
    if stop != at + 7 or checksum(buf, i + 1, find(buf, i, end, STAR), end) != v.GOOD:
        return
    at = find(buf, stop, end, COMMA)
    if name == _RMC:
        if peek(buf, at + 1, end) == _VOID:
            return
        for _ in range(7):
            at = find(buf, at + 1, end, COMMA)
        date, at = number(buf, at + 1, end)
        year, month, day = 2000 + date % 100, date // 100 % 100, date // 10_000
    else:
        day, at = number(buf, at + 1, end)
        month, at = number(buf, at + 1, end)
        year, at = number(buf, at + 1, end)
    line.gps_ms = civil_ms(year, month, day, clock // 10_000, clock // 100 % 100, clock % 100)
    line.gps_until = line.sentences + GPS_SENTENCES
