"""Running one stage on one partition: take over, apply, publish, checkpoint."""

import asyncio
import time
from collections.abc import Callable, Collection
from concurrent.futures import Executor
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from aiokafka import TopicPartition

from aiscast.errors import UserError
from aiscast.kafka.cluster import Cluster
from aiscast.kafka.outbox import Outbox, decoded_at, site_of
from aiscast.metrics import kafka as metrics
from aiscast.metrics.pipeline import END_TO_END_SECONDS
from aiscast.order import INPUTS, OUTPUTS, STAGES
from aiscast.runners.kafka.hosted import Hosted, StageMaker, forget_gauges
from aiscast.runners.kafka.registry import Registry
from aiscast.runners.kafka.stage_input import IDLE_S, StageInput
from aiscast.runners.kafka.store import Changes, Fenced, Position, Store

FIRST_CHECKPOINT_S = 1  # so that a worker that keeps being killed still gets somewhere
CHECKPOINT_S = 5
BATCH_BYTES = 1 << 20  # about 40,000 rows
FORECAST_BATCH_BYTES = 1 << 18  # so that a large network too is done with one in seconds
SMALL_BATCH_BYTES = 100_000
PASSING_S = 0.25  # the longest that `clean` waits for a batch to pass the other stages
FENCED_S = 3  # long enough for a stalled owner to hear from the group


@dataclass(frozen=True)
class Host:
    """What the partitions of one worker share."""

    cluster: Cluster
    registry: Registry
    make_stage: StageMaker
    threads: dict[str, Executor]  # one per stage, so that a slow one delays no other
    # Small batches are many short calls, and side by side would wait for the GIL after each.
    small_batches: Executor
    named_sites: Collection[str]  # loaded at once; any other when it has a state or input
    skip_lost_input: bool
    commit: Callable[[TopicPartition, int], None]


class Partition:
    """A stage's work on one partition, for as long as the group gives it to this worker."""

    def __init__(self, host: Host, stage: str, number: int, passed: asyncio.Event | None) -> None:
        """Stages share `passed` if this worker has them all. It is clear while one has a batch."""
        self._host, self._stage, self._number, self._passed = host, stage, number, passed
        self._batch_bytes = BATCH_BYTES if stage in OUTPUTS else FORECAST_BATCH_BYTES
        self._labels = (stage, str(number))
        self.source = host.cluster.partition(INPUTS[stage], number)
        self._input = StageInput(host.cluster, self.source, host.skip_lost_input)
        self._applied = 0  # the offset up to which the output has been sent
        self.queue = self._input.queue
        self.ready = False
        self.turned_at = time.monotonic()  # when the loop last came round
        self.grown_at = self.turned_at  # when its input last did
        self._step = "reading its checkpoint"

    def __str__(self) -> str:
        return f"{self._stage} on partition {self._number}, which is {self._step}"

    def note_end(self, end: int) -> None:
        if end != self._input.end:
            self._input.end, self.grown_at = end, time.monotonic()
        if self.ready:
            metrics.CONSUMER_LAG.labels(*self._labels).set(max(0, end - self._applied))

    async def run(self) -> None:
        """Until the queue is closed; then it checkpoints."""
        self.ready = not self._named_sites()
        try:
            # An unused partition needs no claim.
            while self.ready and not (self._input.end or self.queue.closed):
                self.turned_at = time.monotonic()
                if await self.queue.wait(IDLE_S):
                    break
            while not self.queue.closed:
                try:
                    await self._own()
                except Fenced:
                    metrics.FENCED.labels(self._stage).inc()
                    self.ready = False
                    for _ in range(0 if self.queue.closed else FENCED_S):
                        await asyncio.sleep(1)
        finally:
            for gauge in (metrics.CONSUMER_LAG, metrics.CHECKPOINT_BYTES):
                gauge.remove_by_labels({"stage": self._stage, "partition": str(self._number)})
            for site in self._sites():
                forget_gauges(self._stage, site)

    async def _own(self) -> None:
        store = Store(self._host.cluster, self._stage, self._number)
        await store.look()
        hosted = await self._restored(store)
        if await store.claim():
            hosted = await self._restored(store)
        position, saved = store.position, store.position.offset
        await self._input.start_at(position)
        self._applied, self.ready = position.offset, True
        metrics.CHECKPOINT_BYTES.labels(*self._labels).set(store.size_bytes)
        # A checkpoint is written from copies, while the stage goes on.
        writing = asyncio.create_task(asyncio.sleep(0))
        due = time.monotonic() + FIRST_CHECKPOINT_S
        try:
            while True:
                closing = self.queue.closed
                if not closing:
                    await self._advance(hosted)
                wanted = position.offset != saved and (closing or time.monotonic() >= due)
                if wanted or writing.done():
                    self._step = "writing its checkpoint"
                    await writing
                if wanted:
                    changes = await self._in_thread(hosted.save)
                    writing = asyncio.create_task(self._write(store, deepcopy(position), changes))
                    saved, due = position.offset, time.monotonic() + CHECKPOINT_S
                if closing:
                    return await writing
        finally:
            writing.cancel()

    async def _write(self, store: Store, position: Position, changes: Changes) -> None:
        with metrics.CHECKPOINT_SECONDS.labels(self._stage).time():
            await store.save(position, changes)
        metrics.CHECKPOINT_BYTES.labels(*self._labels).set(store.size_bytes)
        self._host.commit(self.source, position.offset)

    async def _restored(self, store: Store) -> Hosted:
        hosted = Hosted(self._stage, self._number, self._host.make_stage, store)
        saved = [name for name in self._sites() if store.stored(name)]
        await self._load(hosted, {*self._named_sites(), *saved})
        return hosted

    async def _advance(self, hosted: Hosted) -> None:
        self.turned_at, self._step = time.monotonic(), "reading its input"
        if records := await self._input.take(self._batch_bytes):
            self._step = "busy with one batch"
            await self._load(hosted, {site_of(record) for record in records})
            default_site = (self._sites() or list(self._host.registry.partitions))[0]
            small = sum(len(record.value or b"") for record in records) < SMALL_BATCH_BYTES
            arguments = records, default_site, self._input.position.streams
            outbox = await self._in_thread(hosted.apply, *arguments, small=small)
            self._step = "waiting for the broker to take its output"
            await self._pass_on(outbox, small)
            if self._stage not in OUTPUTS:
                for record in records:
                    END_TO_END_SECONDS.observe(max(0, time.time() - decoded_at(record)))
        self._applied = self._input.position.offset
        hosted.check_sources()

    async def _pass_on(self, outbox: Outbox, small: bool) -> None:
        """Small batches go through the stages one at a time. Were there several under way, each
        would wait at every stage for the forecasts of the one ahead, and be smaller still."""
        passed, onward = self._passed, (OUTPUTS.get(self._stage), self._number) in outbox.messages
        leading = small and onward and self._stage == STAGES[0]
        if passed and leading:
            passed.clear()
        elif passed and not onward:
            passed.set()
        await self._host.cluster.publisher.send(outbox)
        if passed and leading:
            with suppress(TimeoutError):
                await asyncio.wait_for(passed.wait(), PASSING_S)

    async def _load(self, hosted: Hosted, names: Collection[str]) -> None:
        registry = self._host.registry
        if any(name not in registry.partitions for name in names):
            await registry.refresh()
        for name in names:
            if name not in hosted.stages and registry.partitions.get(name) == self._number:
                if name not in registry.sites:
                    raise UserError(f"site {name} has no readable definition; give it with --site")
                await self._in_thread(hosted.load, registry.sites[name])

    def _sites(self) -> list[str]:
        return [name for name, at in self._host.registry.partitions.items() if at == self._number]

    def _named_sites(self) -> list[str]:
        named = set(self._host.named_sites) - self._host.registry.retired
        return [name for name in self._sites() if name in named]

    async def _in_thread[T](
        self, function: Callable[..., T], *arguments: Any, small: bool = False
    ) -> T:
        thread = self._host.small_batches if small else self._host.threads[self._stage]
        return await asyncio.get_running_loop().run_in_executor(thread, function, *arguments)
