"""Flow forecasts, issued at each window's end."""

from typing import NamedTuple

import numpy as np
import polars as pl

from aiscast.kinds import TICK, TOTAL
from aiscast.metrics import pipeline as metrics
from aiscast.rows import Rows
from aiscast.site.site import Site
from aiscast.stages.forecast.choice import ModelChoice
from aiscast.stages.forecast.component import Component
from aiscast.stages.forecast.flow_scores import FlowScores
from aiscast.stages.forecast.step import Step
from aiscast.stored.fields import fit_by_key
from aiscast.stored.state import State
from aiscast.topics import records
from aiscast.topics.flow import FLOW
from aiscast_models import registry
from aiscast_models.durations import WINDOW_MS
from aiscast_models.flow.census import Census
from aiscast_models.flow.history import NEWS, NodeHistory
from aiscast_models.flow.interface import STEP_S, STEPS, FlowForecast, FlowInputs
from aiscast_models.flow.moving import moving_part
from aiscast_models.flow.projection.carry import carry
from aiscast_models.geometry.geo import Floats


def _news(step: Step, field: str) -> Rows:
    rows = np.flatnonzero((step.kinds == TOTAL) | (step.kinds == TICK))
    news = np.empty(len(rows), NEWS)
    news["time_ms"], news["node"] = step.rows["time_ms"][rows], step.rows["node"][rows]
    news["occupancy"], news["origin"] = step.rows[field][rows], step.kinds[rows] == TICK
    return news


class FlowInputBuilder:
    """Builds flow models' inputs, the same in serving and in training.

    The vessels are always carried by the shipped route-memory, which the projection was trained on.
    """

    def __init__(self, site: Site, carried: bool, device: str) -> None:
        self._nodes = site.node_locator
        self._route_model = registry.load_trajectory_model(None, None, device) if carried else None
        self.history = NodeHistory(site.node_keys)

    def inputs(self, step: Step) -> FlowInputs:
        memory, present, evidence = step.memory, step.present, None
        census = Census.of(memory, len(step.ticks), present, self._nodes)
        if self._route_model and len(step.ticks):
            evidence = carry(memory, step.ticks, present, census, self._nodes, self._route_model)
        return self.history.observe(_news(step, "occupancy"), census, evidence)


class NodePast(NamedTuple):
    """What was known of the nodes at each of a step's ticks, even in a run that only learns."""

    inputs: FlowInputs
    moving: FlowInputs  # the same history, of the vessels under way


class FlowIssue(NamedTuple):
    """The inputs and the calibrated forecast at each of a step's ticks."""

    inputs: FlowInputs
    forecast: FlowForecast
    moving: Floats  # [tick, STEPS, node]


class Flows(Component):
    """A forecast for each node at each window's end. To only learn, it keeps their history."""

    name = "flow"
    independent = True

    def __init__(self, site: Site, models: ModelChoice) -> None:
        super().__init__(site, models)
        self._moving = NodeHistory(site.node_keys)
        self._restored: State = {}  # a run without a model hands on the scores that it found
        model = self.model = None if models.only_learn else models.flow_model(site)
        if model is None:
            self._builder = FlowInputBuilder(site, False, "cpu")
            return
        metrics.MODEL.labels(site.name, self.name, model.name, model.device).set(1)
        carried = model.needs_projection and bool(site.nodes)
        self._builder = FlowInputBuilder(site, carried, model.device)
        self._projection = None
        if model.needs_projection and model.name != registry.DEFAULTS["flow"]:
            self._projection = registry.load_flow_model(None, None, model.device, site.graph)
        self._scores = FlowScores(site, model.name)
        self._node_ids = pl.Series([node.id for node in site.nodes], dtype=pl.String)

    def process(self, step: Step) -> list[records.Records]:
        if not self.site.nodes or not (len(step.ticks) or TOTAL in step.kinds):
            return []
        inputs, moving = self._builder.inputs(step), self._moving.observe(_news(step, "moving"))
        if not len(inputs):
            return []
        step.share(NodePast(inputs, moving))
        if self.model is None:
            return []
        with metrics.INFERENCE_SECONDS.labels(self.model.name).time():
            if self._projection:
                inputs.projection = self._projection.predict(inputs).occupancy
            raw = self.model.predict(inputs)
        step.scores[self.name] = self._scores.score(inputs, raw)
        forecast = self._scores.calibrated(inputs, raw)
        issue = FlowIssue(inputs, forecast, moving_part(inputs, moving, forecast.occupancy))
        step.share(issue)
        return [self._describe(self.model.name, *issue)]

    def _describe(
        self, model: str, inputs: FlowInputs, forecast: FlowForecast, moving: Floats
    ) -> records.Records:
        tick, node = np.indices((len(inputs), len(self._node_ids))).reshape(2, -1)

        def by_node(values: np.ndarray, digits: int) -> pl.Series:
            return records.rounded(values.transpose(0, 2, 1).reshape(-1, STEPS), digits)

        columns: dict[str, object] = {
            "node": self._node_ids[node],
            "origin": inputs.origin_ms[tick],
            "expires": inputs.origin_ms[tick] + 2 * WINDOW_MS,
            "model": model,
            "step_s": STEP_S,
            "occupancy": by_node(forecast.occupancy, 4),
            "moving": by_node(moving, 4),
            "density": by_node(forecast.occupancy / self.site.node_km2, 6),
            "low90": by_node(forecast.low90, 4),
            "high90": by_node(forecast.high90, 4),
        }
        return records.build(FLOW, self.site.name, columns)

    def _save(self) -> State:
        history = self._builder.history
        own = {"history": history.nodes, "window": history.newest, "moving": self._moving.nodes}
        scores = self._scores.save() if self.model else self._restored
        return scores | {name: array.copy() for name, array in own.items()}

    def _restore(self, state: State) -> None:
        for name, history in (("history", self._builder.history), ("moving", self._moving)):
            fit_by_key(history.nodes, state.get(name, history.nodes))
            history.newest[:] = state["window"]
        if self.model:
            self._scores.restore(state)
        else:
            self._restored = {name: state[name].copy() for name in state.keys() - {"version"}}
