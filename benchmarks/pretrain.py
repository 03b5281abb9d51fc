"""Trains the trajectory and flow networks that ship in the package, on no scored period.

python -m benchmarks.pretrain --data DIR [route-memory] [projection] [--set steps=20000]

The projection rests on route-memory, so check it whenever that changes.
"""

import argparse
import json
from pathlib import Path

import torch

from aiscast.evaluation.cases import ArchiveCases
from aiscast.site.site import parse_site
from aiscast.sources.feed import open_feed
from aiscast.surveying.survey import survey
from aiscast_models.flow.projection import training as projection
from aiscast_models.networks.device import choose_device
from aiscast_models.networks.job import Job
from aiscast_models.saved import folder, shipped
from aiscast_models.trajectory.route_memory import weights
from benchmarks.datasets import KEPT_BACK, SEEN, training_waters
from benchmarks.routes import waters
from benchmarks.routes.learner import Learner

SETTINGS = {
    "route-memory": {
        "width": 64, "rounds": 1, "trust_alone": 1.0, "leeway": 0.8, "cases_per_weight": 150,
        "steps": 8000, "batch": 384, "learning_rate": 2e-3, "weight_decay": 0.05,
    },
    "projection": {
        "width": 64, "epochs": 1000, "patience": 100, "steps": 12_000, "batch": 256,
        "learning_rate": 3e-3, "weight_decay": 0.05,
    },
}  # fmt: skip
NODE_COUNTS = (20, 41, 80)  # a scored set is surveyed several times, for nodes of several sizes


def _waters(data):
    return {name: file for name, file in training_waters(data).items() if name not in KEPT_BACK}


def route_memory(job, data, start):
    settings = job.settings
    columns, odds, held = waters.gather(data, settings["cases_per_weight"], job.device)
    tensors = weights.untrained(settings["width"], settings["rounds"])
    if start:
        tensors |= weights.fitted(folder.read(start / f"{job.name}.json")).tensors
    learner = Learner(tensors, settings, columns, odds)
    for step in range(1, settings["steps"] + 1):
        learner.advance(step / settings["steps"])
        if step % max(settings["steps"] // 4, 1) == 0:
            print(f"step {step}:", waters.validate(learner.network, held), flush=True)
    settings |= weights.FEATURES
    return learner.tensors(), {"cases": len(odds)}


def flow(job, data, start):
    feeds = [(traffic.early(data), NODE_COUNTS) for traffic in SEEN.values()]
    feeds += [(open_feed([file]), (41,)) for file in _waters(data).values()]
    parts = []
    for feed, node_counts in feeds:
        batches = list(feed)
        for nodes in node_counts:
            site = parse_site("early", survey(batches, nodes))
            parts.append(projection.examples(ArchiveCases(batches, site).flow_cases(blend=False)))
    columns = [torch.cat(column) for column in zip(*parts, strict=True)]
    # The schedule is fixed, so all cases train; a sample of them shows the progress.
    sample = [column[:: 1 + len(column) // 4000] for column in columns]
    network = projection.Blender(job.settings["width"])
    return projection.learn(network, columns, sample, job), {"cases": len(columns[0])}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=list(SETTINGS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=shipped.FOLDER)
    parser.add_argument("--start", type=Path, help="a folder whose route-memory is trained further")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=NUMBER")
    args = parser.parse_args()
    changes = {key: json.loads(text) for key, text in (pair.split("=") for pair in args.set)}
    for name in args.models:
        torch.manual_seed(0)
        job = Job(name, SETTINGS[name] | changes, choose_device("auto"), report=print)
        train = route_memory if name == "route-memory" else flow
        tensors, about = train(job, args.data, args.start)
        about["waters"] = list(_waters(args.data))
        about["trained_on"] = {key: f"before {t.score_from}" for key, t in SEEN.items()}
        for old in args.out.glob(f"{name}.*"):
            old.unlink()
        folder.write(args.out, folder.Saved(name, job.settings, tensors, about))


if __name__ == "__main__":
    main()
