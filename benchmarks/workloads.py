"""Large inputs, and the timing of a whole command."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import shapely
from isal import igzip

from benchmarks.datasets import TRAFFIC


@dataclass
class Timed:
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:.2f} s ({self.cpu_s:.1f} s of CPU, {self.peak_mb:,.0f} MB)"


def timed(*command, output=os.devnull, **environment):
    """A whole process. Linux counts the caller's memory in the peak, so keep the caller small."""
    began = time.perf_counter()
    with Path(output).open("wb") as out:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | environment,
        )
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors.decode())
    cpu_s = usage.ru_utime + usage.ru_stime
    return Timed(time.perf_counter() - began, cpu_s, usage.ru_maxrss / 1024)


def aiscast(*arguments, **options):
    return timed(sys.executable, "-m", "aiscast", *arguments, **options)


def checkout(folder):
    """The environment in which `aiscast` is the one in that folder."""
    return {"PYTHONPATH": os.pathsep.join(str(folder / each) for each in ("stream", "models"))}


def summary(out):
    return orjson.loads((out / "summary.json").read_bytes())


def seine_days(data, folder, days):
    """The five Seine days, over and over under consecutive dates of one summer."""
    folder.mkdir(parents=True)
    logs = [igzip.decompress(Path(path).read_bytes()) for path in TRAFFIC["seine"].files(data)]
    for number in range(days):
        log, day = logs[number % len(logs)], date(2016, 4, 1) + timedelta(number)
        dated = log.replace(log[:10], day.isoformat().encode())
        (folder / f"{day}.log.gz").write_bytes(igzip.compress(dated))
    return folder


def fleet(folder, vessels, sites=1, nodes=40, minutes=60, seed=0):
    """Winding rivers side by side. A third of the vessels are under way; all report each minute.
    Returns the archive and the options that name its sites."""
    folder.mkdir(parents=True)
    random, length = np.random.default_rng(seed), 1.0  # degrees of longitude
    site, start = np.arange(vessels) % sites, random.uniform(0, length, vessels)
    speed_kn = random.uniform(5, 14, vessels) * (random.random(vessels) < 1 / 3)
    speed = speed_kn * random.choice([-1, 1], vessels) / 3600 / 60
    seconds = 60 * np.arange(minutes)[:, None] + random.integers(0, 60, vessels)
    along = length - np.abs((start + speed * seconds) % (2 * length) - length)
    lat = 0.01 * np.sin(40 * along) + random.normal(0, 0.001, vessels)
    columns = {
        "mmsi": np.broadcast_to(230_000_000 + np.arange(vessels), seconds.shape),
        "time": 1_700_000_100 + seconds,
        "lon": 2.0 * site + along,
        "lat": lat,
    }
    archive = folder / "fleet.parquet"
    pl.DataFrame({k: v.ravel() for k, v in columns.items()}).sort("time").write_parquet(archive)

    def feature(west, east, name, kind):
        outline = shapely.geometry.mapping(shapely.box(west, -0.05, east, 0.05))
        return {"type": "Feature", "properties": {"id": name, "kind": kind}, "geometry": outline}

    options = []
    for number in range(sites):
        edges = 2.0 * number + np.linspace(0, length, nodes + 1)
        features = [feature(edges[k], edges[k + 1], f"n{k}", "node") for k in range(nodes)]
        features.append(feature(edges[0] - 0.1, edges[-1] + 0.1, "bounds", "bounds"))
        path = folder / f"river{number}.geojson"
        path.write_bytes(orjson.dumps({"type": "FeatureCollection", "features": features}))
        options += ["--site", path]
    return archive, options
