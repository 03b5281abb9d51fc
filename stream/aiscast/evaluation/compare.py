"""Which models are compared, on which period, and how each did."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aiscast.errors import UserError
from aiscast.evaluation.astray import SailedWater
from aiscast.evaluation.cases import ArchiveCases
from aiscast.site.site import Site
from aiscast.sources.times import parse_time
from aiscast_models import registry
from aiscast_models.geometry.geo import box_around
from aiscast_models.networks.job import Job
from aiscast_models.place import check_area, check_nodes
from aiscast_models.registry import MODELS, Kind
from aiscast_models.saved import folder
from aiscast_models.saved.folder import Saved
from aiscast_models.training import splits
from aiscast_models.training.scoring import model_for, score
from aiscast_models.training.settings import settings_for
from aiscast_models.trajectory.interface import TrajectoryForecast
from aiscast_models.trajectory.metrics import turning

FORMAT_VERSION = 1
SCORED_SHARE = 0.2
MAX_SCORED = 100_000

_PLOTTED_TRACKS = 6


@dataclass
class Contender:
    """A model to score, under the label that the report gives it."""

    label: str
    name: str
    saved: Saved | None = None

    @property
    def period_ms(self) -> list[int]:
        """From its first training origin to its last validation target; empty if untrained."""
        return [parse_time(time) for time in self.saved.about["period"]] if self.saved else []


@dataclass
class Outcome:
    """Of one kind of model. Scores and forecasts go by label; forecasts are of `shown` alone."""

    cases: Any
    shown: np.ndarray
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    forecasts: dict[str, np.ndarray] = field(default_factory=dict)
    detailed: tuple[str, TrajectoryForecast] | None = None  # drawn with ellipses and alternatives


@dataclass
class Comparison:
    """Every score of one evaluation."""

    site: str
    since_ms: int
    outcomes: dict[Kind, Outcome]
    arrivals: dict[str, Any] | None
    departures: dict[str, Any] | None

    def results(self) -> dict[str, Any]:
        results: dict[str, Any] = {
            "format": FORMAT_VERSION,
            "site": self.site,
            "since": splits.iso(self.since_ms),
            **dict.fromkeys(registry.DEFAULTS),
            "arrivals": self.arrivals,
            "departures": self.departures,
        }
        for kind, outcome in self.outcomes.items():
            results[kind] = {"cases": len(outcome.cases), "models": outcome.scores}
            if kind == "trajectory":
                results[kind]["turning_cases"] = int(turning(outcome.cases).sum())
        return results


def contenders(names: list[str], folders: list[Path], site: Site) -> list[Contender]:
    """The models that need no training, those in the folders, and those named."""
    found = [Contender(name, name) for name, entry in MODELS.items() if not entry.site_bound]
    cards = list(dict.fromkeys(card for path in folders for card in folder.cards(path, MODELS)))
    for card in cards:
        name, saved = card.stem, folder.read(card)
        if MODELS[name].kind == "flow" and MODELS[name].site_bound:
            check_nodes(saved, site.graph)
        label = name if MODELS[name].site_bound else f"{name} (tuned)"
        if sum(other.stem == name for other in cards) > 1:
            label = f"{name} ({card.parent})"
        found.append(Contender(label, name, saved))
    for name in map(str.strip, names):
        if registry.entry_of(name).kind == "flow" and not site.nodes:
            raise UserError(f"site {site.name} has no nodes for {name} to forecast")
        if all(name != contender.name for contender in found):
            found.append(Contender(name, name))
    return found


def compare(
    archive: ArchiveCases, site: Site, entrants: list[Contender], since_ms: int | None, job: Job
) -> Comparison:
    """`job` tells how to train the entrants that need it."""
    kinds: list[Kind] = ["trajectory", "flow"] if site.nodes else ["trajectory"]
    cases = {kind: archive.of(kind) for kind in kinds}
    usable_ms = [splits.origins_ms(splits.where(c, np.ones(len(c), bool))) for c in cases.values()]
    origins_ms = next(filter(len, usable_ms), None)
    if origins_ms is None:
        raise UserError(
            f"nothing to score: no vessel in site {site.name} is followed for 30 minutes, "
            "and no two windows in a row are observed"
        )
    last_ms = max(int(times_ms[-1]) for times_ms in usable_ms if len(times_ms))
    if since_ms is None:
        ends_ms = [entrant.period_ms[1] for entrant in entrants if entrant.saved]
        since_ms = max((end for end in ends_ms if origins_ms[0] < end <= last_ms), default=None)
    if since_ms is None:
        since_ms = int(origins_ms[int(len(origins_ms) * (1 - SCORED_SHARE))]) // 1000 * 1000
    if since_ms > last_ms:
        raise UserError(
            f"nothing to score after --since: the last case is at {splits.iso(last_ms)}"
        )
    for entrant in entrants:
        _check_unseen(entrant, max(since_ms, int(origins_ms[0])), last_ms)

    outcomes = {}
    for kind, every in cases.items():
        if len(scored := splits.where(every, splits.origins_ms(every) >= since_ms, MAX_SCORED)):
            earlier = partial(splits.before, every, since_ms)
            own = [entrant for entrant in entrants if MODELS[entrant.name].kind == kind]
            outcomes[kind] = _outcome(kind, own, earlier, scored, site, job)
    arrivals = archive.arrival_scores(since_ms) if site.zones else None
    return Comparison(site.name, since_ms, outcomes, arrivals, archive.departure_scores(since_ms))


def _check_unseen(entrant: Contender, since_ms: int, last_ms: int) -> None:
    if not entrant.saved:
        return
    first_ms, end_ms = entrant.period_ms
    if first_ms <= last_ms and end_ms > since_ms:
        advice = f"score with --since {splits.iso(end_ms)}"
        if end_ms > last_ms:
            advice = "give a later archive, or train again with an earlier --until"
        raise UserError(
            f"{entrant.saved} was trained on data from {splits.iso(first_ms)} to "
            f"{splits.iso(end_ms)}, which overlaps the scored period; {advice}"
        )


def _outcome(
    kind: Kind,
    entrants: list[Contender],
    earlier: Callable[[], Any],
    scored: Any,
    site: Site,
    job: Job,
) -> Outcome:
    outcome = Outcome(scored, np.arange(len(scored)) if kind == "flow" else _examples(scored))
    water = SailedWater(scored.tracks.memory) if kind == "trajectory" else None
    for entrant in entrants:
        name, saved = entrant.name, entrant.saved
        if MODELS[name].site_bound and not saved:
            from aiscast_models.training.train import train_model  # only this needs PyTorch

            job.report(f"Training {name} on {job.device}, from what precedes the scored period")
            saved = train_model(
                replace(job, name=name, settings=settings_for(name)), earlier(), site.name
            )
        if saved and MODELS[name].site_bound and kind == "trajectory":
            check_area(saved, box_around(scored.future[:, 0]))
        model = model_for(scored, name, saved, job.device)
        job.report(f"Scoring {entrant.label} on {len(scored):,} cases")
        forecast, scores = score(model, scored)
        if hasattr(model, "distribution"):
            sample = model.distribution(scored.tracks.select(np.arange(len(scored))[::10]))
            scores["aleatoric_m"] = float(np.sqrt(sample.aleatoric_m2.mean()))
            scores["epistemic_m"] = float(np.sqrt(sample.epistemic_m2.mean()))
        if water:
            scores["astray"] = water.astray(scored.tracks.positions, forecast.offset_m)
        about = saved.about if saved else {}
        training = {"trained_on": about.get("period"), "training_cpu_s": about.get("cpu_s")}
        outcome.scores[entrant.label] = {"model": name, **training, **scores}
        values = forecast.occupancy if kind == "flow" else forecast.offset_m
        outcome.forecasts[entrant.label] = values[outcome.shown]
        if name == registry.DEFAULTS["trajectory"]:
            outcome.detailed = entrant.label, model.predict(scored.tracks.select(outcome.shown))
    baseline_error = outcome.scores[registry.BASELINES[kind]]["error"]
    for scores in outcome.scores.values():
        scores["ratio"] = scores["error"] / baseline_error if baseline_error else None
    outcome.scores = dict(sorted(outcome.scores.items(), key=lambda item: item[1]["error"]))
    return outcome


def _examples(cases: Any) -> np.ndarray:
    """Cases to plot, drawn by chance so that they flatter no model. Turns count thrice."""
    weights = 1.0 + 2 * turning(cases)
    count = min(_PLOTTED_TRACKS, len(cases))
    return np.random.default_rng(0).choice(len(cases), count, False, weights / weights.sum())
