"""How far time has got in a log, whose lines may be late or stamped by a wrong clock."""

import numpy as np
from numpy.typing import NDArray

from aiscast.rows import GRACE_MS, NO_TIME
from aiscast_models.durations import MINUTE_MS
from aiscast_models.kernels import exact

Times = NDArray[np.int64]
Flags = NDArray[np.bool_]

AHEAD_MS = 5 * MINUTE_MS
_LOOK_AHEAD = 1000  # lines
_NEARBY, _WITNESSES = 100, 3
_LATE_SHARE = 0.25
_SHORT_RUN, _LONG_RUN = 4, 200


@exact
def _is_ahead(time_ms: Times, i: int, mark_ms: int, wrong_ms: int) -> bool:
    """Whether the lines after a leap forward carry on from before it."""
    after = min(len(time_ms) - i - 1, _LOOK_AHEAD)
    if after < _NEARBY and abs(time_ms[i] - wrong_ms) < AHEAD_MS:
        return True  # too near the end to tell, but this clock was wrong a moment ago
    wanted = min(_WITNESSES, (after + 1) // 2)
    if mark_ms == NO_TIME:  # with no lines before, a few stragglers are not enough
        after = min(after, 20)
        wanted = (after + 2) // 3
    for step in range(1, after + 1):
        if mark_ms - GRACE_MS < time_ms[i + step] < time_ms[i] - AHEAD_MS:
            wanted -= 1
            if wanted == 0:
                return True
        elif step > _NEARBY:  # far on, only a run of such lines counts
            wanted = _NEARBY
    return False


@exact
def _follow(time_ms: Times, state: Times, marks_ms: Times, ahead: Flags) -> None:
    mark_ms, wrong_ms = state[0], state[1]
    for i in range(len(marks_ms)):
        ahead[i] = time_ms[i] - AHEAD_MS > mark_ms and _is_ahead(time_ms, i, mark_ms, wrong_ms)
        if ahead[i]:
            wrong_ms = time_ms[i]
        elif time_ms[i] > wrong_ms - AHEAD_MS:
            mark_ms, wrong_ms = max(mark_ms, time_ms[i]), NO_TIME
        else:
            mark_ms = max(mark_ms, time_ms[i])
        marks_ms[i] = mark_ms
    state[0], state[1] = mark_ms, wrong_ms


class Watermark:
    """Follows the stamps of one log, block after block."""

    def __init__(self) -> None:
        self._state = np.full(2, NO_TIME)

    def follow(self, time_ms: Times, next_ms: Times) -> tuple[Times, Flags]:
        """The newest sound time at each line, and which lines are far ahead of those around."""
        marks_ms, ahead = np.empty(len(time_ms), np.int64), np.empty(len(time_ms), np.bool_)
        _follow(np.concatenate([time_ms, next_ms[:_LOOK_AHEAD]]), self._state, marks_ms, ahead)
        return marks_ms, ahead


class Disorder:
    """Tells a log in the order of arrival, stragglers and all, from one in some other order."""

    def __init__(self) -> None:
        self._lines = self._late = self._run = 0
        self.first_ms = self.last_ms = NO_TIME

    def add(self, time_ms: Times, marks_ms: Times, ahead: Flags) -> None:
        if len(time_ms):
            self.first_ms = self.first_ms if self._lines else int(time_ms.min())
            self.last_ms = int(marks_ms[-1])
        late = time_ms < marks_ms - GRACE_MS
        in_place = np.flatnonzero(np.concatenate([[True], ~(late | ahead), [True]]))
        self._lines, self._late = self._lines + len(late), self._late + int(late.sum())
        self._run = max(self._run, int(np.diff(in_place).max()) - 1)

    @property
    def long_run(self) -> bool:
        return self._run > _LONG_RUN

    @property
    def needs_sorting(self) -> bool:
        return self.long_run or self._late > _LATE_SHARE * self._lines

    @property
    def suspect(self) -> bool:
        """Whether a sample like this calls for a look at every line."""
        return self._run > _SHORT_RUN or self._late >= _LATE_SHARE / 2 * self._lines
