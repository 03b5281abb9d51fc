"""Files of NMEA or JSON lines, and recordings of live feeds."""

import re
from collections.abc import Iterator
from datetime import UTC
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from aiscast.errors import UserError
from aiscast.nmea.batches import reject
from aiscast.nmea.clock import DAY_FIRST, MONTH_FIRST, UNKNOWN_ORDER
from aiscast.nmea.decoder import Decoder
from aiscast.rows import NO_TIME, Decoded, blank_reports
from aiscast.sources.files import File
from aiscast.sources.merge import Keyed, Stream
from aiscast.sources.settings import Settings
from aiscast.sources.times import ambiguous_dates
from aiscast.sources.watermark import Watermark, in_arrival_order

_YEAR_LAST = re.compile(rb"(?<![\d:.-])\d\d?([-/])\d\d?\1\d{2,4}[ T_,;]+\d\d?[:.]\d\d")
_HEAD_BYTES = 128 << 10
_SAMPLE_BYTES, _SAMPLE_EVERY = 8 << 10, 256 << 10
_MAX_SAMPLE_BYTES = 32 << 20


class Log:
    def __init__(self, file: File, settings: Settings, recorded: bool = False) -> None:
        self.file, self._settings, self._recorded = file, settings, recorded

    def _decoder(self, date_order: int) -> Decoder:
        return Decoder(self.file.label, self._settings.zone, date_order, self._recorded)

    def batches(self) -> Iterator[Decoded]:
        decoder = self._decoder(self._date_order)
        for lines in self.file.chunks():
            yield decoder.feed(lines)
        yield decoder.feed(b"", last=True)

    def _sample(self) -> bytes:
        """The first lines, and stretches from all through the rest."""
        pieces: list[bytes] = []
        step = 1
        with self.file.open() as (stream, _):
            head = stream.read(_HEAD_BYTES)
            for count, block in enumerate(iter(lambda: stream.read(_SAMPLE_EVERY), b"")):
                if count % step == 0:
                    pieces.append(_whole_lines(block[-_SAMPLE_BYTES:]))
                if len(pieces) * _SAMPLE_BYTES > _MAX_SAMPLE_BYTES:
                    pieces, step = pieces[::2], step * 2
        return b"".join([_whole_lines(b"\n" + head) if pieces else head + b"\n", *pieces])

    @cached_property
    def _date_order(self) -> int:
        """Settled for the whole file, if the first lines have dates that start with no year."""
        order, head = self._settings.date_order, self.file.head(_SAMPLE_BYTES)
        if order != UNKNOWN_ORDER or not (example := _YEAR_LAST.search(head)):
            return order
        sample = self._sample()
        day, month = (
            Decoder(zone=UTC, date_order=order).feed(sample).rows["time_ms"]
            for order in (DAY_FIRST, MONTH_FIRST)
        )
        if len(day) == len(month) and (day != month).any():
            raise ambiguous_dates(self.file.name, example[0].decode())
        return DAY_FIRST if len(day) >= len(month) else MONTH_FIRST

    def stream(self) -> Stream | None:
        """The log as it arrived, or None if it is in another order and has to be sorted."""
        if self._recorded:
            first = self.file.head(64).partition(b"\n")[2][:13]
            return Stream(int(first) if first.isdigit() else NO_TIME, self._as_recorded)
        sample = self._decoder(self._date_order).feed(self._sample())
        time_ms = sample.rows["time_ms"]
        if not len(timed := time_ms[time_ms != NO_TIME]):
            if bad := [r.input for r in sample.rejections if r.reason == "bad_time"]:
                raise UserError(f"{self.file.name}: cannot read the time in {bad[0]!r}")
            if len(time_ms):
                raise UserError(
                    f"{self.file.name} has no timestamps, and a replay needs the time of each "
                    "report. `aiscast decode` reads it; `--record DIR` keeps a feed with its times"
                )
            return Stream(NO_TIME, self._as_logged)
        return Stream(int(timed.min()), self._as_logged) if in_arrival_order(timed) else None

    def timed(self) -> Iterator[Decoded]:
        for decoded in self.batches():
            reject(decoded, decoded.rows["time_ms"] == NO_TIME, "no_time")
            yield decoded

    def _as_logged(self) -> Iterator[Keyed]:
        watermark = Watermark()
        for decoded, following in pairwise(chain(self.timed(), [Decoded(blank_reports(0))])):
            marks_ms, ahead = watermark.follow(decoded.rows["time_ms"], following.rows["time_ms"])
            reject(decoded, ahead, "clock_ahead")
            yield marks_ms[~ahead], decoded

    def _as_recorded(self) -> Iterator[Keyed]:
        newest_ms = NO_TIME
        for decoded in self.batches():
            marks_ms = np.maximum.accumulate(np.append(newest_ms, decoded.rows["time_ms"]))
            newest_ms = marks_ms[-1]
            yield marks_ms[1:], decoded


def _whole_lines(data: bytes) -> bytes:
    return b"".join(data.splitlines(keepends=True)[1:-1])
