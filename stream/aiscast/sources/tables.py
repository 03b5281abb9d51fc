"""Rows of any table of positions, turned into reports."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aiscast.errors import UserError
from aiscast.nmea import clock
from aiscast.nmea.batches import fill_numbers, take
from aiscast.nmea.fragments import INPUT_CHARS
from aiscast.nmea.statics import clean_text
from aiscast.nmea.zone import LocalClock
from aiscast.rows import NO_TIME, REPORT, Decoded, Rejection, blank_reports
from aiscast.sources.columns import WORDS, plain
from aiscast.sources.files import File
from aiscast.sources.settings import Settings
from aiscast.sources.times import ambiguous_dates

_NUMBERS = {
    **{name: name for name in ("mmsi", "lon", "lat", "status", "ship_type", "type")},
    "sog": "sog_kn",
    "cog": "cog_deg",
    "heading": "heading_deg",
    "length": "length_m",
}
_ABSENT = ["", "na", "n/a", "nan", "null", "none", "-", "\\n", "#n/a"]
_COURSE_WRAP_DEG = 409.6  # a 12-bit course that was read as signed
_REFUSED_SHARE = 0.9


class Cells(NamedTuple):
    """Some rows of a table."""

    frame: pl.DataFrame  # a column for each field that the table has
    text: Callable[[NDArray[np.int64]], list[str]]  # chosen rows, as a rejection shows them
    malformed: list[str]  # lines that are no rows
    ignored: Counter[str]


def _codes(values: pl.Series, words: dict[str, int]) -> pl.Series:
    """Numbers from a column that may hold words for them."""
    value = pl.first().cast(pl.String).str.to_lowercase()
    by_word = (pl.when(value.str.contains(word)).then(code) for word, code in words.items())
    known = values.unique().drop_nulls()
    codes = known.to_frame().select(
        pl.coalesce(value.str.extract(r"^\s*(\d+)").cast(pl.Float64), *by_word)
    )
    return values.replace_strict(known, codes.to_series(), default=None, return_dtype=pl.Float64)


def _numbers(key: str, values: pl.Series) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A column's values, and which of its cells hold something that is no number."""
    if values.dtype == pl.String and key in WORDS:
        values = _codes(values, WORDS[key])
    numbers = values.cast(pl.Float64, strict=False)
    unread = np.zeros(len(values), np.bool_)
    if values.dtype == pl.String and (key == "mmsi" or numbers.null_count() > values.null_count()):
        text = values.str.strip_chars(" \t\"'=°")
        if key == "mmsi":
            # A spreadsheet groups the digits, or keeps only the first few: 3.67752E+08.
            digits = r"^(\d+([.,]0*)?|\d{1,3}([ ,.'\u00a0\u202f]\d{3})+|\d[.,]\d{8,}[eE]\+?0*8)$"
            whole = text.str.contains(digits)
            grouped = text.str.contains(r"^\d{1,3}(\D\d{3}){2}$")
            text = text.str.replace_all(r"\D", "").zip_with(grouped, text).set(~whole, "?")
        text = text.str.replace(",", ".", literal=True).str.replace("−", "-", literal=True)
        numbers = text.cast(pl.Float64, strict=False)
        unread = (
            (numbers.is_null() & ~text.str.to_lowercase().is_in(_ABSENT))
            .fill_null(False)
            .to_numpy()
        )
    return numbers.to_numpy(), unread


def _texts(values: pl.Series, field: str) -> NDArray[np.bytes_]:
    values = values.cast(pl.String).fill_null("")
    known = values.unique()
    size = REPORT[field].itemsize
    cut = [clean_text(text)[:size].decode(errors="ignore").encode() for text in known.to_list()]
    return np.array(cut, REPORT[field])[values.cast(pl.Enum(known)).to_physical().to_numpy()]


def _time_column(frame: pl.DataFrame) -> pl.Series:
    times = frame["time"]
    if isinstance(times.dtype, pl.Datetime):
        return times
    times = times.cast(pl.String).fill_null("").str.strip_chars(" \t\"'")
    if "date" in frame.columns:
        dates = frame["date"]
        dates = (dates.dt.date() if dates.dtype == pl.Datetime else dates).cast(pl.String)
        dated = dates.fill_null("").str.strip_chars() + " " + times
        times = dated.zip_with(
            times.str.contains(r"^\d\d?[:.]\d\d([:.]\d\d([.,]\d+)?)?( ?[A-Za-z+-]|$)|^\d{6}$"),
            times,
        )
    return times


def _times(times: pl.Series, order: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Unix milliseconds or NO_TIME, and which times lack a zone."""
    if isinstance(times.dtype, pl.Datetime):
        time_ms = times.dt.epoch("ms").fill_null(NO_TIME).to_numpy()
        known = (time_ms >= clock.EARLIEST_MS) & (time_ms < clock.LATEST_MS)
        return np.where(known, time_ms, NO_TIME), known & (times.dtype.time_zone is None)
    text = times.str.join("").cast(pl.Binary).item()
    return clock.read_cells(text, times.str.len_bytes().to_numpy(), order)


class Table:
    """A file of rows. `headings` gives the provider's name for each field that it has."""

    def __init__(self, file: File, settings: Settings, headings: dict[str, str]) -> None:
        self.file, self._settings, self._headings = file, settings, headings

    def cells(self) -> Iterator[Cells]:
        raise NotImplementedError

    def batches(self) -> Iterator[Decoded]:
        """The reports, in the order of the file."""
        in_utc = plain(self._headings["time"]).endswith(("utc", "gmt"))
        local_clock = LocalClock(None if in_utc else self._settings.zone, self.file.name)
        order, readable = self._settings.date_order, False
        for cells in self.cells():
            label = self.file.label
            decoded = Decoded(blank_reports(len(cells.frame)), ignored=cells.ignored)
            decoded.rejections = [
                Rejection("malformed", label, NO_TIME, t) for t in cells.malformed
            ]
            if len(cells.frame):
                times = _time_column(cells.frame)
                if order == clock.UNKNOWN_ORDER and times.dtype == pl.String:
                    order = self._date_order(times)
                time_ms, local = _times(times, order)
                local_clock.to_utc(time_ms, local)
                self._fill(decoded, cells, time_ms, check=not readable)
            if not readable and len(cells.malformed) > 9 * len(cells.frame):
                raise UserError(
                    f"{self.file.name}: its rows do not have the columns of its header, as in "
                    f"{cells.malformed[0]!r}. Do commas both part the columns and mark decimals?"
                )
            readable |= len(decoded.rows) > 0
            yield decoded

    def _date_order(self, times: pl.Series) -> int:
        """Settle day-first or month-first for the whole file, once a date could be either."""
        if not len(either := times.filter(times.str.contains(r"^\D*\d\d?[-/ ]\d\d?[-/ ]\d"))):
            return clock.UNKNOWN_ORDER
        differ = False
        for cells in self.cells():
            column = _time_column(cells.frame)
            day, month = (
                _times(column, order)[0] for order in (clock.DAY_FIRST, clock.MONTH_FIRST)
            )
            if lead := int((day != NO_TIME).sum() - (month != NO_TIME).sum()):
                return clock.DAY_FIRST if lead > 0 else clock.MONTH_FIRST
            differ |= bool((day != month).any())
            if (
                differ
                and "mobile" in self._headings
                and either.str.contains(r"^\d\d/\d\d/\d{4} \d\d:\d\d:\d\d$").all()
            ):
                break  # as the Danish Maritime Authority writes them
        else:
            if differ:
                raise ambiguous_dates(self.file.name, either[0])
        return clock.DAY_FIRST

    def _fill(
        self, decoded: Decoded, cells: Cells, time_ms: NDArray[np.int64], check: bool
    ) -> None:
        rows, frame = decoded.rows, cells.frame
        values, faults = {}, {"time": time_ms == NO_TIME}
        for key in (key for key in _NUMBERS if key in frame.columns):
            values[_NUMBERS[key]], unread = _numbers(key, frame[key])
            if key in ("mmsi", "lon", "lat") or check:
                faults[key] = unread
        faults["mmsi"] = ~((values["mmsi"] >= 0) & (values["mmsi"] < 2**30))
        if check:
            self._check(frame, values, faults)
        if "cog_deg" in values:
            course = values["cog_deg"]
            values["cog_deg"] = np.where(course < 0, course + _COURSE_WRAP_DEG, course)
        if "mobile" in frame.columns:
            values["type"] = _numbers("mobile", frame["mobile"].cast(pl.String))[0]
        fill_numbers(rows, values)
        for field in ("name", "destination"):
            if field in frame.columns:
                rows[field] = _texts(frame[field], field)
        rows["time_ms"], rows["inputs"], rows["source"] = time_ms, 1, self.file.label.encode()
        reasons = np.select([faults[key] for key in ("time", "mmsi", "lon", "lat")], [1, 2, 3, 3])
        if len(bad := np.flatnonzero(reasons)):
            names = ("", "bad_time", "bad_mmsi", "malformed")
            for i, text in zip(bad.tolist(), cells.text(bad), strict=True):
                rejection = names[reasons[i]], self.file.label, int(time_ms[i]), text[:INPUT_CHARS]
                decoded.rejections.append(Rejection(*rejection))
            decoded.rows = take(rows, reasons == 0)

    def _check(
        self,
        frame: pl.DataFrame,
        values: dict[str, NDArray[np.float64]],
        faults: dict[str, NDArray[np.bool_]],
    ) -> None:
        """Refuse a table if one of its columns is not what its name says."""
        wanted = {
            "time": "dates with times of day, or Unix times, from the year 2000 on",
            "mmsi": "MMSIs with all their digits",
            "lon": "longitudes in decimal degrees",
            "lat": "latitudes in decimal degrees",
        }
        for key, limit in (("lon", 181), ("lat", 91)):
            faults = faults | {key: faults[key] | (np.abs(values[key]) > limit)}
        for key in wanted:
            if faults[key].mean() >= _REFUSED_SHARE:
                example = str(frame[key][int(faults[key].argmax())] or "")[:60]
                raise UserError(
                    f"{self.file.name}: the column {self._headings[key]!r} should hold "
                    f"{wanted[key]}, but holds {example!r}"
                )
