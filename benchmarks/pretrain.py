"""Trains the networks that ship in the package, on each set's data before its scored period.

python -m benchmarks.pretrain --data DIR [route-memory] [projection]

The projection rests on route-memory, so train it again whenever that changes.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from aiscast.experience import Experience
from aiscast.site.site import Site, parse_site
from aiscast.site.survey import survey
from aiscast.sources.feed import open_feed
from aiscast_models import folder, geo, shipped
from aiscast_models.flow import projection
from aiscast_models.job import Job
from aiscast_models.trajectory import route_memory
from aiscast_models.trajectory.dead_reckoning import DeadReckoning
from benchmarks.datasets import TRAFFIC

SEEN = {name: traffic for name, traffic in TRAFFIC.items() if not traffic.unseen}
COMMON = {"epochs": 1000, "patience": 100, "batch": 256}
ROUTE = {"width": 64, "layers": 2, "heads": 4, "steps": 12_000}
ROUTE |= {"learning_rate": 3e-3, "weight_decay": 0.05}
FLOW = {"width": 96, "steps": 12_000, "learning_rate": 3e-3, "weight_decay": 0.05}
MAX_CASES = 70_000  # of one set
NODE_COUNTS = (20, 41, 80)  # each set is surveyed several times, for nodes of several sizes


def early(traffic, data):
    return list(open_feed(traffic.files(data), tz=traffic.tz, until=traffic.score_from))


def route_examples(batches):
    """A set weighs as its ratio to dead reckoning, and a large one not much more than a small."""
    cases = Experience(batches, Site("early")).trajectory_cases(from_kn=1.0)
    chosen = np.random.default_rng(0).permutation(len(cases))[:MAX_CASES]
    cases = cases.select(np.sort(chosen))
    truth = geo.offset_m(cases.tracks.positions[:, None], cases.future[..., :2])
    reckoning_m = np.linalg.norm(DeadReckoning().predict(cases.tracks).offset_m - truth, axis=-1)
    weight = 2000 / reckoning_m.mean() * (30_000 / len(cases)) ** 0.5
    return [route_memory.examples(cases, weight)]


def flow_examples(batches):
    sites = [parse_site("early", survey(batches, nodes)) for nodes in NODE_COUNTS]
    return [projection.examples(Experience(batches, s).flow_cases(True, False)) for s in sites]


def pretrain(name, data, out, steps):
    route = name == route_memory.NAME
    build = route_examples if route else flow_examples
    parts = [part for traffic in SEEN.values() for part in build(early(traffic, data))]
    examples = [torch.cat(columns) for columns in zip(*parts, strict=True)]
    del parts
    settings = COMMON | (ROUTE if route else FLOW) | ({"steps": steps} if steps else {})
    torch.manual_seed(0)
    network = route_memory.network_of(settings) if route else projection.Blender(settings["width"])
    # The schedule is fixed, so all cases train; a sample of them shows the progress.
    sample = [column[:: 1 + len(column) // 4000] for column in examples]
    learn = route_memory.learn if route else projection.learn
    tensors = learn(network, examples, sample, Job(name, settings, report=print))
    about = {"trained_on": {key: f"before {t.score_from}" for key, t in SEEN.items()}}
    for old in out.glob(f"{name}.*"):
        old.unlink()
    folder.write(out, folder.Saved(name, settings, tensors, about | {"cases": len(examples[0])}))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=[route_memory.NAME, projection.NAME])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=shipped.FOLDER)
    parser.add_argument("--steps", type=int, help="fewer updates, for a trial")
    args = parser.parse_args()
    for name in args.models:
        pretrain(name, args.data, args.out, args.steps)


if __name__ == "__main__":
    main()
