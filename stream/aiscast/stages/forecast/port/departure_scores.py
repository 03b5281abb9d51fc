"""How right the departure forecasts have been, and the correction of their ranges."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aiscast.metrics import port as metrics
from aiscast.rows import Rows
from aiscast.stages.forecast.port.precedents import REMEMBERED
from aiscast.topics import records
from aiscast_models.durations import DAY_MS, MINUTE_MS, WINDOW_MS
from aiscast_models.kernels import exact

Floats = NDArray[np.float64]

TAIL = 0.1  # the share of departures that should fall on each side of the range
CAP_MS = DAY_MS  # an error counts up to this long after the forecast
_TAIL_STEP, _LEAST_TAIL, _MOST_TAIL = 0.002, 0.01, 0.3
_KEPT_PER_WINDOW = 0.5 ** (WINDOW_MS / (7 * DAY_MS))

TIMES = [(name, "i8") for name in ("origin_ms", "etd_ms", "p10_ms", "p90_ms")]
# A stay's first forecast, which is the one that is scored. `usual_ms` is the baseline's.
CASE = np.dtype([*TIMES, ("usual_ms", "i8")])
# Sums over cases. `ranges` counts those whose whole range has passed.
SUMS = 5
CASES, ERROR_MIN, BASELINE_ERROR_MIN, RANGES, COVERED = range(SUMS)
FINAL, SO_FAR = range(2)  # the cases that have just grown a day old, and the younger ones


@exact
def _corrected(tail: float, missed: bool) -> float:
    return min(max(tail + _TAIL_STEP * (TAIL - missed), _LEAST_TAIL), _MOST_TAIL)


@exact
def score(header: Any, past: Rows, cases: Rows, now_ms: int, from_ms: int, out: Floats) -> None:
    """Fill `out` [FINAL or SO_FAR, SUMS], and correct the ranges by the final cases: wider on the
    side of a miss, and else a little narrower.

    Every case counts up to the same moment, whether its stay has ended or not. Scoring stays as
    they end would favour whoever says that all stays are short.
    """
    for k in range(SUMS):
        out[FINAL, k] = out[SO_FAR, k] = 0
    header.checked = max(header.checked, header.stays - REMEMBERED)
    for number in range(header.checked, header.stays):
        stay, case = past[number % REMEMBERED], cases[number % REMEMBERED]
        cap_ms = min(case.origin_ms + CAP_MS, now_ms)
        final = number == header.checked and cap_ms == case.origin_ms + CAP_MS
        header.checked += final
        known = stay.end_seen or stay.end_ms > cap_ms
        if final and known and case.p10_ms < cap_ms:
            header.early = _corrected(header.early, stay.end_ms < case.p10_ms)
        if final and known and case.p90_ms < cap_ms:
            header.late = _corrected(header.late, stay.end_ms > case.p90_ms)
        if case.origin_ms < from_ms:
            continue
        part, left_ms = FINAL if final else SO_FAR, min(stay.end_ms, cap_ms)
        cap_ms = cap_ms if known else left_ms
        out[part, CASES] += 1
        out[part, ERROR_MIN] += abs(min(case.etd_ms, cap_ms) - left_ms) / MINUTE_MS
        out[part, BASELINE_ERROR_MIN] += abs(min(case.usual_ms, cap_ms) - left_ms) / MINUTE_MS
        if known and case.p90_ms < cap_ms:
            out[part, RANGES] += 1
            out[part, COVERED] += case.p10_ms <= stay.end_ms <= case.p90_ms


def means(sums: Floats) -> dict[str, Floats]:
    """From [..., SUMS]; NaN where there is no case."""
    counts = np.where(sums >= 0.5, sums, np.nan)
    return {
        "error_min": sums[..., ERROR_MIN] / counts[..., CASES],
        "baseline_error_min": sums[..., BASELINE_ERROR_MIN] / counts[..., CASES],
        "coverage": sums[..., COVERED] / counts[..., RANGES],
    }


class RunningScores:
    """Sums over the final cases, in which a week halves a case's weight."""

    def __init__(self, site: str) -> None:
        self._counters = [counter.labels(site) for counter in metrics.DEPARTURE_SUMS]
        self.sums = np.zeros(SUMS)

    def add(self, scores: Floats) -> pl.Series:
        """Take each tick's scores, and return the field of `accuracy` at each."""
        for counter, total in zip(self._counters, scores[:, FINAL].sum(0).tolist(), strict=True):
            counter.inc(total)
        sums = scores[:, SO_FAR].copy()
        for window, final in zip(sums, scores[:, FINAL], strict=True):
            self.sums = self.sums * _KEPT_PER_WINDOW + final
            window += self.sums
        fields = {
            name: records.rounded(values, 3 if name == "coverage" else 1)
            for name, values in means(sums).items()
        }
        return pl.DataFrame(
            {"cases": np.rint(sums[:, CASES]).astype(np.int64)} | fields
        ).to_struct()
