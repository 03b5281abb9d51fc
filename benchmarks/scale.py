"""What ten times the vessels, days, sites or nodes costs `aiscast run`, with the default models."""

import argparse
import multiprocessing
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.workloads import aiscast, fleet, summary

PAIRS = {
    "vessels": ({"vessels": 1000}, {"vessels": 10_000}),
    "days": ({"vessels": 20, "minutes": 1440}, {"vessels": 20, "minutes": 14_400}),
    "nodes": tuple({"vessels": 100, "minutes": 720, "nodes": count} for count in (100, 1000)),
    "sites": tuple({"vessels": 2000 * n, "sites": n, "minutes": 30} for n in (5, 50)),
}


def measure(folder, size):
    # Built in another process, whose memory is then not counted as the command's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        archive, sites = pool.submit(partial(fleet, folder, **size)).result()
    cost = aiscast("run", archive, *sites, "--out", folder / "out")
    counts = summary(folder / "out")
    assert counts["accepted"] > 0.99 * counts["read"]
    shutil.rmtree(folder)
    return cost, counts["read"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="not needed: the fleets are made up")
    parser.add_argument("--only", nargs="+", choices=PAIRS, default=PAIRS)
    with tempfile.TemporaryDirectory() as work:
        starts = [measure(Path(work, "idle"), {"vessels": 3, "minutes": 5})[0] for _ in range(3)]
        idle = min(starts, key=lambda cost: cost.wall_s)
        print(f"Start-up, on 15 reports: {idle}")
        for name in parser.parse_args().only:
            (small, few), (large, many) = (measure(Path(work, name), s) for s in PAIRS[name])
            growth = (large.wall_s - idle.wall_s) / (small.wall_s - idle.wall_s)
            print(f"{name}: {PAIRS[name][0]}, {few:,} reports: {small}")
            print(f"  {PAIRS[name][1]}, {many:,} reports: {large}")
            print(f"  {large.wall_s / small.wall_s:.1f} times as long; {growth:.1f} less start-up")


if __name__ == "__main__":
    main()
