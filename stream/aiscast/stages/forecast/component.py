"""What every part of the forecast stage has in common."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from aiscast.site.site import Site
from aiscast.stages.forecast.choice import ModelChoice
from aiscast.stages.forecast.step import Step
from aiscast.stored.state import Stateful
from aiscast.topics.records import Records


class Component(Stateful, ABC):
    """Turns steps of one site's traffic into records, and saves its state under its `name`.

    The records must be the same however the traffic is cut into steps, and across a restart.
    """

    learns: ClassVar[bool] = True  # if not, it is left out of a run that only fills a state
    # It uses nothing that others share, so it runs first, or on a large step beside the rest.
    independent: ClassVar[bool] = False

    def __init__(self, site: Site, models: ModelChoice) -> None:
        self.site = site

    def take_over(self, earlier: Self) -> None:
        """When a wrong clock is put back, a new component follows the earlier one. It may take
        from that one whatever holds no time."""

    @abstractmethod
    def process(self, step: Step) -> list[Records]:
        """It may use what the components before it have shared on the step."""
