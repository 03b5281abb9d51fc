import asyncio

import numpy as np
import pytest

from aiscast.errors import UserError
from aiscast.kafka.cluster import open_cluster
from aiscast.kafka.topics import TopicSettings
from aiscast.runners.kafka.store import Changes, Fenced, Position, Store
from aiscast.stored.state import FROZEN
from tests.broker import ON_KAFKA
from tests.runners.kafka.deployment import PATIENCE_S

pytestmark = ON_KAFKA
TOPIC = "checkpoints.clean"


@pytest.fixture
def on_cluster(namespace):
    async def main(test):
        async with open_cluster(namespace, TopicSettings(partitions=1)) as cluster:
            await asyncio.wait_for(test(cluster), PATIENCE_S)

    return lambda test: asyncio.run(main(test))


def noise(seed, size):
    return np.frombuffer(np.random.default_rng(seed).bytes(size), np.uint8)


async def owner(cluster):
    store = Store(cluster, "clean", 0)
    await store.look()
    await store.claim()
    return store, store.position.offset


async def save(store, offset, **sites):
    await store.save(Position(offset), Changes(set(), sites))


async def kept_bytes(cluster):
    records = cluster.log.records(cluster.partition(TOPIC, 0))
    return sum([len(record.value or b"") async for record in records])


def test_a_successor_gets_the_newest_state_of_each_site_however_large(on_cluster):
    async def test(cluster):
        first, offset = await owner(cluster)
        assert offset == 0
        await save(first, 5, a={"x": noise(1, 10)}, b={"x": noise(2, 3_000_000)})
        await save(first, 9, a={"x": noise(3, 10)})
        second, offset = await owner(cluster)
        assert offset == 9
        assert np.array_equal(second.state("a")["x"], noise(3, 10))
        assert np.array_equal(second.state("b")["x"], noise(2, 3_000_000))
        assert second.state("c") is None

    on_cluster(test)


@pytest.mark.parametrize("successor_saved", [False, True])
def test_an_owner_that_wakes_up_late_spoils_nothing(on_cluster, successor_saved):
    async def test(cluster):
        frozen = {f"{FROZEN}old": noise(0, 10)}
        stalled, _ = await owner(cluster)
        await save(stalled, 1, a={"x": noise(1, 10), **frozen})
        successor, _ = await owner(cluster)
        if successor_saved:
            await save(successor, 2, a={"x": noise(2, 10), **frozen})
        with pytest.raises(Fenced):
            await save(stalled, 7, a={"x": noise(7, 10)})  # which would delete the frozen part
        if not successor_saved:
            await save(successor, 2, a={"x": noise(2, 10), **frozen})
        third, offset = await owner(cluster)
        state = third.state("a")
        assert offset == 2 and np.array_equal(state["x"], noise(2, 10))
        assert np.array_equal(state[f"{FROZEN}old"], noise(0, 10))

    on_cluster(test)


def test_a_frozen_part_is_written_once(on_cluster):
    async def test(cluster):
        for _ in range(2):
            store, _ = await owner(cluster)
            for offset in range(3):
                await save(store, offset, a={f"{FROZEN}big": noise(0, 500_000)})
        assert await kept_bytes(cluster) < 600_000

    on_cluster(test)


def test_a_site_that_was_retired_and_fed_again_keeps_no_frozen_part(on_cluster):
    async def test(cluster):
        store, _ = await owner(cluster)
        name = f"{FROZEN}big"
        await save(store, 1, a={name: noise(0, 10)}, b={name: noise(1, 10)})
        await store.save(Position(2), Changes({"a", "b"}, {"a": {name: noise(2, 10)}}))
        successor, _ = await owner(cluster)
        assert np.array_equal(successor.state("a")[name], noise(2, 10))
        assert successor.state("b") is None

    on_cluster(test)


def test_the_topic_levels_off(on_cluster):
    """60 MB of checkpoints pass through a memory that holds four chunks."""

    async def test(cluster):
        store, _ = await owner(cluster)
        for n in range(4, 64):
            chunks = {f"{FROZEN}{k}": noise(k, 500_000) for k in range(n - 4, n)}
            await save(store, n, a={"x": noise(n, 500_000), **chunks})
        assert store.size_bytes < 2_600_000
        while await kept_bytes(cluster) > 25_000_000:
            await asyncio.sleep(0.5)
        successor, offset = await owner(cluster)
        state = successor.state("a")
        assert offset == 63 and all(np.array_equal(state[k], chunks[k]) for k in chunks)

    on_cluster(test)


@pytest.mark.parametrize(
    ("manifest", "why"),
    [
        (b"\xff", "damaged"),
        (b'{"version": 1, "offset": 1, "sites": {"a": {"": ["part/0/0/0"]}}}', "incomplete"),
    ],
)
def test_an_unreadable_checkpoint_says_what_to_do(on_cluster, manifest, why):
    async def test(cluster):
        await cluster.publisher.write(TOPIC, 0, [(b"manifest/0/1", manifest)])
        with pytest.raises(UserError, match=f"{why}.*new --prefix"):
            await owner(cluster)

    on_cluster(test)


def test_a_newer_checkpoint_is_refused_in_one_line_and_not_even_claimed(on_cluster):
    async def test(cluster):
        end = await cluster.publisher.write(TOPIC, 0, [(b"manifest/0/1", b'{"version": 99}')])
        with pytest.raises(UserError, match=r"^[^\n]*version 99[^\n]*upgrade aiscast$"):
            await owner(cluster)
        assert await cluster.log.end(cluster.partition(TOPIC, 0)) == end

    on_cluster(test)
