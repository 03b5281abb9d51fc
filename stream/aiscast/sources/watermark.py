"""How far time has got in a log, whose lines may be late or stamped by a wrong clock."""

import numpy as np
from numpy.typing import NDArray

from aiscast.nmea.text import compiled, helper
from aiscast.rows import GRACE_MS, MINUTE_MS, NO_TIME

Times = NDArray[np.int64]

AHEAD_MS = 5 * MINUTE_MS
LOOK_AHEAD = 1000  # lines
_WITNESSES = 3
_LATE_SHARE, _LATE_RUN = 0.25, 50


@helper
def _is_ahead(time_ms: Times, i: int, mark_ms: int, wrong_ms: int) -> bool:
    """Whether the lines after a leap forward carry on from before it."""
    after = min(len(time_ms) - i - 1, LOOK_AHEAD)
    if after < 2 * _WITNESSES and abs(time_ms[i] - wrong_ms) < AHEAD_MS:
        return True  # too near the end to tell, but this clock was wrong a moment ago
    wanted = min(_WITNESSES, (after + 1) // 2)
    if mark_ms == NO_TIME:  # with no lines before, a few stragglers are not enough
        after = min(after, 20)
        wanted = (after + 2) // 3
    for at in range(i + 1, i + 1 + after):
        if mark_ms - GRACE_MS < time_ms[at] < time_ms[i] - AHEAD_MS:
            wanted -= 1
            if wanted == 0:
                return True
    return False


@compiled
def _follow(time_ms: Times, state: Times, marks_ms: Times, ahead: NDArray[np.bool_]) -> None:
    mark_ms, wrong_ms = state[0], state[1]
    for i in range(len(marks_ms)):
        ahead[i] = time_ms[i] - AHEAD_MS > mark_ms and _is_ahead(time_ms, i, mark_ms, wrong_ms)
        if ahead[i]:
            wrong_ms = time_ms[i]
        else:
            mark_ms = max(mark_ms, time_ms[i])
        marks_ms[i] = mark_ms
    state[0], state[1] = mark_ms, wrong_ms


class Watermark:
    def __init__(self) -> None:
        self._state = np.full(2, NO_TIME)

    def follow(self, time_ms: Times, next_ms: Times) -> tuple[Times, NDArray[np.bool_]]:
        """The newest sound time at each line, and which lines are far ahead of those around."""
        marks_ms, ahead = np.empty(len(time_ms), np.int64), np.empty(len(time_ms), np.bool_)
        _follow(np.concatenate([time_ms, next_ms[:LOOK_AHEAD]]), self._state, marks_ms, ahead)
        return marks_ms, ahead


def in_arrival_order(time_ms: Times) -> bool:
    """Whether times run forward but for stragglers, so that the log needs no sorting."""
    marks_ms, _ = Watermark().follow(time_ms, time_ms[:0])
    late = time_ms < marks_ms - GRACE_MS
    on_time = np.flatnonzero(np.concatenate([[True], ~late, [True]]))
    return bool(late.mean() <= _LATE_SHARE and np.diff(on_time).max() <= _LATE_RUN)
