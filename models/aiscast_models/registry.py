"""Every model by name. A new model is one module and one row of `MODELS`, or an `Entry` that
another package offers in the entry point group `aiscast.models`.

A model's module is imported only when it is asked for, and offers:

`load(name: str, saved: Saved | None, device: str) -> TrajectoryModel`, or for flow
`load(name: str, saved: Saved | None, device: str, graph: Graph) -> FlowModel`
    `saved` is None where no folder holds the model; a site-bound model always gets one. `device`
    is auto, cpu or cuda, and the model tells where it runs in its attribute `device`.

`PRESETS: dict[str, Settings]`, if it can be trained
    "default" lists every setting that `--set` may change. Other presets list what differs.
    `CHOICES`, if there, gives the values that a setting may take.

`train(job: Job, training: Cases, validation: Cases) -> Tensors`, if it can be trained
    `Cases` is `TrajectoryCases` or `FlowCases`. What it returns comes back as `saved.tensors`.
"""

import importlib
import pickle
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from aiscast_models.errors import UserError
from aiscast_models.flow.interface import FlowModel, Graph
from aiscast_models.geometry.geo import Box
from aiscast_models.networks.device import choose_device
from aiscast_models.place import check_area, check_nodes
from aiscast_models.plugins import plugged_in
from aiscast_models.saved import folder as folders
from aiscast_models.saved.folder import Saved
from aiscast_models.trajectory.interface import TrajectoryModel

Kind = Literal["trajectory", "flow"]


@dataclass(frozen=True)
class Entry:
    """Where a model's module is, and how it is used."""

    kind: Kind
    file: str
    site_bound: bool = False  # it must be trained, and serves only where it was
    searches: bool = False  # its `train` heeds `job.tune`
    package: str | None = None  # that holds `file`, if it is not this one


MODELS = {
    "route-memory": Entry("trajectory", "route_memory.model"),
    "dead-reckoning": Entry("trajectory", "dead_reckoning"),
    "mgaed": Entry("trajectory", "mgaed", site_bound=True),
    "attscns": Entry("trajectory", "attscns", site_bound=True, searches=True),
    "scn": Entry("trajectory", "scn", site_bound=True, searches=True),
    **dict.fromkeys(("kalman-cv", "kalman-ca"), Entry("trajectory", "kalman")),
    **dict.fromkeys(
        ("mlp", "rnn", "lstm", "gru", "bilstm", "bigru", "seq2seq"),
        Entry("trajectory", "recurrent", site_bound=True),
    ),
    "projection": Entry("flow", "projection.model"),
    **dict.fromkeys(("persistence", "time-of-day"), Entry("flow", "persistence")),
    "fstformer": Entry("flow", "fstformer", site_bound=True),
    **dict.fromkeys(
        ("flow-lstm", "flow-gru", "t-gcn", "staeformer"),
        Entry("flow", "baselines", site_bound=True),
    ),
}
MODELS = plugged_in("aiscast.models", MODELS, Entry)
DEFAULTS: dict[Kind, str] = {"trajectory": "route-memory", "flow": "projection"}
BASELINES: dict[Kind, str] = {"trajectory": "dead-reckoning", "flow": "persistence"}
_LOADED: dict[bytes, Any] = {}


def load_trajectory_model(
    name: str | None, folder: Path | None, device: str, area: Box | None = None
) -> TrajectoryModel:
    """`area` is the site's extent, if known. With no name: the folder's model, else the default."""
    name, saved = find("trajectory", name, folder)
    if saved and area and MODELS[name].site_bound:
        check_area(saved, area)
    return _shared(name, saved, device)


def load_flow_model(name: str | None, folder: Path | None, device: str, graph: Graph) -> FlowModel:
    name, saved = find("flow", name, folder)
    if saved and MODELS[name].site_bound:
        check_nodes(saved, graph)
    return _shared(name, saved, device, graph)


def _shared(name: str, saved: Saved | None, device: str, *graph: Graph) -> Any:
    """One model for all the sites of a process that ask for the same. Only the default flow model
    is known to make no use of the graph."""
    if name == DEFAULTS["trajectory"]:  # flow asks for it too, and names its device
        device = choose_device(device)
    if name == DEFAULTS["flow"]:
        key = pickle.dumps((name, saved, device))
    else:
        key = pickle.dumps((name, saved, device, graph))
    digest = sha256(key).digest()
    if digest not in _LOADED:
        _LOADED[digest] = build(name, saved, device, *graph)
    return _LOADED[digest]


def entry_of(name: str, kind: Kind | None = None) -> Entry:
    known = {key: entry for key, entry in MODELS.items() if kind in (None, entry.kind)}
    if name not in known:
        what = f"{kind} model" if kind else "model"
        raise UserError(f"unknown {what} {name!r}; choose from {', '.join(known)}")
    return known[name]


def module_of(name: str) -> ModuleType:
    entry = entry_of(name)
    package = entry.package or f"aiscast_models.{entry.kind}"
    return importlib.import_module(f"{package}.{entry.file}")


def find(kind: Kind, name: str | None, folder: Path | None) -> tuple[str, Saved | None]:
    """The model that is meant, and what the folder holds of it."""
    if name is not None:
        entry_of(name, kind)
    cards = [
        card
        for card in (folders.cards(folder, MODELS) if folder else [])
        if MODELS[card.stem].kind == kind and name in (None, card.stem)
    ]
    names = sorted({card.stem for card in cards})
    if len(names) > 1:
        raise UserError(
            f"{folder} holds several {kind} models ({', '.join(names)}); "
            f"choose one with --{kind}-model"
        )
    if len(cards) > 1:
        places = " and ".join(str(card.parent) for card in cards)
        raise UserError(f"{names[0]} is in {places}; give --models the one to use")
    if cards:
        return names[0], folders.read(cards[0])
    name = name or DEFAULTS[kind]
    if MODELS[name].site_bound:
        where = f"{folder} holds no trained {name}" if folder else f"{name} must be trained first"
        raise UserError(
            f"{where}: run `aiscast train --model {name} --out DIR`, then give --models DIR"
        )
    return name, None


def build(name: str, saved: Saved | None, device: str, *graph: Graph) -> Any:
    if device == "cuda":  # even a model without a network must not pretend to have a GPU
        choose_device(device)
    try:
        return module_of(name).load(name, saved, device, *graph)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        if saved is None:
            raise
        reason = " ".join(str(error).split())[:200]
        raise UserError(f"the weights of {saved} do not fit its settings: {reason}") from None
