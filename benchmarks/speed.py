"""The one-process pipeline against pyais, MovingPandas, and MGAED at the paper's size."""

import argparse
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from benchmarks.datasets import TRAFFIC
from benchmarks.workloads import aiscast, checkout, seine_days, summary, timed

PYAIS = """
import gzip, pathlib, sys, pyais
lines = 0
def sentences():
    global lines
    for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
        for line in gzip.open(path):
            lines += 1
            yield line[line.find(b"!"):]
for message in pyais.IterMessages(sentences()):
    try:
        message.decode()
    except pyais.exceptions.AISBaseException:
        pass
print(lines)
"""


def against_pyais(data, work, days):
    archive, site = seine_days(data, work / "days", days), work / "seine.geojson"
    aiscast("survey", *TRAFFIC["seine"].files(data), "--tz", "Europe/Paris", "--out", site)
    peer = timed(sys.executable, "-c", PYAIS, archive, output=work / "lines")
    lines = int((work / "lines").read_text())
    print(f"{days} Seine days, {lines:,} lines. pyais, decoding only: {peer}")
    for name, options in (
        ("dead-reckoning", ("--trajectory-model", "dead-reckoning", "--site", site)),
        ("default models", ("--site", site)),
        ("default models, surveying first", ()),
        ("only learning", ("--site", site, "--only-learn", "--state", work / "state")),
    ):
        ours = aiscast("run", archive, "--tz", "Europe/Paris", "--out", work / name, *options)
        assert summary(work / name)["read"] == lines
        rate = f"{lines / ours.wall_s:,.0f} lines/s"
        print(f"  run, {name}: {ours}, {rate}, {peer.wall_s / ours.wall_s:.1f} times pyais")


def mississippi(data, work, released):
    """With 41 surveyed nodes, and no zones, the set's 25, or small ones where vessels were."""
    import orjson
    import polars as pl
    import shapely

    (archive,), site = TRAFFIC["mississippi"].files(data), work / "river.geojson"
    aiscast("survey", archive, "--out", site)
    surveyed = orjson.loads(site.read_bytes())["features"]
    nodes = [feature for feature in surveyed if feature["properties"]["kind"] != "zone"]
    places = pl.read_parquet(archive, columns=["LON", "LAT"]).select(pl.all().round(3)).unique()
    small = [
        {
            "properties": {"id": f"z{n}", "kind": "zone", "role": ("berth", "gate")[n % 2]},
            "geometry": shapely.geometry.mapping(shapely.Point(place).buffer(0.002, quad_segs=2)),
        }
        for n, place in enumerate(places.sort(pl.all()).sample(2000 - len(nodes), seed=0).rows())
    ]
    drawn = orjson.loads((data / "zones/mississippi.geojson").read_bytes())["features"]
    seconds = {}
    for zones in ([], small, drawn):
        site.write_bytes(orjson.dumps({"type": "FeatureCollection", "features": nodes + zones}))
        run = ("run", archive, "--site", site, "--web", "--out", work / f"river{len(zones)}")
        ours = aiscast(*run)
        seconds.setdefault("none", ours.wall_s)
        print(f"The Mississippi day, {len(zones):,} zones, the map on: {ours}", end="")
        print(f", {ours.wall_s / seconds['none']:.2f} times that with none")
    if released:
        aiscast("compile", **checkout(released))
        then = aiscast(*run, **checkout(released))
        print(f"  {released}: {then}, {then.wall_s / ours.wall_s:.1f} times as long")


def against_movingpandas(data):
    import movingpandas as mpd
    import numpy as np
    import pandas as pd

    from aiscast import kinds
    from aiscast.site.site import Site
    from aiscast.sources.feed import open_feed
    from aiscast.stages.clean import Clean
    from aiscast.stages.segment import Segment

    (archive,) = TRAFFIC["mississippi"].files(data)

    def ours():
        clean, segment = Clean(Site("river")), Segment(Site("river"))
        parts = [segment.process(clean.process(d.rows).rows).rows for d in open_feed([archive])]
        return sum(np.count_nonzero(part["kind"] == kinds.POSITION) for part in parts)

    def theirs():
        table = pd.read_parquet(archive).rename(columns=str.lower)
        time_column = "time" if "time" in table else "basedatetime"
        tracks = mpd.TrajectoryCollection(table, "mmsi", t=time_column, x="lon", y="lat")
        tracks = mpd.OutlierCleaner(tracks).clean(v_max=60, units=("nm", "h"))
        tracks = mpd.ObservationGapSplitter(tracks).split(gap=timedelta(minutes=10))
        return sum(len(track.df) for track in tracks)

    ours()  # loads the compiled code, as the peer's imports are not timed either
    (our_s, our_points), (their_s, their_points) = _clocked(ours), _clocked(theirs)
    assert abs(our_points / their_points - 1) < 0.03
    print(f"Read, clean and segment the Mississippi day: {our_s:.2f} s, {our_points:,} positions")
    print(f"  MovingPandas: {their_s:.1f} s, {their_points:,}; {their_s / our_s:.0f} times as long")


def against_mgaed(data):
    import torch

    from aiscast.evaluation.cases import ArchiveCases
    from aiscast.site.site import Site
    from aiscast.sources.feed import open_feed
    from aiscast.stages.forecast.choice import ModelChoice
    from aiscast.stages.forecast.trajectory import Trajectories
    from aiscast_models.trajectory import mgaed
    from aiscast_models.trajectory.frame import feature_count

    settings = mgaed.PRESETS["default"] | mgaed.PRESETS["paper"]
    network = mgaed.Mgaed(settings).eval()
    inputs = torch.rand(4096, settings["history"], feature_count(settings))
    with torch.inference_mode():
        network(inputs[:256])
        peer = max(
            len(inputs) / _clocked(lambda size=size: [network(b) for b in inputs.split(size)])[0]
            for size in (256, 1024)
        )
    print(f"mgaed at the paper's size, the network alone: {peer:,.0f} forecasts/s")
    for name in ("new_york", "mississippi"):
        steps = list(ArchiveCases(open_feed(TRAFFIC[name].files(data)), Site(name)).steps)
        serving = Trajectories(Site(name), ModelChoice(device="cpu"))
        serving.process(steps[0])

        def serve(steps=steps, serving=serving):
            return sum(r.lines().count(b"\n") for s in steps[1:] for r in serving.process(s))

        seconds, count = _clocked(serve)
        rate = count / seconds
        print(
            f"  route-memory on {name}, to JSON: {rate:,.0f} forecasts/s, {rate / peer:.1f} times"
        )


def _clocked(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def main():
    parts = ("pyais", "mississippi", "movingpandas", "mgaed")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--released", type=Path, help="an earlier checkout to compare with")
    parser.add_argument("--days", type=int, default=100)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if "pyais" in args.only:
            against_pyais(args.data, Path(work), args.days)
        if "mississippi" in args.only:
            mississippi(args.data, Path(work), args.released)
    if "movingpandas" in args.only:
        against_movingpandas(args.data)
    if "mgaed" in args.only:
        against_mgaed(args.data)


if __name__ == "__main__":
    main()
