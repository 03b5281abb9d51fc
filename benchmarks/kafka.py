"""The whole pipeline on Kafka with the default models: throughput, a second worker, and latency.

throughput  `aiscast replay` into workers that are already running, until the topics hold as many
            records as `aiscast run` wrote. Once for the Seine, and for three ports at once with one
            worker and with two.
latency     from writing a sentence to a TCP socket until an independent client has read the
            forecast made from it. Every vessel is under way and reports every 10 seconds, so each
            report in the first 10 seconds of a minute is due a forecast. Two minutes are timed,
            since meetings are sought in every second one. The worker first runs a short replay of
            another site.
"""

import argparse
import bisect
import functools
import gc
import math
import operator
import socket
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
import orjson

from aiscast.stages.forecast.meetings.rounds import ROUND_MS
from aiscast.topics.catalogue import JSON_TOPICS
from benchmarks.datasets import TRAFFIC
from tests.broker import Broker
from tests.runners.kafka.deployment import (
    SAMPLE,
    Deployment,
    call,
    harbour_sites,
    site_options,
    surveyed,
    wait_until,
    write_site,
)
from tests.runners.kafka.subscriber import Subscriber

PORTS = ("hudson", "puget", "columbia")
REPORT_S, TICK_S = 10, 0.005


def throughput(broker, folder, sites, archives, worker_counts):
    out = Path(tempfile.mkdtemp(dir=folder))
    started = time.monotonic()
    call("run", *archives, *site_options(sites), "--out", out, "--port", "0")
    seconds = time.monotonic() - started
    read = orjson.loads((out / "summary.json").read_bytes())["read"]
    due = Counter({path.stem: path.read_bytes().count(b"\n") for path in out.glob("*.jsonl")})
    print(f"{', '.join(site.stem for site in sites)}: {read:,} reports, {due.total():,} records")
    print(f"  aiscast run, whole process: {seconds:.1f} s, {read / seconds:,.0f} reports/s")
    for count in worker_counts:
        with Deployment(broker, folder, sites) as deployment:
            workers = [deployment.start("worker").wait_ready() for _ in range(count)]
            workers[0].wait_ready()
            started = time.monotonic()
            deployment.call("replay", *archives)
            wait_until(lambda: Counter(deployment.counts(JSON_TOPICS)) >= due, "every record")
            seconds = time.monotonic() - started
            assert Counter(deployment.counts(JSON_TOPICS)) == due
        rate = f"{seconds:.1f} s, {read / seconds:,.0f} reports/s"
        print(f"  Kafka, {count} worker{'s' * (count > 1)}: {rate}", flush=True)


def sentence(mmsi, lon, lat, sog_kn, cog_deg):
    """A position report of type 1."""
    fields = (
        *((1, 6), (0, 2), (mmsi, 30), (0, 4), (128, 8), (round(sog_kn * 10), 10), (0, 1)),
        *((round(lon * 600_000), 28), (round(lat * 600_000), 27), (round(cog_deg * 10), 12)),
        *((511, 9), (60, 6), (0, 25)),
    )
    bits = 0
    for value, width in fields:
        bits = bits << width | value & (1 << width) - 1
    sixes = (bits >> shift & 63 for shift in range(162, -1, -6))
    body = b"AIVDM,1,1,,A,%s,0" % bytes(six + (48 if six < 40 else 56) for six in sixes)
    return b"!%s*%02X\r\n" % (body, functools.reduce(operator.xor, body))


def transmit(server, rate, site_count, sent_s):
    """Through a minute in which every track is confirmed, and the start of the next, at which
    meetings are sought among that minute's forecasts."""
    random, vessels = np.random.default_rng(0), rate * REPORT_S
    lon = np.arange(vessels) % site_count + random.uniform(0.1, 0.4, vessels)
    lat, course = random.uniform(0.1, 0.4, vessels), random.integers(0, 360, vessels)
    fleet = list(zip(lon.tolist(), lat.tolist(), course.tolist(), strict=True))
    with server.accept()[0] as feed:
        feed.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        started, count = time.time(), 0
        round_s = ROUND_MS // 1000
        minute_s = math.ceil((started + REPORT_S + 2 + 60) / round_s) * round_s - 60
        while (now := time.time()) < minute_s + 60 + REPORT_S + 2:
            lines, degrees = [], (now - started) * 10 / 60 / 3600  # at 10 knots
            for number in range(count, count := int((now - started) * rate)):
                mmsi, (lon, lat, course) = 200_000_000 + number % vessels, fleet[number % vessels]
                east, north = (degrees * f(math.radians(course)) for f in (math.sin, math.cos))
                lines.append(sentence(mmsi, lon + east, lat + north, 10, course))
                sent_s[mmsi].append(now)
            feed.sendall(b"".join(lines))
            time.sleep(TICK_S)
    return minute_s


def latency(broker, folder, rate, site_count):
    boxes = {f"s{n}.geojson": (n, 0, n + 0.5, 0.5) for n in range(site_count)}
    sites = [write_site(folder / name, box) for name, box in boxes.items()]
    sent_s = defaultdict(list)
    with (
        Deployment(broker, folder, sites) as deployment,
        socket.create_server(("127.0.0.1", 0)) as server,
        Subscriber(broker, deployment.prefix, ["forecast.trajectory"]) as subscriber,
        ThreadPoolExecutor(1) as thread,
    ):
        server.settimeout(60)
        harbour = harbour_sites(folder)[0]
        worker = deployment.start("worker", "--site", harbour).wait_ready()
        deployment.sites = [harbour]  # so that the worker has loaded its compiled code
        deployment.call("replay", SAMPLE, "--until", "2020-12-01T14:00Z")
        worker.wait_for(lambda: any("T13:59" in r["origin"] for r in subscriber.poll()), "warmth")
        deployment.sites = sites
        sending = thread.submit(transmit, server, rate, site_count, sent_s)
        deployment.start("ingest", f"tcp://127.0.0.1:{server.getsockname()[1]}")
        while not sending.done():
            subscriber.poll()
        minute_s = sending.result()

        def origins():
            return [datetime.fromisoformat(r["origin"]).timestamp() for r in subscriber.records]

        while sum(origin >= minute_s for origin in origins()) < 2 * len(sent_s):
            worker.wait_for(subscriber.poll, "a forecast for every vessel")
    waits_ms = {True: [], False: []}
    for record, origin_s in zip(subscriber.records, origins(), strict=True):
        if origin_s >= minute_s:
            times = sent_s[record["mmsi"]]
            written_s = times[bisect.bisect(times, origin_s + 0.001) - 1]
            wait_ms = 1000 * (subscriber.first_seen_s[record["id"]] - written_s)
            waits_ms[origin_s * 1000 % ROUND_MS < 60_000].append(wait_ms)
    print(f"Socket to subscriber at {rate:,} reports/s over {site_count} sites:")
    for name, waits in (
        ("both minutes", waits_ms[True] + waits_ms[False]),
        ("the minute with meetings", waits_ms[True]),
        ("the other", waits_ms[False]),
    ):
        p50, p99, worst = np.percentile(waits, [50, 99, 100])
        print(f"  {name}, {len(waits):,} forecasts: median {p50:.0f} ms, ", end="")
        print(f"p99 {p99:.0f} ms, worst {worst:.0f} ms")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=("throughput", "latency"))
    parser.add_argument("--rate", type=int, default=2000, help="Reports a second, for latency.")
    parser.add_argument("--sites", type=int, default=4, help="How many share them.")
    options = parser.parse_args()
    gc.disable()  # its passes over the records read would be timed as aiscast's
    with Broker() as broker, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only != "latency":
            seine = [*TRAFFIC["seine"].files(options.data), "--tz", TRAFFIC["seine"].tz]
            site = surveyed(folder / "seine.geojson", *seine)
            throughput(broker.address, folder, [site], seine, [1])
            files = {port: TRAFFIC[port].files(options.data)[0] for port in PORTS}
            sites = [surveyed(folder / f"{port}.geojson", file) for port, file in files.items()]
            throughput(broker.address, folder, sites, list(files.values()), [1, 2])
        if options.only != "throughput":
            latency(broker.address, folder, options.rate, options.sites)


if __name__ == "__main__":
    main()
