"""How long `run` takes with nothing compiled, and how soon it starts from then on."""

import argparse
import gzip
import statistics
import tempfile
from pathlib import Path

import orjson

from benchmarks.datasets import TRAFFIC
from benchmarks.workloads import aiscast, checkout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--released", type=Path, help="an earlier checkout to compare with")
    args = parser.parse_args()
    seine = TRAFFIC["seine"]
    day = seine.files(args.data)[0]
    with tempfile.TemporaryDirectory() as work:
        log, site, out = (Path(work, name) for name in ("short.log", "seine.geojson", "out"))
        lines = gzip.decompress(Path(day).read_bytes()).splitlines(keepends=True)
        log.write_bytes(b"".join(lines[:300]))
        aiscast("survey", day, "--tz", seine.tz, "--out", site)
        surveyed = orjson.loads(site.read_bytes())  # version 0.1 takes no gates that are lines
        surveyed["features"] = [
            f for f in surveyed["features"] if "Polygon" in f["geometry"]["type"]
        ]
        site.write_bytes(orjson.dumps(surveyed))
        options = "--tz", seine.tz, "--site", site, "--out", out
        for number, folder in enumerate(filter(None, [Path(__file__).parents[1], args.released])):
            version = checkout(folder) | {"NUMBA_CACHE_DIR": f"{work}/cache{number}"}
            print(
                f"{folder}\n  the first run, on a day: {aiscast('run', day, *options, **version)}"
            )
            later_s = [aiscast("run", log, *options, **version).wall_s for _ in range(5)]
            print(f"  later runs, on 300 lines: {statistics.median(later_s):.2f} s", flush=True)


if __name__ == "__main__":
    main()
