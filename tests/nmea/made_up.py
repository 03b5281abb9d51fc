"""Sentences built bit by bit, without the code under test or pyais."""

from collections import Counter
from functools import reduce
from operator import xor

from aiscast.nmea.decoder import Decoder
from aiscast.rows import Decoded, join

T0 = 1_700_000_100  # 2023-11-14T22:15:00Z, the start of a window
MMSI = 244_000_001


def checked(body, mark="!"):
    return f"{mark}{body}*{reduce(xor, body.encode(), 0):02X}"


def tags(body):
    return checked(body, "\\") + "\\"


def armoured(*fields):
    """The payload and fill bits of (value, width) pairs."""
    bits = "".join(f"{value % 2**width:0{width}b}" for value, width in fields)
    fill = -len(bits) % 6
    codes = [int(bits[i : i + 6].ljust(6, "0"), 2) for i in range(0, len(bits), 6)]
    return "".join(chr(code + 48 + 8 * (code > 39)) for code in codes), fill


def text(value, chars):
    return [(ord(char) % 64, 6) for char in value.ljust(chars, "@")]


def sentence(payload, fill=0, head="AIVDM", channel="A"):
    return checked(f"{head},1,1,,{channel},{payload},{fill}")


def position_payload(
    mmsi=MMSI, lon=4.5, lat=52.0, sog=10.0, cog=90.0, heading=91, kind=1, status=0
):
    start = (kind, 6), (0, 2), (mmsi, 30)
    if kind == 27:
        place = (round(lon * 600), 18), (round(lat * 600), 17)
        return armoured(
            *start, (0, 2), (status, 4), *place, (round(sog), 6), (round(cog), 9), (0, 2)
        )
    place = (round(lon * 600_000), 28), (round(lat * 600_000), 27)
    motion = (round(sog * 10), 10), (0, 1), *place, (round(cog * 10), 12), (heading, 9)
    if kind <= 3:
        return armoured(*start, (status, 4), (0, 8), *motion, (0, 31))
    return armoured(*start, (0, 8), *motion, (0, 35 if kind == 18 else 179))


def position(**fields):
    return sentence(*position_payload(**fields))


def voyage_payload(mmsi=MMSI, name="AURORA", destination="DELFT", ship_type=70, bow=80, stern=20):
    size = (ship_type, 8), (bow, 9), (stern, 9), (0, 44)
    return armoured(
        (5, 6), (0, 2), (mmsi, 30), (0, 74), *text(name, 20), *size, *text(destination, 20), (0, 2)
    )


def voyage(sequence=3, channel="A", **fields):
    """The two sentences of a type 5 message."""
    payload, fill = voyage_payload(**fields)
    parts = (1, payload[:40], 0), (2, payload[40:], fill)
    return [checked(f"AIVDM,2,{n},{sequence},{channel},{chars},{f}") for n, chars, f in parts]


def base_station(year, month, day, hour, minute, second=0):
    clock = (year, 14), (month, 4), (day, 5), (hour, 5), (minute, 6), (second, 6)
    return sentence(*armoured((4, 6), (0, 2), (2_440_001, 30), *clock, (0, 90)))


def as_bytes(lines):
    return "".join(f"{line}\n" for line in lines).encode("latin-1")


def together(batches):
    batches = list(batches)
    return Decoded(
        join([batch.rows for batch in batches]),
        [rejection for batch in batches for rejection in batch.rejections],
        sum((batch.ignored for batch in batches), Counter()),
    )


def counted(decoded):
    rejected = sum(rejection.inputs for rejection in decoded.rejections)
    return int(decoded.rows["inputs"].sum()) + rejected + decoded.ignored.total()


def reasons(decoded):
    return [rejection.reason for rejection in decoded.rejections]


def decode(*lines, **options):
    decoded = Decoder("test", **options).feed(as_bytes(lines), last=True)
    assert options.get("stamped") or counted(decoded) == len(lines)
    return decoded


def only(*lines, **options):
    decoded = decode(*lines, **options)
    assert not decoded.rejections
    (row,) = decoded.rows
    return row
