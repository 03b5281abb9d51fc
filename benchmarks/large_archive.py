"""Peak memory of `aiscast run` on a large archive that is sorted by vessel.

Vessels shuttle along made-up lanes, so the right occupancy of each window is known.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

START_S = 1_700_000_100  # the start of a window
VESSELS, STEP_S, WINDOW_S = 2000, 30, 900
UNDER_WAY = 200  # one vessel in this many; the rest lie at their berths


def track(vessel: int, fixes: int) -> pa.Table:
    elapsed_s = np.arange(fixes) * STEP_S + vessel % STEP_S
    reach = 0.1 * (vessel % UNDER_WAY == 0)
    lon = 4.3 + vessel % 40 / 100 + reach * np.sin(elapsed_s / 2000 + vessel)
    return pa.table(
        {
            "MMSI": np.full(fixes, 244_000_000 + vessel),
            "BaseDateTime": (START_S + elapsed_s).astype("datetime64[s]"),
            "LAT": np.full(fixes, round(51.8 + vessel // 40 / 200, 5)),
            "LON": lon.round(5),
            "VesselName": pa.repeat(f"VESSEL {vessel}", fixes),
        }
    )


def write_archive(path: Path, fixes: int) -> None:
    make = pa.csv.CSVWriter if path.suffix == ".csv" else pa.parquet.ParquetWriter
    with make(path, track(0, 1).schema) as writer:
        for vessel in range(VESSELS):
            writer.write_table(track(vessel, fixes))


def write_site(path: Path) -> None:
    ring = [[4, 51.5], [5, 51.5], [5, 52.5], [4, 52.5], [4, 51.5]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    node = {"type": "Feature", "properties": {"id": "all"}, "geometry": geometry}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [node]}))


def check(out: Path, fixes: int) -> None:
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["accepted"], summary["rejected"]) == (VESSELS * fixes, {}), summary
    windows = [json.loads(line) for line in (out / "density.jsonl").read_text().splitlines()]
    starts = [datetime.fromisoformat(window["start"]).timestamp() for window in windows]
    assert starts == list(range(START_S, START_S + fixes * STEP_S, WINDOW_S))
    assert all(window["vessels"] == VESSELS for window in windows)
    assert all(abs(window["occupancy"] - VESSELS) < 0.01 for window in windows[1:-1])
    print(f"All {summary['accepted']:,} reports accepted; {len(windows)} windows are right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: the archive is made up")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--trajectory-model", default="route-memory")
    arguments = parser.parse_args()
    fixes = arguments.rows // VESSELS
    with tempfile.TemporaryDirectory() as name:
        archive, site, out = (Path(name, n) for n in (f"a.{arguments.format}", "s.geojson", "out"))
        write_archive(archive, fixes)
        write_site(site)
        command = [sys.executable, "-m", "aiscast", "run", archive, "--site", site, "--out", out]
        started = time.monotonic()
        run = subprocess.Popen([*command, "--trajectory-model", arguments.trajectory_model])
        _, status, usage = os.wait4(run.pid, 0)
        assert status == 0
        seconds = time.monotonic() - started
        check(out, fixes)
    print(f"Peak memory {usage.ru_maxrss * 1024 / 1e9:.2f} GB; {seconds:.0f} s", end="")
    print(f" ({usage.ru_utime + usage.ru_stime:.0f} CPU s)")


if __name__ == "__main__":
    main()
