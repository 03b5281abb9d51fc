"""Rows as Arrow IPC streams, one column per field, each small enough for a Kafka record."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from aiscast.errors import NewerFormat
from aiscast.kinds import HEARTBEAT, TICK, TOTAL
from aiscast.rows import POINT, REPORT, Rows, blank

MAX_BYTES = 800_000  # before compression; Kafka's default limit is 1 MB
_TELLING = {"time_ms", "kind", "seq", "inputs"}  # the columns that show whose batch it is
_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_READING = pa.ipc.IpcReadOptions(use_threads=False)


class Unreadable(Exception):
    """The bytes are no batch of this topic."""


def _own_fields_for_marks(rows: Rows) -> None:
    """Version 1 put a node's key in `track`, and when the feed was last heard in `segment_ms`."""
    if rows.dtype == POINT:
        total, mark = rows["kind"] == TOTAL, np.isin(rows["kind"], (HEARTBEAT, TICK))
        for chosen, old, new in ((total, "track", "node"), (mark, "segment_ms", "heard_ms")):
            rows[new][chosen], rows[old][chosen] = rows[old][chosen], 0


# Columns are read by name, so only a change in what one means needs a migration and a version.
MIGRATIONS = (_own_fields_for_marks,)
VERSION = 1 + len(MIGRATIONS)


def rows_per_record(dtype: np.dtype[np.void]) -> int:
    return MAX_BYTES // dtype.itemsize


def row_type(topic: str) -> np.dtype[np.void]:
    return REPORT if topic == "decoded" else POINT


@cache
def _schema(dtype: np.dtype[np.void]) -> pa.Schema:
    fields = [
        (name, pa.binary(kind.itemsize) if kind.kind == "S" else pa.from_numpy_dtype(kind))
        for name, (kind, *_) in (dtype.fields or {}).items()
    ]
    return pa.schema(fields, metadata={"aiscast_version": str(VERSION)})


@cache
def _struct(dtype: np.dtype[np.void]) -> pa.StructType:
    return pa.struct(_schema(dtype))


def encode(rows: Rows) -> Iterator[bytes]:
    schema = _schema(rows.dtype)
    step = rows_per_record(rows.dtype)
    for start in range(0, len(rows), step):
        columns = pa.array(rows[start : start + step], _struct(rows.dtype))
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, schema, options=_OPTIONS) as writer:
            writer.write_batch(pa.RecordBatch.from_struct_array(columns))
        yield sink.getvalue().to_pybytes()


def _stored_type(field: pa.Field) -> np.dtype[np.generic]:
    text = pa.types.is_fixed_size_binary(field.type)
    return np.dtype(f"S{field.type.byte_width}" if text else str(field.type).replace("float", "f4"))


@lru_cache(16)
def _stored_types(serialized: bytes, dtype: np.dtype[np.void]) -> dict[str, np.dtype[Any]]:
    """How a schema stores each of the columns that are wanted."""
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    wanted = set(dtype.names or ())
    if set(schema.names) & _TELLING != wanted & _TELLING:
        raise Unreadable("it has other columns")
    return {field.name: _stored_type(field) for field in schema if field.name in wanted}


def decode(value: bytes | None, dtype: np.dtype[np.void]) -> Rows:
    """A column that the batch lacks is missing in every row. Raises Unreadable or NewerFormat."""
    try:
        reader = pa.ipc.open_stream(value or b"", options=_READING)
        version = int((reader.schema.metadata or {}).get(b"aiscast_version", 0))
        if version > VERSION:
            raise NewerFormat("a batch on Kafka", version, VERSION)
        if version < 1:
            raise Unreadable("it has other columns")
        types = _stored_types(reader.schema.serialize().to_pybytes(), dtype)
        batch = reader.read_next_batch()
        batch.validate()
        count = batch.num_rows
        whole = len(types) == len(dtype.names or ())
        rows = np.zeros(count, dtype) if whole else blank(dtype, count)
        values = batch.select(list(types)).to_struct_array().buffers()[2::2]
        for (name, stored), column in zip(types.items(), values, strict=True):
            rows[name] = np.frombuffer(column, stored, count)
    except (pa.ArrowException, OSError, ValueError, TypeError, LookupError, StopIteration) as error:
        raise Unreadable("it is not an Arrow batch") from error
    for migrate in MIGRATIONS[version - 1 :]:
        migrate(rows)
    return rows
