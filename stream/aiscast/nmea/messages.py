"""The fields of a payload, as ITU-R M.1371 lays them out."""

import numpy as np

from aiscast.kinds import POSITION, SIGNAL, STATIC
from aiscast.nmea import verdicts as v
from aiscast.nmea.clock import civil_ms
from aiscast.nmea.text import Bytes, Record
from aiscast_models.kernels import exact, inlined

POSITION_TYPES = (1, 2, 3, 18, 19, 27)
STATIC_TYPES = (5, 24)

# The least bits of types 1 to 28. A type 5 may end where its destination starts, and the name
# in a type 24 may lack its last character.
_BITS = (168, 168, 168, 168, 307, 88, 72, 56, 168, 72, 168, 72, 72, 40)
_BITS_FROM_15 = (88, 96, 80, 168, 312, 72, 272, 168, 160, 159, 43, 60, 101, 168)
# Some transmitters count up to five trailing bits, which hold no field of ours, as fill.
_MIN_BITS = np.array([0, *_BITS, *_BITS_FROM_15]).clip(43) - 5
_SIXBIT = np.array([(byte - 48 - 8 * (byte > 88)) & 63 for byte in range(256)], np.uint8)


@inlined
def _bits(buf: Bytes, at: int, start: int, count: int) -> int:
    """`count` bits from bit `start` of the payload at `at`."""
    last, value = (start + count - 1) // 6, 0
    for char in range(start // 6, last + 1):
        value = value << 6 | _SIXBIT[buf[np.uint64(at + char)]]
    return value >> (6 * last + 6 - start - count) & (1 << count) - 1


@exact
def _degrees(raw: int, count: int, per_degree: int, missing: int) -> float:
    raw -= raw >> (count - 1) << count
    return np.nan if raw == missing * per_degree else raw / per_degree


@inlined
def _motion(buf: Bytes, at: int, start: int, row: Record) -> None:
    """Classes A and B share this run of fields."""
    speed, course = _bits(buf, at, start, 10), _bits(buf, at, start + 66, 12)
    heading = _bits(buf, at, start + 78, 9)
    row.lon = _degrees(_bits(buf, at, start + 11, 28), 28, 600_000, 181)
    row.lat = _degrees(_bits(buf, at, start + 39, 27), 27, 600_000, 91)
    row.sog_kn = speed / 10 if speed < 1023 else np.nan
    row.cog_deg = course / 10 if course < 3600 else np.nan
    row.heading_deg = heading if heading < 360 else np.nan


@exact
def _long_range(buf: Bytes, at: int, row: Record) -> None:
    speed, course = _bits(buf, at, 79, 6), _bits(buf, at, 85, 9)
    row.status = _bits(buf, at, 40, 4)
    row.lon = _degrees(_bits(buf, at, 44, 18), 18, 600, 181)
    row.lat = _degrees(_bits(buf, at, 62, 17), 17, 600, 91)
    row.sog_kn = speed if speed < 63 else np.nan
    row.cog_deg = course if course < 360 else np.nan


@exact
def base_station_ms(buf: Bytes, at: int) -> int:
    """The UTC that a type 4 message states, or NO_TIME."""
    day, second = _bits(buf, at, 38, 23), _bits(buf, at, 61, 17)
    return civil_ms(day >> 9, day >> 5 & 15, day & 31, second >> 12, second >> 6 & 63, second & 63)


@inlined
def read_message(buf: Bytes, at: int, bit_count: int, row: Record) -> int:
    """Fill a blank row from the payload at `at`, but for names and sizes, and give a verdict."""
    if bit_count < 38:
        return v.SHORT_PAYLOAD
    kind = _bits(buf, at, 0, 6)
    if not 0 < kind < len(_MIN_BITS):
        return v.UNKNOWN_TYPE
    if bit_count < _MIN_BITS[kind]:
        return v.SHORT_PAYLOAD
    row.type, row.mmsi, row.kind = kind, _bits(buf, at, 8, 30), POSITION
    ship_type = 0
    if kind <= 3:
        row.status = _bits(buf, at, 38, 4)
        _motion(buf, at, 50, row)
    elif kind == 18 or kind == 19:
        _motion(buf, at, 46, row)
        ship_type = _bits(buf, at, 263, 8) if kind == 19 else 0
    elif kind == 27:
        _long_range(buf, at, row)
    elif kind == 5:
        row.kind, ship_type = STATIC, _bits(buf, at, 232, 8)
    elif kind == 24:
        part = _bits(buf, at, 38, 2)
        if part > 1:
            return v.UNKNOWN_TYPE
        if part == 1 and bit_count < 162:
            return v.SHORT_PAYLOAD
        row.kind, ship_type = STATIC, _bits(buf, at, 40, 8) * part
    else:
        row.kind = SIGNAL
    # pyais folds reserved ship types into one, so the type is read here.
    if ship_type:
        row.ship_type = ship_type
    return v.GOOD
