"""The scores of flow forecasts (FSTformer eq. 27-29), against occupancy as it was observed."""

from typing import Any

import numpy as np

from aiscast_models.flow.interface import FlowCases, FlowForecast

MAPE_FLOOR = 0.5  # vessels; a percentage of a nearly empty node says nothing


def score(forecast: FlowForecast, cases: FlowCases) -> dict[str, Any]:
    truth = np.ma.masked_invalid(cases.future)
    miss = np.ma.abs(forecast.occupancy - truth)
    share = miss / np.ma.masked_less(truth, MAPE_FLOOR)
    inside = np.ma.logical_and(truth >= forecast.low90, truth <= forecast.high90)

    def overall(values: np.ma.MaskedArray, power: float = 1) -> float | None:
        return float(values.mean() ** power) if values.count() else None

    def by_step(values: np.ma.MaskedArray, power: float = 1) -> list[float | None]:
        return [overall(step, power) for step in values.swapaxes(0, 1)]

    return {
        "error": overall(miss),
        "error_by_step": by_step(miss),
        "rmse": overall(miss**2, 0.5),
        "rmse_by_step": by_step(miss**2, 0.5),
        "mape": overall(share),
        "mape_by_step": by_step(share),
        "coverage": overall(inside),
        "coverage_by_step": by_step(inside),
        "width": float((forecast.high90 - forecast.low90).mean()),
    }
