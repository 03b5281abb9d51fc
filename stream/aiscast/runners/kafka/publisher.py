"""Writing to Kafka, in order and without loss."""

import asyncio
import math
import struct
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from aiokafka import AIOKafkaProducer, ConsumerRecord
from aiokafka.producer.message_accumulator import BatchBuilder

from aiscast.records import Records
from aiscast.rows import Rows
from aiscast.runners.kafka import batches
from aiscast.runners.kafka.connection import patiently
from aiscast.runners.kafka.topics import Namespace

BATCH_BYTES = 900_000
_DECODED_AT = "decoded_at"
_UNIX_TIME = struct.Struct(">d")


class Parcel(NamedTuple):
    """Kafka batches for one partition."""

    topic: str
    partition: int
    batches: list[BatchBuilder]


class Publisher:
    """The `pack` methods may be called from any thread."""

    def __init__(
        self, namespace: Namespace, producer: AIOKafkaProducer, partitions: dict[str, int]
    ) -> None:
        self._namespace = namespace
        self._producer = producer
        self._partitions = partitions

    def pack(
        self,
        topic: str,
        partition: int,
        pairs: Iterable[tuple[bytes, bytes | None]],
        headers: Sequence[tuple[str, bytes]] = (),
    ) -> Parcel:
        # A record's time is that of sending: retention would delete one with an archive's at once.
        listed = list(headers)
        full = [batch := self._producer.create_batch()]
        for key, value in pairs:
            while batch.append(timestamp=None, key=key, value=value, headers=listed) is None:
                full.append(batch := self._producer.create_batch())
        return Parcel(topic, partition, full if batch.record_count() else [])

    def pack_rows(self, topic: str, partition: int, site: str, rows: Rows, at_s: float) -> Parcel:
        """`at_s` is when the oldest of the reports behind these rows was decoded."""
        pairs = ((site.encode(), value) for value in batches.encode(rows))
        return self.pack(topic, partition, pairs, [(_DECODED_AT, _UNIX_TIME.pack(at_s))])

    def pack_records(self, partition: int, records: Records) -> Parcel:
        pairs = zip(records.keys(), records.lines().split(b"\n"), strict=False)
        return self.pack(records.topic, partition % self._partitions[records.topic], pairs)

    async def send(self, parcel: Parcel) -> int:
        """Wait, through any outage, until the broker has it all. Gives the offset after it."""
        topic, end = self._namespace.topic(parcel.topic), -1
        # One at a time, so that the log never has a batch without those before it.
        for batch in parcel.batches:
            delivery = await patiently(partial(self._enqueue, batch, topic, parcel.partition))
            end = (await delivery).offset + batch.record_count()
        return end

    async def send_all(self, parcels: list[Parcel]) -> None:
        """Topics are written side by side, and each in order."""

        async def send_topic(topic: str) -> None:
            for parcel in parcels:
                if parcel.topic == topic:
                    await self.send(parcel)

        await asyncio.gather(*map(send_topic, {parcel.topic for parcel in parcels}))

    async def _enqueue(self, batch: BatchBuilder, topic: str, partition: int) -> asyncio.Future:
        if partition not in await self._producer.partitions_for(topic):  # it was added just now
            await self._producer.client.force_metadata_update()
            raise TimeoutError
        return await self._producer.send_batch(batch, topic, partition=partition)


def decoded_at(record: ConsumerRecord) -> float:
    stamp = dict(record.headers).get(_DECODED_AT) or b""
    return _UNIX_TIME.unpack(stamp)[0] if len(stamp) == _UNIX_TIME.size else record.timestamp / 1000


@asynccontextmanager
async def publishing(namespace: Namespace, partitions: dict[str, int]) -> AsyncIterator[Publisher]:
    producer = AIOKafkaProducer(
        **namespace.connection.client_options(), enable_idempotence=True, max_batch_size=BATCH_BYTES
    )
    # A batch that expired in a long outage would leave a gap in the producer's numbering, and the
    # broker would refuse all that follows. aiokafka has no option for this.
    producer._message_accumulator._batch_ttl = math.inf
    try:
        await producer.start()
        yield Publisher(namespace, producer, partitions)
    finally:
        with suppress(TimeoutError):  # whatever is unsent was never counted as sent
            await asyncio.wait_for(producer.stop(), 2)
        await producer.client.close()
