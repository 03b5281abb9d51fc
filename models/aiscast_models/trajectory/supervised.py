"""Training and serving any network that maps [n, history, feature] to [n, STEPS, 2]."""

import numpy as np
import torch
from torch import Tensor, nn

from aiscast_models.folder import Saved, Settings, Tensors
from aiscast_models.geo import Floats
from aiscast_models.inference import choose_device, in_batches, restore, to_tensor, weights_of
from aiscast_models.job import Job
from aiscast_models.training import fit
from aiscast_models.trajectory.frame import Frame, radius_factor, speed_scale, true_offsets_m
from aiscast_models.trajectory.interface import Tracks, TrajectoryCases, TrajectoryForecast

DEFAULT: Settings = {
    "history": 10,
    "hidden": 64,
    "layers": 1,
    "relative": True,
    "loss": "distance",
    "epochs": 100,
    "steps": 6000,
    "batch": 128,
    "learning_rate": 0.003,
    "patience": 8,
}
PAPER: Settings = {  # MGAED, table 2
    "hidden": 512,
    "layers": 2,
    "relative": False,
    "loss": "mse",
    "epochs": 300,
    "steps": 0,
    "batch": 1024,
    "learning_rate": 0.001,
    "patience": 300,
}
CHOICES = {"loss": ("distance", "mse")}

_BATCH = 1024


class NetworkModel:
    def __init__(self, network: nn.Module, saved: Saved, device: str) -> None:
        self.name, self.settings, self.device = saved.name, saved.settings, choose_device(device)
        self.network, self.frame = network, Frame.read(saved.tensors)
        self.radius_factor = saved.tensors["radius_factor"]
        restore(network, saved.tensors, self.device)

    def predict(self, tracks: Tracks) -> TrajectoryForecast:
        history, known = tracks.history(self.settings["history"])
        latest, relative = history[:, -1], self.settings["relative"]
        inputs = self.frame.inputs(history, known, relative)
        (outputs,) = in_batches(self.network, [inputs], self.device, _BATCH)
        offset_m = self.frame.offsets_m(latest, outputs, relative)
        radius_m = self.radius_factor * speed_scale(latest)
        return self.frame.guarded(latest, TrajectoryForecast(offset_m, radius_m))


def train_network(
    network: nn.Module, job: Job, training: TrajectoryCases, validation: TrajectoryCases
) -> Tensors:
    steps, relative = job.settings["history"], job.settings["relative"]
    device, frame = choose_device(job.device), Frame.fit(training)
    network.to(device)
    inputs = frame.inputs(*with_young_tracks(training.tracks, steps, job.seed), relative)
    features = to_tensor(inputs, device)
    targets = to_tensor(frame.targets(training, relative), device)
    # Metres per unit of the target, over the typical distance run: the loss stays near 1.
    origin = frame.low[None]
    unit_m = frame.offsets_m(origin, np.ones((1, 1, 2)), relative)
    weight = to_tensor(unit_m / frame.reach_m.mean(), device)

    def loss_of(batch: Tensor) -> Tensor:
        miss = network(features[batch]) - targets[batch]
        if job.settings["loss"] == "mse":
            return miss.square().mean()
        return torch.linalg.vector_norm(miss * weight, dim=-1).mean()

    history, known = validation.tracks.history(steps)
    held_out, truth_m = frame.inputs(history, known, relative), true_offsets_m(validation)

    def miss_m(every: int) -> Floats:
        (outputs,) = in_batches(network, [held_out[::every]], device, _BATCH)
        return frame.offsets_m(history[::every, -1], outputs, relative) - truth_m[::every]

    every = 1 + len(validation) // 4000  # neighbouring cases are near copies
    fit(network, loss_of, len(training), lambda: np.linalg.norm(miss_m(every), axis=-1).mean(), job)
    factor = radius_factor(miss_m(1), speed_scale(history[:, -1]))
    return weights_of(network) | frame.tensors() | {"radius_factor": factor}


def with_young_tracks(tracks: Tracks, steps: int, seed: int) -> tuple[Floats, np.ndarray]:
    """Histories, one in twenty cut short: a new track is forecast from its second fix on."""
    history, known = tracks.history(steps)
    random = np.random.default_rng(seed)
    first = random.integers(steps, size=(len(known), 1)) * (random.random((len(known), 1)) < 0.05)
    index = np.maximum(np.arange(steps), first)
    return np.take_along_axis(history, index[..., None], 1), known & (np.arange(steps) >= first)
