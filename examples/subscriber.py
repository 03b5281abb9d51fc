"""Prints where each vessel will be in 30 minutes, as the forecasts arrive.

Usage: python examples/subscriber.py HOST:PORT [PREFIX]
"""

import asyncio
import json
import sys
from contextlib import suppress
from datetime import datetime, timedelta

from aiokafka import AIOKafkaConsumer


async def main(broker, prefix="ais"):
    topic = f"{prefix}.forecast.trajectory"
    newest = {}  # of each track, the origin of the forecast that stands
    consumer = AIOKafkaConsumer(topic, bootstrap_servers=broker, auto_offset_reset="earliest")
    async with consumer:
        async for message in consumer:
            forecast = json.loads(message.value)
            track = forecast["site"], forecast["track"]
            origin = datetime.fromisoformat(forecast["origin"])
            if track in newest and origin <= newest[track]:
                continue  # a worker that restarts repeats a few records
            newest[track] = origin

            due = origin + 30 * timedelta(seconds=forecast["step_s"])
            lon, lat, radius = (forecast[name][29] for name in ("lon", "lat", "radius90_m"))
            place = f"{lat:.4f}, {lon:.4f} within {radius:.0f} m"
            print(f"{forecast['mmsi']} at {due:%H:%M} UTC: {place}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with suppress(KeyboardInterrupt):
        asyncio.run(main(*sys.argv[1:]))
