"""A worker: it runs the partitions that the group gives it, and watches over them."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition

from aiscast.health import Health
from aiscast.kafka.cluster import Cluster, open_cluster
from aiscast.kafka.connection import ANSWER_S, DRAIN_S, on_signals
from aiscast.kafka.outage import BrokerWatch
from aiscast.kafka.topics import SITES, Namespace, TopicSettings
from aiscast.metrics import kafka as metrics
from aiscast.order import INPUTS
from aiscast.runners.kafka.group import Group
from aiscast.runners.kafka.hosted import StageMaker, forget_gauges
from aiscast.runners.kafka.partition import Host, Partition
from aiscast.runners.kafka.registry import Registry
from aiscast.site.site import Site

log = logging.getLogger(__name__)

STALL_S = 60
TROUBLE_S = 30  # out of the group, on one step or without live input, before the operator is told
LEAVE_S = 5
WATCH_S = 0.5


class Worker:
    """A member of the group."""

    def __init__(
        self,
        stages: Collection[str],
        sites: list[Site],
        make_stage: StageMaker,
        health: Health,
        skip_lost_input: bool = False,
    ) -> None:
        self._stages, self._sites, self._make_stage = stages, sites, make_stage
        self._health, self._skip_lost_input = health, skip_lost_input
        self._owned: dict[TopicPartition, Partition] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._in_group = False
        self._in_group_s = time.monotonic()  # when it last was
        self._troubles: dict[str, str] = {}
        self._stopping = asyncio.Event()
        self._failure: BaseException | None = None
        for site in sites:
            for stage in stages:  # refuse a broken model before it can disturb the group
                make_stage(stage, site)
                forget_gauges(stage, site.name)

    def stop(self) -> None:
        self._stopping.set()

    async def run(self, namespace: Namespace, settings: TopicSettings) -> None:
        """Until SIGTERM or Ctrl-C, or a failure, which leaves the checkpoints as they were."""
        async with open_cluster(namespace, settings) as cluster:
            registry = Registry(cluster)
            await registry.enrol(self._sites, redefine=True)
            group = Group(namespace, self._stages, self)
            threads: dict[str, Executor] = {s: ThreadPoolExecutor(1, s) for s in self._stages}
            names = {site.name for site in self._sites}
            self._host = Host(
                cluster,
                registry,
                self._make_stage,
                threads,
                ThreadPoolExecutor(1, "small"),
                names,
                self._skip_lost_input,
                group.commit,
            )
            watching = self._spawn(self._watch(cluster, group))
            with on_signals(self.stop):
                await self._stopping.wait()
                watching.cancel()
                await self.release()
                with suppress(TimeoutError):
                    await asyncio.wait_for(group.leave(), LEAVE_S)
        if self._failure:
            raise self._failure

    async def release(self) -> None:
        """Let every partition finish its batch and checkpoint."""
        self._in_group = self._health.ready = False
        for partition in self._owned.values():
            partition.queue.close()
        self._owned = {}
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=DRAIN_S)
            for task in late:
                task.cancel()
            if late:
                await asyncio.wait(late)
        self._tasks = []

    async def adopt(self, partitions: Collection[TopicPartition]) -> None:
        await self.release()
        await self._host.registry.refresh()  # a worker that restarts may have edited a site
        if self._stopping.is_set():
            return
        namespace = self._host.cluster.namespace
        stages = {namespace.topic(topic): stage for stage, topic in INPUTS.items()}
        counts = Counter(p.partition for p in partitions)
        passed = {n: asyncio.Event() for n, count in counts.items() if count == len(INPUTS)}
        self._owned = {
            p: Partition(self._host, stages[p.topic], p.partition, passed.get(p.partition))
            for p in partitions
        }
        self._tasks = [self._spawn(partition.run()) for partition in self._owned.values()]
        self._in_group = True
        metrics.REBALANCES.inc()
        shares = [
            f"{stage} ({', '.join(sites)})"
            for topic, stage in stages.items()
            if (sites := self._sites_on(topic))
        ]
        log.info(f"Running {'; '.join(shares) or 'nothing yet'}")

    async def deliver(self, record: ConsumerRecord) -> None:
        if partition := self._owned.get(TopicPartition(record.topic, record.partition)):
            await partition.queue.put(record)

    def _sites_on(self, topic: str) -> list[str]:
        registry = self._host.registry
        owned = [name for name, at in registry.partitions.items() if (topic, at) in self._owned]
        return [name for name in owned if name not in registry.retired]

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._failure = self._failure or error
                self.stop()

        task = asyncio.create_task(work)
        task.add_done_callback(finished)
        return task

    async def _watch(self, cluster: Cluster, group: Group) -> None:
        joining, broker = self._spawn(group.join()), BrokerWatch(cluster.namespace.connection)
        for stage in self._stages:
            metrics.WORKER_STAGE.labels(stage).set(1)
        answered_s, registry_due_s = None, 0.0  # since when the broker has answered
        try:
            while True:
                await group.check()
                owned = self._owned
                try:
                    async with asyncio.timeout(ANSWER_S):
                        ends = await cluster.log.ends([cluster.partition(SITES, 0), *owned])
                        if "clean" in self._stages and time.monotonic() > registry_due_s:
                            await self._host.registry.refresh()  # for which sites are live
                            registry_due_s = time.monotonic() + TROUBLE_S
                except TimeoutError:
                    self._health.ready = False
                    await broker.note_away()
                    answered_s = None
                    continue
                broker.note_answer()
                answered_s = answered_s or time.monotonic()
                self._note_troubles(answered_s)
                for source, partition in owned.items():
                    partition.note_end(ends[source])
                now, partitions = time.monotonic(), self._owned.values()
                loaded = self._in_group and all(p.ready for p in partitions)
                self._health.ready = loaded and self._troubles.keys() <= {"no_input"}
                if self._in_group and all(now - p.turned_at < STALL_S for p in partitions):
                    self._health.progress()
                await asyncio.sleep(WATCH_S)
        finally:
            joining.cancel()

    def _note_troubles(self, answered_s: float) -> None:
        """An outage has its own line, so only the time since the last one counts."""
        now_s, troubles = time.monotonic(), {}
        if self._in_group:
            self._in_group_s = now_s
        if now_s - answered_s > TROUBLE_S:
            if now_s - self._in_group_s > TROUBLE_S:
                troubles["out_of_group"] = "its place in the group, which is being dealt anew"
            registry, decoded = self._host.registry, INPUTS["clean"]
            for partition in self._owned.values():
                if now_s - partition.turned_at > TROUBLE_S:
                    troubles["stuck"] = str(partition)
            for site in registry.live & registry.partitions.keys():
                fed = self._owned.get(
                    self._host.cluster.partition(decoded, registry.partitions[site])
                )
                if fed and now_s - fed.grown_at > TROUBLE_S:
                    troubles["no_input"] = f"input of site {site}; is its ingest running?"
        for cause in ("out_of_group", "stuck", "no_input"):
            metrics.WORKER_TROUBLE.labels(cause).set(cause in troubles)
            if cause in troubles and cause not in self._troubles:
                log.warning(f"this worker has waited {TROUBLE_S} s for {troubles[cause]}")
        self._troubles = troubles
