"""The network's weights, fitted to today's inputs by the names in the model's card."""

import numpy as np

from aiscast_models.errors import UserError
from aiscast_models.saved.folder import Saved, Settings, Tensors
from aiscast_models.trajectory.route_memory.inputs import PRECEDENT, VESSEL, names
from aiscast_models.trajectory.route_memory.network import layer_shapes

FEATURES: Settings = {
    "vessel_features": " ".join(names(VESSEL)),
    "precedent_features": " ".join(names(PRECEDENT)),
}
FORM = ("width", "rounds", "trust_alone", "leeway", *FEATURES)  # the settings that serving reads
_FIRST_LAYERS = {"vessel_features": "vessel.0.weight", "precedent_features": "precedent.weight"}
_QUIET_AT_FIRST = ("refine.2", "votes", "ellipse", "endings", "update", "share")

# Cards of version 0.1 list no features. That network had no rounds, and with no precedent its
# forecast went half way from dead reckoning.
_UNNAMED: Settings = {
    "vessel_features": " ".join(names(VESSEL)[: names(VESSEL).index("moving_share") + 1]),
    "precedent_features": " ".join(names(PRECEDENT)[: names(PRECEDENT).index("present") + 1]),
    "rounds": 0,
    "trust_alone": 0.5,
    "leeway": 0.0,
}


def fitted(saved: Saved) -> Saved:
    """With today's layers and features. A feature that the model never saw has no weight."""
    settings, tensors = saved.settings, dict(saved.tensors)
    if "vessel_features" not in settings:
        settings = _UNNAMED | settings
        shapes = layer_shapes(settings["width"], 0)
        for name, bias in (("ellipse", 0), ("endings", -40)):  # a circle, and no alternatives
            tensors[f"{name}.weight"] = np.zeros(shapes[name], np.float32)
            tensors[f"{name}.bias"] = np.full(shapes[name][0], bias, np.float32)
    for key, layer in _FIRST_LAYERS.items():
        known, wanted = FEATURES[key].split(), settings[key].split()
        if unknown := [name for name in wanted if name not in known]:
            raise UserError(
                f"{saved} needs the feature {unknown[0]}, which this version of aiscast lacks; "
                "train it again"
            )
        weight = np.zeros((len(tensors[layer]), len(known)), np.float32)
        weight[:, [known.index(name) for name in wanted]] = tensors[layer]
        tensors[layer] = weight
    weights = {}
    for name, like in untrained(settings["width"], settings["rounds"]).items():
        if tensors[name].shape != like.shape:
            raise ValueError(f"{name} has the shape {tensors[name].shape}, not {like.shape}")
        weights[name] = np.asfortranarray(tensors[name], np.float32)  # as `linear` reads it
    return Saved(saved.name, settings | FEATURES, weights, saved.about, saved.path)


def untrained(width: int, rounds: int, seed: int = 0) -> Tensors:
    random = np.random.default_rng(seed)
    weights = {"norm.weight": np.ones(width), "norm.bias": np.zeros(width)}
    for name, shape in layer_shapes(width, rounds).items():
        scale = (0.1 if name.endswith(_QUIET_AT_FIRST) else 1) / shape[1] ** 0.5
        weights[f"{name}.weight"] = random.uniform(-scale, scale, shape)
        weights[f"{name}.bias"] = np.zeros(shape[0])
    return {name: values.astype(np.float32) for name, values in weights.items()}
