"""Runs every speed benchmark, one after another. Keep the machine quiet meanwhile."""

import argparse
import subprocess
import sys

ALL = (
    "decode",
    "speed",
    "peer_race",
    "kafka",
    "starting",
    "commands",
    "map",
    "history",
    "scale",
    "soak",
    "large_archive",
    "large_training",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--data", required=True, help="the folder of public AIS data")
parser.add_argument("--only", nargs="+", choices=ALL, default=ALL)
args = parser.parse_args()
failed = []
for name in args.only:
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", "--data", args.data]):
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
