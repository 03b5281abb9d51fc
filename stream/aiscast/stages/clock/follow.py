"""Moves a site's time along its rows, and stops at one that raises a question.

The time is the newest trusted stamp. On a live feed it also runs on with the host's clock, less
the delay of the promptest source.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import GRACE_MS, NO_TIME, Rows
from aiscast.stages.clock import state
from aiscast.stages.clock.state import MAX_LATE_MS, NEAR_MS, PROMPT_MS
from aiscast_models.durations import DAY_MS, HOLD_MS, HOUR_MS, MINUTE_MS, SECOND_MS, WINDOW_MS
from aiscast_models.kernels import inlined, kernel

STEADY_MS = 20 * SECOND_MS  # how long a delay, a lead or a wrong time must last to be believed
_STALL_MS, _BACKLOG_MS = 45 * SECOND_MS, 75 * SECOND_MS
_LIGHT = 256  # fewer messages than this say little of a feed's usual gaps
_MAX_LAG_MS = 2 * HOUR_MS


@inlined
def leap_limit_ms(gap_ms: int, weight: int, live: bool) -> int:
    """How far one report may move the site's time."""
    return max(2 * gap_ms, HOUR_MS if weight < _LIGHT else NEAR_MS if live else HOUR_MS // 2)


@inlined
def _minutes(span_ms: int, most_ms: int) -> int:
    """Whole minutes, so that jitter changes no record. A prompt feed has none."""
    return min(-(-span_ms // MINUTE_MS) * MINUTE_MS, most_ms) if span_ms > PROMPT_MS else 0


@kernel()
def _move(clock: Any, timing: Any) -> None:
    if timing.time_ms > clock.now_ms:
        step_ms = timing.time_ms - clock.now_ms
        clock.gap_ms = max(clock.gap_ms - step_ms // 4, step_ms if step_ms <= HOUR_MS else 0)
        clock.now_ms = timing.time_ms
    if clock.told_ms - clock.now_ms > GRACE_MS:
        timing.flags |= state.REWINDS
        clock.rewound_ms = clock.told_ms - clock.now_ms if clock.weight > 1 else 0
        clock.told_ms = clock.now_ms
    clock.told_ms, timing.now_ms = max(clock.told_ms, clock.now_ms), clock.now_ms
    if timing.arrival_ms != NO_TIME:
        timing.delay_ms = _minutes(clock.host_ms - clock.now_ms, 20 * DAY_MS)


@kernel()
def _promptest_ms(sources: Rows, but: int, otherwise_ms: int) -> int:
    """The least delay among the sources that were heard last."""
    heard_ms, delay_ms = NO_TIME, -NO_TIME
    for k in range(1, len(sources)):
        heard_ms = max(heard_ms, sources[k].heard_ms)
    for k in range(1, len(sources)):
        source = sources[k]
        if k != but and source.period_ms != NO_TIME and source.heard_ms >= heard_ms - HOLD_MS:
            delay_ms = min(delay_ms, source.delay_ms)
    return otherwise_ms if delay_ms == -NO_TIME else delay_ms


@kernel()
def _beat(clock: Any, sources: Rows, timing: Any) -> None:
    clock.delay_ms = _promptest_ms(sources, state.ARCHIVE, clock.delay_ms)
    timing.time_ms = timing.arrival_ms - (clock.delay_ms if abs(clock.delay_ms) > PROMPT_MS else 0)
    if clock.now_ms - max(timing.time_ms, clock.host_ms) <= WINDOW_MS:
        clock.ahead_since_ms = NO_TIME
    elif clock.ahead_since_ms == NO_TIME:
        clock.ahead_since_ms = clock.host_ms
    elif clock.host_ms - clock.ahead_since_ms >= STEADY_MS:
        clock.now_ms, clock.ahead_since_ms = timing.time_ms, NO_TIME
        for k in range(len(sources)):
            sources[k].newest_ms = NO_TIME


@kernel()
def _find(sources: Rows, key: int, row: Any, timing: Any) -> int:
    """A new source takes the place of the one that has been silent longest."""
    oldest = 1
    for k in range(1, len(sources)):
        if sources[k].key == key:
            return k
        if sources[k].heard_ms < sources[oldest].heard_ms:
            oldest = k
    source = sources[oldest]
    source.key, source.name, source.heard_ms = key, row.source, timing.arrival_ms
    source.newest_ms = source.period_ms = source.lead_since_ms = source.stall_until_ms = NO_TIME
    timing.flags |= state.NEW_SOURCE
    return oldest


@kernel()
def _is_ahead(clock: Any, sources: Rows, timing: Any) -> bool:
    """A stamp after its own arrival is believed if its source's stamps all are, and keep so."""
    source, lead_ms = sources[timing.source], timing.time_ms - timing.arrival_ms
    known = source.period_ms != NO_TIME
    if known:
        usual = lead_ms <= max(-source.delay_ms, 0) + PROMPT_MS
    else:
        usual = timing.time_ms <= max(timing.arrival_ms, clock.now_ms) + NEAR_MS
    if not usual:
        if source.lead_since_ms == NO_TIME or abs(lead_ms - source.lead_ms) > NEAR_MS:
            source.lead_since_ms, source.lead_ms = timing.arrival_ms, lead_ms
        far = lead_ms > NEAR_MS
        if far and _promptest_ms(sources, int(timing.source), -lead_ms) + lead_ms > NEAR_MS:
            return True  # another source sides with the host
        if timing.arrival_ms - source.lead_since_ms < (NEAR_MS if far and known else STEADY_MS):
            return True
        timing.answered |= state.LEAP
    source.lead_since_ms = NO_TIME
    return False


@kernel()
def _measure(clock: Any, source: Any, timing: Any) -> int:
    """Learn the source's delay. Gives how far behind the site's time it runs."""
    arrival_ms, delay_ms = timing.arrival_ms, timing.arrival_ms - timing.time_ms
    if source.period_ms == NO_TIME:
        source.period_ms, source.delay_ms, source.least_ms = arrival_ms, delay_ms, delay_ms
        source.measured_ms = arrival_ms
    elif arrival_ms - source.period_ms >= STEADY_MS:
        source.period_ms, source.delay_ms, source.least_ms = arrival_ms, source.least_ms, delay_ms
    source.least_ms = min(source.least_ms, delay_ms)
    source.delay_ms = min(source.delay_ms, delay_ms)
    if not timing.flags & state.STAMPED:
        silence_ms = arrival_ms - source.heard_ms
        if silence_ms > _STALL_MS:
            source.stall_ms = min(silence_ms, HOUR_MS)
            source.stall_until_ms = arrival_ms + source.stall_ms // 4
        timing.stall_ms = source.stall_ms if arrival_ms <= source.stall_until_ms else 0
    source.heard_ms = arrival_ms
    return _minutes(clock.now_ms - (arrival_ms - source.delay_ms), _MAX_LAG_MS)


@inlined
def _live_question(clock: Any, source: Any, timing: Any) -> int:
    """A stamp needs no other witness if the host, or its source's usual delay, bears it out."""
    if not timing.flags & state.STAMPED:
        return state.BACKLOG if timing.arrival_ms - source.heard_ms > _BACKLOG_MS else 0
    delay_ms = timing.arrival_ms - timing.time_ms
    usual = source.period_ms != NO_TIME and delay_ms >= source.delay_ms - PROMPT_MS
    return 0 if usual or abs(delay_ms) <= PROMPT_MS else _leap_question(clock, timing)


@inlined
def _leap_question(clock: Any, timing: Any) -> int:
    limit_ms = leap_limit_ms(clock.gap_ms, clock.weight, timing.arrival_ms != NO_TIME)
    return state.LEAP if timing.time_ms - clock.now_ms > limit_ms or not clock.weight else 0


@kernel(nogil=True)
def follow(
    clocks: Rows, sources: Rows, rows: Rows, keys: NDArray[np.int64], timings: Rows, start: int
) -> tuple[int, int]:
    """Fill in `timings` from `start`. Gives the row that it stopped at, and its question."""
    clock = clocks[0]
    for i in range(start, len(rows)):
        kind, timing = rows[i].kind, timings[i]
        live, timing.now_ms = timing.arrival_ms != NO_TIME, clock.now_ms
        if kind in (kinds.PLAN, kinds.END) or timing.verdict != state.USE:
            continue
        if timing.time_ms == NO_TIME:
            timing.verdict = state.UNTIMED
            continue
        if live:
            if clock.host_ms != NO_TIME and abs(timing.arrival_ms - clock.host_ms) > GRACE_MS:
                return i, state.HOST_STEP
            clock.host_ms = max(clock.host_ms, timing.arrival_ms)
        if kind == kinds.HEARTBEAT:
            if live:
                _beat(clock, sources, timing)
            _move(clock, timing)
            continue
        if kind == kinds.STATIC and live and timing.time_ms < timing.arrival_ms - GRACE_MS:
            # Services stamp particulars with when they last changed, which is no one's delay.
            timing.time_ms = timing.arrival_ms if clock.now_ms == NO_TIME else clock.now_ms
            _move(clock, timing)
            continue

        if live:
            timing.source = _find(sources, keys[i], rows[i], timing)
        source = sources[timing.source]
        if live and not timing.answered and _is_ahead(clock, sources, timing):
            timing.verdict, source.heard_ms = state.AHEAD, timing.arrival_ms
            continue
        question = _live_question(clock, source, timing) if live else _leap_question(clock, timing)
        if question & ~timing.answered:
            return i, question
        newest_ms = min(source.newest_ms, timing.arrival_ms) if live else clock.now_ms
        if clock.weight and timing.time_ms < newest_ms - MAX_LATE_MS:
            # A service's first reply has the last position of vessels that are long gone.
            since_ms = timing.arrival_ms if source.period_ms == NO_TIME else source.measured_ms
            first = live and timing.arrival_ms - since_ms < state.FIRST_REPLY_MS
            timing.verdict = state.SUPERSEDED if first else state.TOO_LATE
            continue

        if not clock.weight and timing.time_ms < clock.now_ms - GRACE_MS:
            clock.now_ms = timing.time_ms  # only heartbeats had put it there
        # A site hears one or more of the messages from outside it in each second.
        if kind != kinds.SIGNAL or timing.time_ms // SECOND_MS != clock.second:
            clock.weight = min(clock.weight + 1, state.MAX_WEIGHT)
        clock.second = timing.time_ms // SECOND_MS
        source.newest_ms = max(source.newest_ms, timing.time_ms)
        _move(clock, timing)
        lag_ms = _measure(clock, source, timing) if live else 0
        behind_ms = clock.now_ms // SECOND_MS * SECOND_MS - timing.time_ms
        if behind_ms > GRACE_MS + lag_ms:
            timing.flags |= state.OVERDUE
            lag_ms = _minutes(behind_ms, _MAX_LAG_MS) if live else 0
        timing.lag_ms = lag_ms
    return len(rows), 0
