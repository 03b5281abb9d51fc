"""Files of NMEA or JSON lines."""

import re
from collections.abc import Iterator
from datetime import UTC
from functools import cached_property
from itertools import chain, pairwise

from aiscast.errors import UserError
from aiscast.nmea.batches import reject
from aiscast.nmea.clock import DAY_FIRST, MONTH_FIRST, UNKNOWN_ORDER
from aiscast.nmea.decoder import Decoder
from aiscast.rows import NO_TIME, Decoded, blank_reports
from aiscast.sources.files import File
from aiscast.sources.merge import Keyed, Stream
from aiscast.sources.settings import Settings
from aiscast.sources.times import ambiguous_dates
from aiscast.sources.watermark import Disorder, Flags, Times, Watermark

YEAR_LAST = re.compile(rb"(?<![\d:.-])\d\d?([-/])\d\d?\1\d{2,4}[ T_,;]+\d\d?[:.]\d\d")
_HEAD_BYTES = 64 << 10
_SAMPLE_BYTES, _SAMPLE_EVERY = 8 << 10, 256 << 10
_MAX_SAMPLES = 4096


def _whole_lines(data: bytes) -> bytes:
    return b"".join(data.splitlines(keepends=True)[1:-1])


class Log:
    def __init__(self, file: File, settings: Settings) -> None:
        self.file, self._settings = file, settings

    def _decoder(self) -> Decoder:
        return Decoder(self.file.label, self._settings.zone, self._date_order)

    def batches(self) -> Iterator[Decoded]:
        return self._decoder().feed_all(self.file.chunks())

    def timed(self) -> Iterator[Decoded]:
        for decoded in self.batches():
            reject(decoded, decoded.rows["time_ms"] == NO_TIME, "no_time")
            yield decoded

    def stream(self) -> Stream | None:
        """The log as it arrived, or None if it is in another order and has to be sorted."""
        sample = self._decoder().feed(self._sample())
        time_ms = sample.rows["time_ms"]
        timed = time_ms[time_ms != NO_TIME]
        bad = [rejection.input for rejection in sample.rejections if rejection.reason == "bad_time"]
        if len(bad) > len(timed):
            raise UserError(f"{self.file.name}: cannot read the time in {bad[0]!r}")
        if len(time_ms) and not len(timed):
            raise UserError(
                f"{self.file.name} has no timestamps, and a replay needs the time of each report. "
                "`aiscast decode` reads it, and `--record DIR` keeps a live feed with its times"
            )
        if not len(timed):
            return Stream(NO_TIME, self._as_logged)
        disorder = Disorder()
        disorder.add(timed, *Watermark().follow(timed, timed[:0]))
        if disorder.suspect:
            disorder = Disorder()
            for decoded, marks_ms, ahead in self._followed():
                disorder.add(decoded.rows["time_ms"], marks_ms, ahead)
                if disorder.long_run:
                    break
            if disorder.needs_sorting:
                return None
        return Stream(int(timed.min()), self._as_logged, int(timed[-1]))

    def _sample(self) -> bytes:
        """The first lines, and stretches from all through the rest."""
        pieces: list[bytes] = []
        step = 1
        with self.file.open() as (stream, stored):
            head = stream.read(_HEAD_BYTES)
            for count, block in enumerate(iter(lambda: stream.read(_SAMPLE_EVERY), b"")):
                self.file.advance(stored)
                if count % step == 0:
                    pieces.append(_whole_lines(block[-_SAMPLE_BYTES:]))
                if len(pieces) > _MAX_SAMPLES:
                    pieces, step = pieces[::2], step * 2
        return b"".join([_whole_lines(b"\n" + head) if pieces else head + b"\n", *pieces])

    @cached_property
    def _date_order(self) -> int:
        """Settled for the whole file, if its first lines have dates that end in the year."""
        order = self._settings.date_order
        if order != UNKNOWN_ORDER or not (example := YEAR_LAST.search(self.file.head(4096))):
            return order
        sample = self._sample()
        day, month = (
            Decoder(zone=UTC, date_order=order).feed(sample).rows["time_ms"]
            for order in (DAY_FIRST, MONTH_FIRST)
        )
        day, month = day[day != NO_TIME], month[month != NO_TIME]
        if len(day) == len(month) and (day != month).any():
            raise ambiguous_dates(self.file.name, example[0].decode())
        return DAY_FIRST if len(day) >= len(month) else MONTH_FIRST

    def _followed(self) -> Iterator[tuple[Decoded, Times, Flags]]:
        watermark = Watermark()
        for decoded, following in pairwise(chain(self.timed(), [Decoded(blank_reports(0))])):
            yield decoded, *watermark.follow(decoded.rows["time_ms"], following.rows["time_ms"])

    def _as_logged(self) -> Iterator[Keyed]:
        for decoded, marks_ms, ahead in self._followed():
            reject(decoded, ahead, "clock_ahead")
            yield marks_ms[~ahead], decoded
