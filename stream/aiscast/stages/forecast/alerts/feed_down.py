"""`feed_down`: nothing at all is heard."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import NO_TIME, Rows
from aiscast.site.site import Site
from aiscast.stages.forecast.alerts.rule import Clear, Raise, Rule
from aiscast.stages.forecast.step import Step
from aiscast.stages.pace import silence_limit_ms
from aiscast.stored.fields import fit
from aiscast.stored.state import State
from aiscast_models.durations import HOUR_MS
from aiscast_models.kernels import inlined, kernel

FEED = np.dtype(
    [("alive_ms", "i8"), ("heard_ms", "i8"), ("down_ms", "i8"), ("down", "?")], align=True
)
GIVE_UP_MS = HOUR_MS


class FeedStatus(NamedTuple):
    """The feed after each row of a step, for the rules that come later."""

    down: NDArray[np.bool_]
    alive_ms: NDArray[np.int64]  # since when it has been up
    heard_ms: NDArray[np.int64]
    hold_ms: NDArray[np.int64]


@inlined
def is_lost(feed: FeedStatus, row: int, now_ms: int, heard_ms: int) -> bool:
    """Whether to give up on a vessel. None can be missed while nothing at all is heard."""
    silent_ms = now_ms - max(heard_ms, feed.alive_ms[row])
    return not feed.down[row] and silent_ms >= max(GIVE_UP_MS, 3 * feed.hold_ms[row])


@kernel(nogil=True)
def _follow(feeds: Rows, rows: Rows, status: FeedStatus) -> None:
    feed = feeds[0]
    for i in range(len(rows)):
        row = rows[i]
        minute = row.kind == kinds.HEARTBEAT
        if minute or row.kind == kinds.POSITION:
            heard_ms = row.heard_ms if minute else row.time_ms
            if feed.heard_ms == NO_TIME:
                feed.heard_ms = feed.alive_ms = row.time_ms
            if heard_ms > feed.heard_ms:
                if feed.down:
                    # A backlog brings old times, and the feed was down all the same.
                    feed.down, feed.alive_ms = False, max(heard_ms, feed.down_ms)
                feed.heard_ms = heard_ms
            if minute and row.time_ms - feed.heard_ms > silence_limit_ms(row.hold_ms):
                feed.down, feed.down_ms = True, row.time_ms
        status.down[i], status.alive_ms[i] = feed.down, feed.alive_ms
        status.heard_ms[i], status.hold_ms[i] = feed.heard_ms, row.hold_ms


class FeedDown(Rule):
    """No valid message has come for longer than the feed's pace explains."""

    name = "feed_down"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._feed = np.array([(NO_TIME, NO_TIME, NO_TIME, False)], FEED)

    def check(self, step: Step) -> Iterator[Raise | Clear]:
        count, (alive_ms, _, _, down) = len(step.rows), self._feed[0].tolist()
        status = FeedStatus(np.empty(count, np.bool_), *np.empty((3, count), np.int64))
        _follow(self._feed, step.rows, status)
        step.share(status)
        back = np.diff(status.alive_ms, prepend=alive_ms) != 0
        for row in np.flatnonzero(back | np.diff(status.down, prepend=down)).tolist():
            heard_ms = int(status.heard_ms[row])
            if back[row]:
                yield Clear(row, "", int(status.alive_ms[row]), "The feed is back after {span}")
            if status.down[row]:
                message = f"No AIS message has been heard since {self.clock(heard_ms)}"
                limit_ms = silence_limit_ms(int(status.hold_ms[row]))
                yield Raise(row, "", heard_ms + limit_ms, message, since_ms=heard_ms)

    def _save(self) -> State:
        return {"feed": self._feed.copy()}

    def _restore(self, state: State) -> None:
        self._feed = fit(state["feed"], FEED)
