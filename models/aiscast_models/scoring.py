"""One way to score a model of either kind."""

from typing import Any

from aiscast_models.flow import metrics as flow
from aiscast_models.flow.interface import FlowCases
from aiscast_models.splits import Cases
from aiscast_models.trajectory import metrics as trajectory


def score(model: Any, cases: Cases) -> tuple[Any, dict[str, Any]]:
    """The model's forecast of the cases, and its scores. Both kinds have `error`, `coverage` and
    their `_by_step` forms, and `width`: in metres, or in vessels."""
    if isinstance(cases, FlowCases):
        occupancy = model.predict(cases.inputs)
        return occupancy, flow.score(occupancy, cases)
    paths = trajectory.forecast_cases(model, cases)
    return paths, trajectory.score(paths, cases)
