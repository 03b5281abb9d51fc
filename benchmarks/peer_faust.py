"""A plain Faust app: one JSON report per record, and vessels in a Table. peer_race starts it."""

import asyncio
import sys
from pathlib import Path

import faust
import uvloop

from aiscast.site.site import load_site
from benchmarks.peer_logic import TOPICS, Logic


async def main(broker, prefix, site):
    app = faust.App(
        prefix,
        broker=f"kafka://{broker}",
        loop=asyncio.get_running_loop(),
        topic_partitions=1,
        web_enabled=False,
        producer_linger=0.005,
    )
    topics = {name: app.topic(f"{prefix}.{name}") for name in TOPICS}
    vessels, logic = app.Table("vessels"), Logic(load_site(Path(site)))

    @app.agent(app.topic(f"{prefix}.reports"))
    async def follow(reports):
        async for report in reports:
            for topic, key, record in logic.step(report, vessels.get, vessels.__setitem__):
                await topics[topic].send(key=key, value=record)

    await app.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
