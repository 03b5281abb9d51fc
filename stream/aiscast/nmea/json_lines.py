"""Messages that aisstream.io, gpsd or AIS-catcher decoded to JSON, or that `decode` printed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from aiscast.nmea.batches import fill_numbers
from aiscast.nmea.clock import read_cells
from aiscast.nmea.statics import clean_text
from aiscast.rows import NO_TIME, Decoded, Rows

Json = dict[str, Any]
NOT_AIS = "other_sentence"

# Each field's keys, in order of preference.
_NUMBERS = {
    "mmsi": ("mmsi", "UserID", "MMSI"),
    "type": ("type", "MessageID", "msg_type"),
    "lon": ("lon", "Longitude", "longitude"),
    "lat": ("lat", "Latitude", "latitude"),
    "sog_kn": ("speed", "Sog", "sog"),
    "cog_deg": ("course", "Cog", "cog"),
    "heading_deg": ("heading", "TrueHeading"),
    "status": ("status", "NavigationalStatus"),
    "ship_type": ("shiptype", "ship_type", "Type", "ShipType"),
    "length_m": ("length",),
}
_TIMES = ("rxuxtime", "toa", "rxtime", "time_utc", "tagblock_timestamp", "time", "timestamp")


class Message(NamedTuple):
    numbers: list[float]
    name: bytes
    destination: bytes
    time: bytes
    sentences: bytes  # where the line only wraps them


def _number(message: Json, keys: tuple[str, ...]) -> float:
    for key in keys:
        if (value := message.get(key)) is not None:
            try:
                return float(value)
            except (ValueError, TypeError):
                pass
    return np.nan


def _flatten_aisstream(line: Json) -> Json:
    meta = line["MetaData"]
    body = next(iter(line["Message"].values()))
    if "ReportA" in body:
        body = body | body["ReportB" if body["PartNumber"] in (True, "true") else "ReportA"]
    size = body.get("Dimension") or {}
    return body | {
        "time_utc": meta.get("time_utc"),
        "name": body.get("Name") or meta.get("ShipName"),
        "destination": body.get("Destination"),
        "to_bow": size.get("A"),
        "to_stern": size.get("B"),
    }


def _time(message: Json) -> bytes:
    for key in _TIMES:
        value = message.get(key)
        # In a base station's report, `timestamp` is what it said and not when it was heard.
        if value and not (key == "timestamp" and message.get("type") in (4, 11)):
            return f"{value}{'Z' * (key == 'rxtime')}".encode()
    return b""


def _parse(text: bytes) -> Message | str:
    """The line's message, or the reason that it has none."""
    try:
        message = orjson.loads(text.removeprefix(b"\xef\xbb\xbf"))
        if "MetaData" in message:
            message = _flatten_aisstream(message)
        sentences = "".join(f"{s.strip()}\n" for s in message.get("nmea", ())).encode()
    except (ValueError, KeyError, TypeError, AttributeError, StopIteration):
        return "malformed"
    values = {field: _number(message, keys) for field, keys in _NUMBERS.items()}
    if np.isnan(values["mmsi"]) and not sentences:
        return "bad_mmsi" if message.keys() & _NUMBERS["mmsi"] else NOT_AIS
    if np.isnan(values["length_m"]):
        values["length_m"] = _number(message, ("to_bow",)) + _number(message, ("to_stern",))
    if message.get("scaled") is False:
        per_degree, per_unit = (600, 1) if values["type"] == 27 else (600_000, 10)
        for field in ("lon", "lat", "sog_kn", "cog_deg"):
            values[field] /= per_degree if field in ("lon", "lat") else per_unit
    elif message.get("speed") == "fast":
        values["sog_kn"] = 102.2
    name = clean_text(message.get("shipname") or message.get("name"))
    destination = clean_text(message.get("destination"))
    return Message(list(values.values()), name, destination, _time(message), sentences)


def fill_json(
    rows: Rows, lines: list[bytes], date_order: int, decode: Callable[[bytes], Decoded]
) -> tuple[NDArray[np.bool_], dict[int, str]]:
    """Fill a blank row from each line; `decode` reads the sentences that a line wraps.

    Gives which times lack a zone, and the reason for each row that stays empty.
    """
    empty = Message([np.nan] * len(_NUMBERS), b"", b"", b"", b"")
    parsed = [_parse(line) for line in lines]
    reasons = {i: reason for i, reason in enumerate(parsed) if isinstance(reason, str)}
    messages = [empty if isinstance(message, str) else message for message in parsed]
    numbers, rows["name"], rows["destination"], times, sentences = zip(*messages, strict=True)
    fill_numbers(rows, dict(zip(_NUMBERS, np.array(numbers).T, strict=True)))
    wrapped = [i for i, text in enumerate(sentences) if text]
    for i in wrapped:
        if len(found := decode(sentences[i]).rows) == 1:
            found["source"], found["inputs"] = rows["source"][i], 1
            rows[i] = found[0]
        else:
            reasons[i] = "malformed"
    rows["time_ms"], local = read_cells(
        b"".join(times), np.array([len(time) for time in times]), date_order
    )
    for i in np.flatnonzero(rows["time_ms"] == NO_TIME).tolist():
        if len(times[i]) > 2:  # a shorter one is the second of the minute
            reasons.setdefault(i, "bad_time")
    return local, reasons
