"""How often a source reports each vessel, and so how long one of its reports stands.

A feed is polled while most reports follow their vessel's last by over four minutes. One outage
cannot make it so: that gives each vessel one long interval, and it takes three.
"""

from typing import Any

import numpy as np

from aiscast_models.durations import HOLD_MS, MAX_HOLD_MS, MINUTE_MS
from aiscast_models.kernels import inlined, kernel

_SLOW_MS = 4 * MINUTE_MS  # no transponder waits over three minutes
_FEWEST = 4  # long intervals that show a polled feed
_UNKNOWN_HOLD_MS = 20 * MINUTE_MS
_MINUTES = MAX_HOLD_MS // MINUTE_MS // 2
_ROUNDS = 128  # the intervals remembered for each vessel

PACE = np.dtype(
    [
        ("lead", "i8"),  # of long intervals over short ones, within bounds
        ("interval_ms", "i8"),  # three in four of the long ones are no longer; 0 before the first
        ("mean_ms", "f8"),  # of the recent ones, long or short; 0 before the first
        ("newcomers", "i8"),  # how many tracks it has started
        ("minutes", "i4", _MINUTES),  # how many long ones there were of each length
    ],
    align=True,
)


@kernel()
def forget_pace(pace: Any) -> None:
    pace.lead = pace.interval_ms = pace.newcomers = pace.mean_ms = 0
    for minute in range(_MINUTES):
        pace.minutes[minute] = 0


@kernel()
def note_interval(pace: Any, interval_ms: int, tracks: int) -> None:
    """Learn from the time between two reports of one of `tracks` vessels."""
    pace.mean_ms += (interval_ms - pace.mean_ms) / (tracks + 1 if pace.mean_ms else 1)
    bound = 2 * tracks + 6 * _FEWEST
    if interval_ms <= _SLOW_MS:
        pace.lead = max(pace.lead - 1, -bound)
        return
    pace.lead = min(pace.lead + 1, bound)
    if pace.lead <= 0:
        return
    pace.minutes[min((interval_ms - 1) // MINUTE_MS, _MINUTES - 1)] += 1
    total = below = 0
    for minute in range(_MINUTES):
        total += pace.minutes[minute]
    for minute in range(_MINUTES):
        if 4 * below < 3 * total:
            pace.interval_ms = (minute + 1) * MINUTE_MS
        below += pace.minutes[minute]
        if total > _ROUNDS * tracks:
            pace.minutes[minute] //= 2


@inlined
def hold_of(pace: Any) -> int:
    """Two intervals, so that one report may be missed."""
    if pace.lead >= _FEWEST or (pace.lead > 0 and pace.newcomers >= _FEWEST):
        return max(2 * pace.interval_ms, HOLD_MS)
    # Many vessels and none of them twice is what a first poll looks like.
    return _UNKNOWN_HOLD_MS if not pace.mean_ms and pace.newcomers >= _FEWEST else HOLD_MS


@inlined
def silence_limit_ms(hold_ms: int) -> int:
    """After how long a silent feed is down. Polls come less evenly than transmissions."""
    return max(min(2 * hold_ms - HOLD_MS, MAX_HOLD_MS), hold_ms)


@inlined
def gap_limit_ms(hold_ms: int) -> int:
    """After how long a silent vessel's track has a gap: 10 minutes on a dense feed."""
    return hold_ms * 5 // 3
