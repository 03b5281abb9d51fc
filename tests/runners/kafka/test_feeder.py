import asyncio
import socket

import orjson
import pytest
from pyais import encode_dict

from aiscast.rows import blank_reports
from aiscast.runners.kafka.backlog import Backlog, Routed
from tests.runners.kafka.deployment import PATIENCE_S, SAMPLE, Deployment, harbour_sites


def sentences(mmsis):
    reports = ({"type": 1, "mmsi": mmsi, "lon": -74.05, "lat": 40.65} for mmsi in mmsis)
    return "".join(
        f"{encode_dict(r, talker_id='AI', sentence_type='VDM')[0]}\n" for r in reports
    ).encode()


def test_a_replay_may_go_on_from_another_but_not_back(deployment):
    deployment.call("replay", SAMPLE, "--until", "2020-12-01T12:05Z")
    sent = deployment.counts(["decoded"])
    refusal = deployment.call("replay", SAMPLE, "--since", "2020-12-01T12:05Z", status=1)
    assert "up to 2020-12-01T12:15Z" in refusal and "--prefix" in refusal
    assert deployment.counts(["decoded"]) == sent
    deployment.call("replay", SAMPLE, "--since", "2020-12-01T12:15Z", "--until", "2020-12-02")


def test_ingest_outlasts_the_broker_and_counts_what_it_drops(own_broker, tmp_path):
    with (
        Deployment(own_broker.address, tmp_path, harbour_sites(tmp_path)[:1]) as deployment,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        server.settimeout(PATIENCE_S)
        source, recording = f"tcp://127.0.0.1:{server.getsockname()[1]}", tmp_path / "recording"
        ingest = deployment.start("ingest", source, "--buffer-mb", "0.1", "--record", recording)
        feed, sent = deployment.enter_context(server.accept()[0]), []

        def send(count):
            sent.extend(fresh := range(211_000_000 + len(sent), 211_000_000 + len(sent) + count))
            feed.sendall(sentences(fresh))
            ingest.wait_for(lambda: ingest.metric("aiscast_reports_read_total") == len(sent), "it")

        ingest.wait_ready()
        send(10)
        with own_broker.paused():
            ingest.expect("the broker does not answer")
            for _ in range(10):
                send(200)
            assert ingest.metric("aiscast_broker_up") == 0
            assert ingest.metric("aiscast_ingest_buffer_bytes") <= 0.1 * 2**20
            assert (ingest.get("/healthz")[0], ingest.get("/readyz")[0]) == (200, 503)
        ingest.wait_ready()
        dropped = int(ingest.metric("aiscast_ingest_dropped_total"))
        send(10)
        assert ingest.stop() == 1 and f"{dropped:,} inputs were lost" in ingest.output

        rows = map(orjson.loads, deployment.call("watch", "decoded", "--exit").splitlines())
        kept = [row["mmsi"] for row in rows if row["inputs"]]
        assert dropped > 1000 and len(kept) + dropped == len(sent)
        assert kept == sorted(set(kept)) and kept[-200:] == sent[-200:]
        assert sum(log.read_bytes().count(b"!AIVDM") for log in recording.iterdir()) == len(sent)
        assert "live data" in deployment.call("replay", SAMPLE, status=1)


@pytest.mark.parametrize("live", [False, True])
def test_a_full_backlog_holds_back_an_archive_and_drops_from_a_live_feed(live):
    def fill(backlog):
        for number in range(50):
            rows = blank_reports(100, time_ms=number)
            rows["inputs"] = 1
            backlog.put(Routed({"site": rows}, [], 0), live)
        backlog.close()

    async def main():
        backlog, taken = Backlog(50_000), []
        filling = asyncio.create_task(asyncio.to_thread(fill, backlog))
        if live:
            await filling
        while (more := await backlog.take()) is not None:
            assert len(more) <= 3
            taken += [routed.shares["site"]["time_ms"][0] for routed in more]
        return taken, backlog.dropped

    assert asyncio.run(main()) == (([47, 48, 49], 4700) if live else (list(range(50)), 0))
