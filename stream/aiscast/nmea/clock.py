"""The one reader of times, for log lines, table cells and JSON values alike."""

import numpy as np
from numpy.typing import NDArray

from aiscast.nmea.text import (
    COLON,
    COMMA,
    DASH,
    DOT,
    PLUS,
    SPACE,
    ZERO,
    Bytes,
    byte_set,
    is_digit,
    is_letter,
    number,
    packed,
    peek,
    word,
)
from aiscast.rows import NO_TIME
from aiscast_models.durations import HOUR_MS, MINUTE_MS
from aiscast_models.kernels import exact, inlined

# How to read a date such as 01/02/2024.
UNKNOWN_ORDER, DAY_FIRST, MONTH_FIRST = range(3)

# AIS is younger than this range, so a time outside it is a clock that was never set.
FIRST_YEAR, LAST_YEAR = 2000, 2099
EARLIEST_MS, LATEST_MS = 946_684_800_000, 4_102_444_800_000

_MONTHS = np.array([packed(m) for m in b"jan feb mar apr may jun jul aug sep oct nov dec".split()])
_MONTH_DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_BEFORE = np.cumsum(_MONTH_DAYS) - _MONTH_DAYS
_AM, _PM, _Z, _UTC, _GMT = (packed(text) for text in (b"am", b"pm", b"z", b"utc", b"gmt"))
_IN_DATE = byte_set(b"-/., ")
_BEFORE_HOUR = byte_set(b"Tt _,;-:\t")
_ISO_CHARS = 19
_NAMED = -1  # in place of a count of digits


@exact
def civil_ms(year: int, month: int, day: int, hour: int, minute: int, second: int) -> int:
    """Unix time of a UTC date, or NO_TIME if there is no such date."""
    if not (FIRST_YEAR <= year <= LAST_YEAR and 1 <= month <= 12):
        return NO_TIME
    leap = year % 4 == 0
    if not 1 <= day <= _MONTH_DAYS[month - 1] + (leap and month == 2):
        return NO_TIME
    if hour > 23 or minute > 59 or second > 60:
        return NO_TIME
    days = (year - 1970) * 365 + (year - 1969) // 4 + _DAYS_BEFORE[month - 1] + day - 1
    days += leap and month > 2
    return (((days * 24 + hour) * 60 + minute) * 60 + second) * 1000


@exact
def _fraction_ms(buf: Bytes, i: int, end: int) -> tuple[int, int]:
    mark = peek(buf, i, end)
    if mark != DOT and mark != COMMA:
        return 0, i
    _, stop = number(buf, i + 1, end)
    digits = stop - i - 1
    # A comma more often parts two fields than marks a fraction.
    if digits == 0 or (mark == COMMA and digits != 3 and not (stop == end and digits < 10)):
        return 0, i
    value, _ = number(buf, i + 1, min(stop, i + 4))
    return value * (100 if digits == 1 else 10 if digits == 2 else 1), stop


@exact
def _date_part(buf: Bytes, i: int, end: int) -> tuple[int, int, int]:
    """A number or a month's name, after any separators: its value, its digits and its end."""
    while _IN_DATE[peek(buf, i, end)]:
        i += 1
    value, stop = number(buf, i, end)
    if stop > i:
        return value, stop - i, stop
    name, stop = word(buf, i, end)
    for month in range(12):
        if name == _MONTHS[month]:
            return month + 1, _NAMED, stop
    return 0, 0, stop


@exact
def _date(buf: Bytes, i: int, end: int, order: int) -> tuple[int, int, int, int]:
    """Year (0 if unreadable), month, day, and where the date ends."""
    a, a_digits, i = _date_part(buf, i, end)
    if a_digits == 0:  # a weekday
        a, a_digits, i = _date_part(buf, i, end)
    mark = peek(buf, i, end)
    b, b_digits, i = _date_part(buf, i, end)
    c, c_digits, i = _date_part(buf, i, end)
    if a_digits == 4:
        return a, b, c, i
    named = a_digits == _NAMED or b_digits == _NAMED
    # 23-01-11 could start or end with its year, and Jan 11 23:00:00 has none.
    if c_digits == 2 and (named or mark != DASH) and peek(buf, i, end) != COLON:
        c += 2000
    if not named and order == UNKNOWN_ORDER:
        if mark != DOT and a <= 12 and b <= 12 and a != b:
            c = 0
        order = MONTH_FIRST if b > 12 else DAY_FIRST
    if a_digits == _NAMED or (not named and order == MONTH_FIRST):
        return c, a, b, i
    return c, b, a, i


@exact
def _suffix(buf: Bytes, i: int, end: int, hour: int) -> tuple[int, bool, int]:
    """AM or PM and a zone: the milliseconds to add, whether the zone is missing, and the end."""
    shift_ms, local, offset_seen = 0, True, False
    while True:
        at = i + (peek(buf, i, end) == SPACE)
        mark = peek(buf, at, end)
        if is_letter(mark):
            name, stop = word(buf, at, end)
            if name in (_AM, _PM):
                shift_ms += (hour % 12 + 12 * (name == _PM) - hour) * 60 * MINUTE_MS
            elif name in (_Z, _UTC, _GMT):
                local = False
            else:
                break
        elif mark in (PLUS, DASH) and not offset_seen:
            value, stop = number(buf, at + 1, end)
            if stop - at == 5:
                hours, minutes = value // 100, value % 100
            elif peek(buf, stop, end) == COLON:
                hours = value
                minutes, stop = number(buf, stop + 1, end)
            elif at == i and stop > at + 1:  # after a space, -12 is a signal strength
                hours, minutes = value, 0
            else:
                break
            if hours > 14 or minutes > 59:
                break
            shift_ms += (hours * 60 + minutes) * (MINUTE_MS if mark == DASH else -MINUTE_MS)
            local, offset_seen = False, True
        else:
            break
        i = stop
    return shift_ms, local, i


@exact
def _two_digits(buf: Bytes, i: int) -> int:
    """Their value, or one too large for any part of a time."""
    tens, ones = peek(buf, i, i + 2) - ZERO, peek(buf, i + 1, i + 2) - ZERO
    return tens * 10 + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else 10_000


@inlined
def _iso_ms(buf: Bytes, i: int, end: int) -> int:
    """2023-11-14 22:15:00 is so common that it pays to look for its parts at fixed places."""
    if end - i < _ISO_CHARS or is_digit(peek(buf, i + _ISO_CHARS, end)):
        return NO_TIME
    marks = peek(buf, i + 4, end) == DASH and peek(buf, i + 7, end) == DASH
    marks &= peek(buf, i + 13, end) == COLON and peek(buf, i + 16, end) == COLON
    if not marks or not _BEFORE_HOUR[peek(buf, i + 10, end)]:
        return NO_TIME
    year = _two_digits(buf, i) * 100 + _two_digits(buf, i + 2)
    month, day = _two_digits(buf, i + 5), _two_digits(buf, i + 8)
    hour, minute = _two_digits(buf, i + 11), _two_digits(buf, i + 14)
    return civil_ms(year, month, day, hour, minute, _two_digits(buf, i + 17))


@exact
def _spelled_ms(buf: Bytes, i: int, end: int, order: int) -> tuple[int, int]:
    """A date and a time of day in any spelling, and where the seconds end."""
    _, stop = number(buf, i, end)
    if stop - i == 8 or stop - i == 14:
        value, i = number(buf, i, i + 8)
        year, month, day = value // 10_000, value // 100 % 100, value % 100
    else:
        year, month, day, i = _date(buf, i, end, order)
    while _BEFORE_HOUR[peek(buf, i, end)]:
        i += 1
    hour, stop = number(buf, i, end)
    mark, second = peek(buf, stop, end), 0
    if stop - i == 6:
        hour, minute, second = hour // 10_000, hour // 100 % 100, hour % 100
    elif stop > i and mark in (COLON, DOT) and is_digit(peek(buf, stop + 1, end)):
        minute, stop = number(buf, stop + 1, end)
        if peek(buf, stop, end) == mark:
            second, stop = number(buf, stop + 1, end)
    else:
        return NO_TIME, stop
    return civil_ms(year, month, day, hour, minute, second), stop


@exact
def read_time(buf: Bytes, i: int, end: int, order: int) -> tuple[int, bool, int]:
    """The time that starts at `i`: Unix ms or NO_TIME, whether it lacks a zone, and its end."""
    time_ms, stop = _iso_ms(buf, i, end), i + _ISO_CHARS
    if time_ms == NO_TIME:
        value, stop = number(buf, i, end)
        digits = stop - i
        if digits == 10 or digits == 13 or digits == 16 or digits == 19:
            fraction_ms, stop = _fraction_ms(buf, stop, end)
            time_ms = value * 1000 + fraction_ms if digits == 10 else value
            time_ms = value // 1000 if digits > 13 else time_ms
            return (time_ms if EARLIEST_MS <= time_ms < LATEST_MS else NO_TIME), False, stop
        time_ms, stop = _spelled_ms(buf, i, end, order)
    if time_ms == NO_TIME:
        return NO_TIME, False, stop
    fraction_ms, stop = _fraction_ms(buf, stop, end)
    mark = peek(buf, stop, end)
    if mark == 0 or mark == COMMA:  # nothing more can follow
        return time_ms + fraction_ms, True, stop
    shift_ms, local, stop = _suffix(buf, stop, end, time_ms // HOUR_MS % 24)
    return time_ms + fraction_ms + shift_ms, local, stop


@exact
def _read_cells(
    buf: Bytes, ends: NDArray[np.int64], order: int, time_ms: NDArray[np.int64], local: Bytes
) -> None:
    for cell in range(len(time_ms)):
        value, lacks_zone, stop = read_time(buf, ends[cell], ends[cell + 1], order)
        whole = stop == ends[cell + 1] and value != NO_TIME
        time_ms[cell] = value if whole else NO_TIME
        local[cell] = whole and lacks_zone


def read_cells(
    text: bytes, lengths: NDArray[np.integer], order: int = UNKNOWN_ORDER
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Times of cells laid end to end, and which lack a zone. A cell must be a time and no more."""
    ends = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    time_ms, local = np.empty(len(lengths), np.int64), np.empty(len(lengths), np.bool_)
    _read_cells(np.frombuffer(text, np.uint8), ends, order, time_ms, local.view(np.uint8))
    return time_ms, local
