"""Each command that needs no broker, as a whole process, on a small and a large input."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.datasets import TRAFFIC
from benchmarks.workloads import aiscast


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    print(f"--help: {min(aiscast('--help').wall_s for _ in range(5)):.2f} s")
    inputs = {
        "one Seine day": (TRAFFIC["seine"].files(data)[0], "--tz", "Europe/Paris"),
        "the Mississippi day": TRAFFIC["mississippi"].files(data),
    }
    for name, archive in inputs.items():
        with tempfile.TemporaryDirectory() as folder:
            site, out = Path(folder, "site.geojson"), Path(folder, "out")
            commands = {
                "decode": (),
                "survey": ("--out", site),
                "run": ("--site", site, "--out", out),
                "train": ("--site", site, "--out", out, "--model", "mgaed", "--set", "steps=1000"),
                "evaluate": ("--site", site, "--out", Path(folder, "report")),
            }
            for command, options in commands.items():
                print(f"{command}, {name}: {aiscast(command, *archive, *options)}", flush=True)


if __name__ == "__main__":
    main()
