"""The forecast stage: writes the traffic to the route memory, and runs each component on it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

from aiscast.kinds import REWIND
from aiscast.metrics import pipeline as metrics
from aiscast.rows import Rows
from aiscast.site.site import Site
from aiscast.stages.base import Output, Stage
from aiscast.stages.forecast.accuracy import Accuracy
from aiscast.stages.forecast.alerts.ledger import Alerts
from aiscast.stages.forecast.arrivals import Arrivals
from aiscast.stages.forecast.choice import ModelChoice
from aiscast.stages.forecast.component import Component
from aiscast.stages.forecast.flow import Flows
from aiscast.stages.forecast.meetings.component import Meetings
from aiscast.stages.forecast.memory_writer import MemoryWriter
from aiscast.stages.forecast.migrations import into_components
from aiscast.stages.forecast.port.components import PORT
from aiscast.stages.forecast.step import Step
from aiscast.stages.forecast.trajectory import Trajectories
from aiscast.stored.state import Parts, State
from aiscast.topics.records import Records

# In the order in which they see each step.
COMPONENTS: tuple[type[Component], ...] = (
    *PORT,
    Arrivals,
    Trajectories,
    Meetings,
    Flows,
    Alerts,
    Accuracy,
)
_LARGE_ROWS = 2000
_BESIDE = ThreadPoolExecutor(2, "component")


class Forecast(Stage):
    """The last stage: it passes on no rows, only records."""

    name = "forecast"
    migrations = (into_components,)

    def __init__(self, site: Site, models: ModelChoice) -> None:
        super().__init__(site)
        self._writer = MemoryWriter()
        self._models = models
        self._start_components()

    def _start_components(self) -> None:
        site, models = self.site, self._models
        self._components = [
            make(site, models) for make in COMPONENTS if make.learns or not models.only_learn
        ]
        self._parts = Parts([self._writer, *self._components])

    def _apply(self, rows: Rows) -> Output:
        output = Output()
        for step in self._writer.steps(rows):
            if step.rows["kind"][0] == REWIND:  # what they hold is of a time that never was
                earlier = self._components
                self._start_components()
                for component, before in zip(self._components, earlier, strict=True):
                    component.take_over(before)
            output.records += self._process(step)
        oldest, count = self._writer.memory.span
        metrics.MEMORY_SAMPLES.labels(self.site.name).set(count - oldest)
        metrics.ACTIVE_VESSELS.labels(self.site.name).set(self._writer.active)
        return output

    def _process(self, step: Step) -> Iterator[Records]:
        """Independent components start first, so that the others find their precedents searched."""
        work, large = methodcaller("process", step), len(step.rows) >= _LARGE_ROWS
        independent = [component for component in self._components if component.independent]
        ahead = _BESIDE.map(work, independent) if large else iter(list(map(work, independent)))
        for component in self._components:
            yield from next(ahead) if component.independent else work(component)

    def _save(self) -> State:
        return self._parts.save()

    def _restore(self, state: State) -> None:
        self._parts.restore(state)
