"""`projection`, the default: carries the vessels present through the nodes, and leans on each
node's recent and time-of-day levels further out.

One small network blends that evidence for any node and step. It knows no node, so it serves a new
site untrained.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aiscast_models.flow import evidence as names
from aiscast_models.flow.interface import STEPS, FlowCases, FlowForecast, FlowInputs, Graph
from aiscast_models.networks import arrays
from aiscast_models.networks.job import Job
from aiscast_models.saved.folder import Saved, Settings, Tensors
from aiscast_models.saved.shipped import shipped

NAME = "projection"
PRESETS: dict[str, Settings] = {
    "default": {
        "epochs": 10,
        "steps": 2000,
        "batch": 256,
        "learning_rate": 3e-4,
        "weight_decay": 0.01,
        "patience": 6,
    }
}
_BATCH = 256  # nodes, whose work then fits the processor's cache
_SLACK = 0.002  # vessels; keeps a value that is exactly right inside its interval after rounding


def blend(weights: Mapping[str, Any], evidence: Any, ops: Any) -> tuple[Any, Any, Any]:
    """Occupancy, low and high [n, STEPS] from [n, STEPS, COLUMNS], with `arrays` or `tensors`.

    Inputs are taken from the settled count, in units of the node's own activity, so a quiet
    reach and a fleeting area with a hundred barges look alike.
    """

    def layer(name: str, x: Any) -> Any:
        return ops.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    settled = evidence[..., :1]
    guesses = evidence[..., : names.GUESSES] - settled
    amounts = ops.concatenate([guesses[..., 1:], evidence[..., names.GUESSES : names.AMOUNTS]], -1)
    unit = ops.total(abs(amounts)) / amounts.shape[-1] + 0.01
    shares = evidence[..., names.AMOUNTS :]
    inputs = [amounts / unit - 1, shares, ops.log(unit) / 2, ops.log(1 + settled)]
    hidden = ops.relu(layer("first", ops.concatenate(inputs, -1)) + weights["step"])
    out = layer("rest.3", ops.relu(layer("rest.1", hidden)))
    odds = ops.exp(out[..., 3:].clip(-40, 40))
    middle = settled + ops.total(odds * guesses) / ops.total(odds) + 0.25 * out[..., :1] * unit
    reach = ops.exp(out[..., 1:3].clip(-40, 5)) * unit
    return middle[..., 0], middle[..., 0] - reach[..., 0], middle[..., 0] + reach[..., 1]


class Projection:
    """So small that it serves in NumPy, and needs no GPU."""

    name = NAME
    device = "cpu"
    needs_projection = True

    def __init__(self, saved: Saved) -> None:
        self._weights = {name: np.asfortranarray(each) for name, each in saved.tensors.items()}
        blend(self._weights, np.zeros((1, STEPS, names.COLUMNS), np.float32), arrays)  # they fit

    def predict(self, inputs: FlowInputs) -> FlowForecast:
        evidence = by_node(inputs)
        outputs = np.empty((3, len(evidence), STEPS), np.float32)
        for start in range(0, len(evidence), _BATCH):
            rows = slice(start, start + _BATCH)
            outputs[:, rows] = blend(self._weights, evidence[rows], arrays)
        middle, low, high = outputs.reshape(3, len(inputs), -1, STEPS).swapaxes(2, 3)
        return FlowForecast(*(np.maximum(v, 0) for v in (middle, low - _SLACK, high + _SLACK)))


def by_node(inputs: FlowInputs) -> np.ndarray:
    assert inputs.evidence is not None
    return inputs.evidence.transpose(0, 2, 1, 3).reshape(-1, STEPS, names.COLUMNS)


def load(name: str, saved: Saved | None, device: str, graph: Graph) -> Projection:
    return Projection(saved or shipped(NAME))


def train(job: Job, training: FlowCases, validation: FlowCases) -> Tensors:
    """Tune the shipped network to a site."""
    from aiscast_models.flow.projection.training import Blender, examples, learn
    from aiscast_models.networks.inference import restore

    start = shipped(NAME)
    job.settings["width"] = start.settings["width"]
    network = Blender(start.settings["width"])
    restore(network, start.tensors, "cpu")
    return learn(network, examples(training), examples(validation), job)
