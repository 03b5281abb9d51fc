"""The plain stochastic configuration network: AttSCNs without its encoder or its ensemble."""

from aiscast_models.trajectory import attscns
from aiscast_models.trajectory.attscns import load, train

__all__ = ["PRESETS", "load", "train"]

PRESETS = {
    "default": attscns.PRESETS["default"] | {"attention": False, "members": 1, "history": 10},
    "paper": attscns.PRESETS["paper"] | {"history": 50},
}
