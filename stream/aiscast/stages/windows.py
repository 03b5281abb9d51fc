"""The clock of the 15-minute windows, and the vessel-seconds inside one."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from aiscast import rows as kinds
from aiscast.rows import DAY_MS, GRACE_MS, HOLD_MS, MINUTE_MS, NO_TIME, WINDOW_MS, Rows
from aiscast.site.locator import Locator, locate

MAX_GAP_MS = DAY_MS  # the windows of a longer silence are left out

CLOCK = np.dtype([(name, "i8") for name in ("now_ms", "heard_ms", "open_ms", "unclosed_ms")])
# A valid message. One that is not an accepted position has track 0.
FIX = np.dtype([("time_ms", "i8"), ("track", "i8"), ("lon", "f8"), ("lat", "f8")])

# What can fall due before a row is applied.
MINUTE = 0  # event time has entered a new minute
PASSED = 1  # event time has passed a window's end
CLOSED = 2  # and its grace too


@njit(cache=True)
def _advance(clock: Any, passed_ms: int, closed_ms: int, row: int, events: list) -> None:
    """Pass the windows that end by `passed_ms`, and close those that end by `closed_ms`."""
    while True:
        if clock.unclosed_ms < clock.open_ms and clock.unclosed_ms + WINDOW_MS <= closed_ms:
            events.append((row, CLOSED, clock.unclosed_ms, 0))
            clock.unclosed_ms += WINDOW_MS
        elif clock.open_ms + WINDOW_MS <= passed_ms:
            events.append((row, PASSED, clock.open_ms, 0))
            clock.open_ms += WINDOW_MS
        else:
            return


@njit(cache=True, nogil=True)
def schedule(clocks: Rows, points: Rows) -> NDArray[np.int64]:
    """[event, (the row that it precedes, its kind, its time, when the feed was last heard)]."""
    clock = clocks[0]
    events = [(0, 0, 0, 0)]
    for i in range(len(points)):
        kind, time_ms = points[i].kind, points[i].time_ms
        if kind == kinds.END:
            if clock.now_ms != NO_TIME:
                end_ms = (clock.now_ms // WINDOW_MS + 1) * WINDOW_MS
                _advance(clock, end_ms, end_ms, i, events)
            continue
        if time_ms > clock.now_ms:
            if time_ms - clock.now_ms > MAX_GAP_MS:
                if clock.now_ms != NO_TIME:
                    end_ms = ((clock.now_ms + HOLD_MS) // WINDOW_MS + 1) * WINDOW_MS
                    _advance(clock, end_ms, end_ms, i, events)
                clock.open_ms = clock.unclosed_ms = time_ms // WINDOW_MS * WINDOW_MS
            if time_ms >= min(clock.open_ms, clock.unclosed_ms + GRACE_MS) + WINDOW_MS:
                _advance(clock, time_ms, time_ms - GRACE_MS, i, events)
            if time_ms // MINUTE_MS > clock.now_ms // MINUTE_MS:
                events.append((i, MINUTE, time_ms // MINUTE_MS * MINUTE_MS, clock.heard_ms))
            clock.now_ms = time_ms
        if kind != kinds.HEARTBEAT:
            clock.heard_ms = max(clock.heard_ms, time_ms)
    table = np.empty((len(events) - 1, 4), np.int64)
    for e in range(len(table)):
        table[e, 0], table[e, 1], table[e, 2], table[e, 3] = events[e + 1]
    return table


@njit(cache=True, nogil=True)
def integrate(
    fixes: Rows, known: NDArray[np.int64], starts_ms: NDArray[np.int64], nodes: Locator
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """For each window, from its first `known` fixes: milliseconds observed [window], and
    vessel-milliseconds and distinct vessels [window, node]. Windows come in order of time."""
    observed_ms = np.zeros(len(known), np.int64)
    held_ms = np.zeros((len(known), len(nodes.outlines.boxes)), np.int64)
    vessels = np.zeros_like(held_ms)
    first = 0
    for w, start_ms in enumerate(starts_ms):
        end_ms = start_ms + WINDOW_MS
        while first < known[w] and fixes[first].time_ms <= start_ms - HOLD_MS:
            first += 1
        span = fixes[first : known[w]]
        keys = np.empty(len(span), np.int64)
        for i in range(len(span)):
            keys[i] = span[i].time_ms
        by_time = np.argsort(keys, kind="mergesort")

        alive_ms = start_ms
        for i in range(len(span)):
            fix = span[by_time[i]]
            until_ms = min(fix.time_ms + HOLD_MS, end_ms)
            observed_ms[w] += max(until_ms - max(fix.time_ms, alive_ms), 0)
            alive_ms = max(alive_ms, until_ms)
            keys[i] = fix.track
        order = by_time[np.argsort(keys, kind="mergesort")]

        counted = np.zeros(len(nodes.outlines.boxes), np.int64)
        for i in range(len(span)):
            fix = span[order[i]]
            until_ms = min(fix.time_ms + HOLD_MS, end_ms)
            if i + 1 < len(span) and span[order[i + 1]].track == fix.track:
                until_ms = min(until_ms, span[order[i + 1]].time_ms)
            if fix.track and until_ms > max(fix.time_ms, start_ms):
                node = locate(nodes, fix.lon, fix.lat)
                if node >= 0:
                    held_ms[w, node] += until_ms - max(fix.time_ms, start_ms)
                    vessels[w, node] += counted[node] != fix.track
                    counted[node] = fix.track
    return observed_ms, held_ms, vessels
