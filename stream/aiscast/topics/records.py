"""Records as typed frames, and as the JSON that subscribers read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aiscast.rows import NO_TIME
from aiscast.topics.catalogue import JSON_TOPICS
from aiscast.topics.declaration import SCHEMA, TIME_TYPE, Field, Topic

_ISO = "%Y-%m-%dT%H:%M:%S%.fZ"
_COLUMN = (pl.Series, np.ndarray, list)  # any other value stands for every record


@dataclass(frozen=True)
class Records:
    """Records of one site for one topic, a row each, with the topic's fields and types."""

    topic: str
    site: str
    frame: pl.DataFrame

    def keys(self) -> list[bytes]:
        return self.frame[JSON_TOPICS[self.topic].key].cast(pl.String).cast(pl.Binary).to_list()

    def lines(self) -> bytes:
        """One JSON object per line, each ending in a line feed."""
        return with_text_times(self.frame).write_ndjson().encode()


# Series, not expressions: planning a query would cost more than a live batch's work.
def build(topic: Topic, site: str, columns: Mapping[str, object]) -> Records:
    """An optional field that `columns` lacks is null. A time may be given in Unix milliseconds."""
    count = next(len(values) for values in columns.values() if isinstance(values, _COLUMN))
    given = {name: _series(name, values, count) for name, values in columns.items()}
    head = {"schema": SCHEMA, "site": site, "id": f"{site}/{topic.name}"}
    schema, name, ids = (_series(*each, count) for each in head.items())
    typed = {n: _typed(given, n, field, count) for n, field in topic.own_fields.items()}
    for part in topic.identity:
        text = _text(typed[part] if part in typed else given[part]).cast(pl.String)
        ids = ids + _single("slash", "/") + text
    return Records(topic.name, site, pl.DataFrame([schema, name, ids, *typed.values()]))


def conform(records: Records) -> Records:
    """Records that another version stored, with today's fields. New ones are null."""
    frame = records.frame.match_to_schema(
        JSON_TOPICS[records.topic].schema,
        missing_columns="insert",
        missing_struct_fields="insert",
        extra_columns="ignore",
        extra_struct_fields="ignore",
    )
    return Records(records.topic, records.site, frame)


def parse(topic: Topic, lines: bytes) -> pl.DataFrame:
    """JSON lines as a typed frame, null where a field is absent. Raises a PolarsError."""
    dated = [name for name, dtype in topic.schema.items() if dtype == TIME_TYPE]
    frame = pl.read_ndjson(lines, schema=dict(topic.schema) | dict.fromkeys(dated, pl.String()))
    return frame.with_columns(pl.col(dated).str.to_datetime(_ISO, time_unit="ms", time_zone="UTC"))


def _series(name: str, values: object, count: int) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, _COLUMN):
        return pl.Series(name, values, nan_to_null=True)
    return _single(name, values).new_from_index(0, count)


@lru_cache(1024)
def _single(name: str, value: object, dtype: pl.DataType | None = None) -> pl.Series:
    return pl.Series(name, [value], dtype)


def _typed(given: dict[str, pl.Series], name: str, field: Field, count: int) -> pl.Series:
    if field.nullable and name not in given:
        return _single(name, None, field.dtype).new_from_index(0, count)
    column = given[name]
    if field.dtype == TIME_TYPE and column.dtype == pl.Int64:
        return times(column).alias(name)
    return column if column.dtype == field.dtype else column.cast(field.dtype)


def times(time_ms: NDArray[np.int64] | pl.Series) -> pl.Series:
    """NO_TIME gives null."""
    column = pl.Series(time_ms)
    if column.min() == NO_TIME:
        column = column.set(column == NO_TIME, None)
    return column.cast(TIME_TYPE)


def _iso[T: (pl.Series, pl.Expr)](time: T) -> T:
    # Without its zone, a time is formatted several times faster.
    return time.cast(pl.Int64).cast(pl.Datetime("ms")).dt.to_string(_ISO)


_TIMES_AS_TEXT = _iso(pl.selectors.datetime().as_expr())


def _text(column: pl.Series) -> pl.Series:
    return _iso(column) if isinstance(column.dtype, pl.Datetime) else column


def with_text_times(frame: pl.DataFrame) -> pl.DataFrame:
    """For a JSON sink: times in ISO 8601 and UTC, with milliseconds only where there are some."""
    return frame.with_columns_seq(_TIMES_AS_TEXT)


def iso_times(time_ms: NDArray[np.int64]) -> pl.Series:
    return _text(times(time_ms))


def texts(values: NDArray[np.bytes_]) -> pl.Series:
    """A text field of a batch as strings; empty gives null."""
    raw = values.tolist()
    decoded = {text: text.decode(errors="ignore") or None for text in set(raw)}
    return pl.Series(list(map(decoded.get, raw)), dtype=pl.String)


def codes(values: NDArray[np.integer]) -> pl.Series:
    """Whole numbers, with a negative one as null."""
    return pl.Series(np.where(values < 0, np.nan, values), nan_to_null=True).cast(pl.Int64)


def rounded(values: NDArray[np.floating], digits: int) -> pl.Series:
    """Numbers, or one array of numbers per row, with NaN as null."""
    own = values.astype(np.float64, order="C").ravel()
    own.round(digits, out=own)
    own += 0.0  # no minus zero
    flat = pl.Series(own, nan_to_null=True)
    return flat.reshape(values.shape) if values.ndim > 1 else flat
