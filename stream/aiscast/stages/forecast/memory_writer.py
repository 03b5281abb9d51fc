"""Writes the traffic into the route memory, and notes what each forecast may see of it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import FIRST, MOVING, NO_TIME, ORIGIN, POINT, Rows, join
from aiscast.stages.forecast.step import Step
from aiscast.stages.slots import with_room
from aiscast.stored.fields import fit
from aiscast.stored.state import FROZEN, State, Stateful
from aiscast_models.durations import DAY_MS, MINUTE_MS, SECOND_MS
from aiscast_models.geometry.geo import KNOT_M_S
from aiscast_models.kernels import exact, inlined, kernel
from aiscast_models.memory import store
from aiscast_models.memory.store import INDEXED, PRESENT, QUERY, RESTING, Memory, sample_at

SETTLED_MS = 90 * MINUTE_MS  # a vessel at rest this long is taken to stay
_UNDER_WAY_MS, _AT_REST_MS = 30 * MINUTE_MS, DAY_MS  # the longest outage that a belief outlasts
_CARRIED_MS = 45 * MINUTE_MS  # and so is one unheard for longer than the projection reaches back
_CHUNK_SAMPLES = 1 << 13  # the unit in which the memory is saved
# A step ends at any of these, which bounds its working memory and what it adds to the ring.
_STEP_SAMPLES, _STEP_PRESENT, _STEP_TOTALS = 1 << 13, 1 << 15, 1 << 15

HEAD = np.dtype(
    [
        ("last", POINT),
        ("sample", "i8"),
        ("rest_ms", "i8"),
        ("outage_ms", "i8"),  # how much of the time since `last` the whole feed was silent
        ("stored", "?"),
        ("live", "?"),
    ],
    align=True,
)


@kernel()
def _store(memory: Memory, head: Any, flags: int) -> None:
    number, point = memory.span[1], head.last
    memory.span[1] += 1
    sample = sample_at(memory.samples, number)
    sample.time_ms, sample.lon, sample.lat = point.time_ms, point.lon, point.lat
    sample.east_m_s = sample.north_m_s = 0
    if point.sog_kn >= 0 and point.cog_deg >= 0:
        course = math.radians(point.cog_deg)
        sample.east_m_s = point.sog_kn * KNOT_M_S * math.sin(course)
        sample.north_m_s = point.sog_kn * KNOT_M_S * math.cos(course)
    sample.rest_s = (point.time_ms - head.rest_ms) / SECOND_MS
    sample.mmsi = point.mmsi
    sample.length_m = int(min(point.length_m, 1000)) if point.length_m > 0 else 0
    sample.ship_type = point.ship_type if 0 < point.ship_type < 100 else 0
    sample.flags = flags | (0 if point.flags & MOVING else RESTING)
    sample.back = number - head.sample if head.sample >= memory.span[0] else 0
    store.link(memory, number)
    head.sample, head.stored = number, True


@inlined
def _note(memory: Memory, heads: Rows, lasts: Rows, point: Any) -> None:
    """Keep a sample a minute under way, and ever fewer at rest."""
    head = heads[point.slot]
    moving = point.flags & MOVING
    was_moving = head.last.flags & MOVING
    if head.last.track != point.track:
        head.sample, head.live, head.rest_ms = 0, False, point.time_ms
    elif head.live and point.time_ms - head.last.time_ms > max(head.last.hold_ms, point.hold_ms):
        _store(memory, head, store.lost_after(head.last.hold_ms))
        head.live = False
    elif moving and not was_moving and not head.stored:
        _store(memory, head, 0)  # the end of the stop
    if moving or was_moving:
        head.rest_ms = point.time_ms
    due = point.flags & ORIGIN or not head.live or head.sample < memory.span[0]
    if not due and not moving:
        kept = sample_at(memory.samples, head.sample)
        wait_ms = max(kept.rest_s * SECOND_MS, MINUTE_MS)
        due = point.time_ms - kept.time_ms >= wait_ms
    lasts[point.slot] = point
    head.stored, head.live, head.outage_ms = False, True, 0
    if due:
        _store(memory, head, 0 if point.flags & FIRST else INDEXED)


@kernel()
def _excuse(heads: Rows, excused_ms: NDArray[np.int64], mark: Any) -> None:
    """An outage changes no belief about who is there: it counts towards no vessel's silence."""
    if mark.time_ms - mark.heard_ms > mark.hold_ms // 2:
        outage_ms = max(mark.time_ms - max(mark.heard_ms, excused_ms[0]), 0)
        excused_ms[0] = max(excused_ms[0], mark.time_ms)
        for slot in range(len(heads)):
            heads[slot].outage_ms += outage_ms


@inlined
def _is_lost(head: Any, now_ms: int) -> bool:
    silent_ms = now_ms - head.last.time_ms
    patience_ms = _UNDER_WAY_MS if head.last.flags & MOVING else _AT_REST_MS
    return silent_ms - min(head.outage_ms, patience_ms) > head.last.hold_ms


@exact
def _record(
    memory: Memory,
    heads: Rows,
    lasts: Rows,
    excused_ms: NDArray[np.int64],
    rows: Rows,
    queries: Rows,
    present: Rows,
) -> tuple[int, int]:
    """Apply rows up to a step's limits. Each ORIGIN and TICK row gets its query. Returns how many
    rows were applied, and how much of `present` is filled."""
    span, first_sample = memory.span, memory.span[1]
    ticks = count = totals = 0
    for i in range(len(rows)):
        row, query = rows[i], queries[i]
        if row.kind == kinds.POSITION:
            _note(memory, heads, lasts, row)
            store.forget(memory)
            query.sample = query.visible = heads[row.slot].sample
        elif row.kind == kinds.REWIND:
            if i:
                return i, count  # it begins a step
            excused_ms[0] = NO_TIME
            for slot in range(len(heads)):
                if heads[slot].live:
                    _store(memory, heads[slot], store.LOST)
                heads[slot].live, heads[slot].last.track = False, 0
        elif row.kind == kinds.HEARTBEAT:
            _excuse(heads, excused_ms, row)
        elif row.kind == kinds.TICK:
            _excuse(heads, excused_ms, row)
            for slot in range(len(heads)):
                head = heads[slot]
                if head.live and _is_lost(head, row.time_ms):
                    _store(memory, head, store.lost_after(head.last.hold_ms))
                    head.live = False
                elif head.live:
                    settled = head.last.time_ms - head.rest_ms >= SETTLED_MS
                    settled |= row.time_ms - head.last.time_ms > _CARRIED_MS
                    if not settled and not head.stored:
                        _store(memory, head, INDEXED)
                    entry = present[count]
                    entry.tick, entry.sample = ticks, 0 if settled else head.sample
                    entry.lon, entry.lat = head.last.lon, head.last.lat
                    count += 1
            ticks += 1
            store.forget(memory)
            query.visible = span[1]
        totals += row.kind == kinds.TOTAL
        query.floor, query.until_ms = span[0], row.time_ms
        full = span[1] - first_sample >= _STEP_SAMPLES or totals >= _STEP_TOTALS
        if full or count >= _STEP_PRESENT:
            return i + 1, count
    return len(rows), count


@kernel()
def _relink(memory: Memory) -> None:
    for number in range(memory.span[0], memory.span[1]):
        store.link(memory, number)


class MemoryWriter(Stateful):
    """Owns the route memory, and cuts the traffic into steps."""

    name = "memory"

    def __init__(self, ring_samples: int = store.RING_SAMPLES) -> None:
        self.memory = Memory.empty(ring_samples)
        self._heads = np.zeros(2, HEAD)  # a field of one row would be a type of its own to Numba
        self._excused_ms = np.array([NO_TIME])  # how far outages have been counted

    @property
    def active(self) -> int:
        """How many tracks were heard within the hold time of the newest."""
        last, live = self._heads["last"], self._heads["live"]
        heard_ms = last["time_ms"][live]
        return int((heard_ms + last["hold_ms"][live] >= heard_ms.max(initial=0)).sum())

    def steps(self, rows: Rows) -> Iterator[Step]:
        """Record the rows. A step's queries may be answered until the next step is taken."""
        while len(rows):
            step = self._step(rows[: 8 * _STEP_SAMPLES])
            rows = rows[len(step.rows) :]
            yield step

    def _step(self, rows: Rows) -> Step:
        heads = self._heads = with_room(self._heads, rows)
        queries = np.zeros(len(rows), QUERY)
        present = np.empty(_STEP_PRESENT + len(heads), PRESENT)
        applied, count = _record(
            self.memory, heads, heads["last"], self._excused_ms, rows, queries, present
        )
        return Step(rows[:applied], self.memory, queries[:applied], present[:count].copy())

    def _save(self) -> State:
        oldest, count = self.memory.span.tolist()
        state: State = {"heads": self._heads.copy(), "span": self.memory.span.copy()}
        state["excused_ms"] = self._excused_ms.copy()
        for start in range(oldest - oldest % _CHUNK_SAMPLES, count, _CHUNK_SAMPLES):
            size, at = min(_CHUNK_SAMPLES, count - start), start % len(self.memory.samples)
            chunk = join([self.memory.samples[at : at + size]])
            chunk["on"] = chunk["older"] = 0
            state[f"{FROZEN if size == _CHUNK_SAMPLES else ''}samples-{start}"] = chunk
        return state

    def _restore(self, state: State) -> None:
        self._heads = fit(state["heads"], HEAD)
        self._excused_ms[:] = state.get("excused_ms", NO_TIME)
        self.memory.span[:] = state["span"]
        for name, chunk in state.items():
            if "samples-" in name:
                at = int(name.rpartition("-")[2]) % len(self.memory.samples)
                self.memory.samples[at : at + len(chunk)] = fit(chunk, store.SAMPLE)
        _relink(self.memory)
