"""Judges each report, and gives each accepted position to a track.

A fix that no track of its MMSI could have reached starts a new one, and is held until a second fix
confirms it. So a lone wild fix is rejected, even a vessel's first, and two vessels on one MMSI
get a track each.
"""

import math
from typing import Any

import numpy as np

from aiscast import kinds
from aiscast.rows import FIRST, GRACE_MS, NO_TIME, POINT, STALE, Rows
from aiscast.stages.clock import state as clock
from aiscast.stages.pace import forget_pace, hold_of, note_interval
from aiscast.stages.track_table import (
    ACCEPTED,
    BUCKET_BITS,
    CLOCK_AHEAD,
    COARSE,
    DUPLICATE,
    IMPOSSIBLE,
    LATE,
    NO_POSITION,
    NOT_A_VESSEL,
    RECENT,
    STRAY,
    SUPERSEDED,
    UNTIMED,
    TrackTable,
    Verdicts,
    expire,
    refuse,
    refuse_held,
    start_track,
)
from aiscast_models.durations import HOLD_MS, MINUTE_MS, SECOND_MS
from aiscast_models.geometry.geo import KNOT_M_S
from aiscast_models.geometry.sphere import between_m, bucket_of
from aiscast_models.kernels import exact, inlined, kernel

DUPLICATE_MS = 5 * SECOND_MS
MAX_SPEED_M_S = 60 * KNOT_M_S
POSITION_SLACK_M = 200.0
STAMP_SLACK_S = 60.0  # receivers stamp one transmission at different times
_LONG_RANGE_TYPE = 27
_ZEROS = np.zeros(1, POINT)
_BY_CLOCK = (ACCEPTED, UNTIMED, LATE, CLOCK_AHEAD, STRAY, SUPERSEDED)  # for each of its verdicts


@inlined
def _is_vessel(mmsi: int) -> bool:
    base_station = 2_000_000 <= mmsi < 8_000_000 or mmsi == 9_990_000
    aircraft = 111_200_000 <= mmsi < 111_800_000
    beacon = 970_000_000 <= mmsi < 980_000_000
    return 0 < mmsi < 990_000_000 and not (base_station or aircraft or beacon)


@inlined
def _is_distress_beacon(mmsi: int) -> bool:
    """A search and rescue transmitter, a man-overboard device or an EPIRB."""
    return mmsi // 1_000_000 in (970, 972, 974)


@exact
def _new_point(out: Verdicts) -> Any:
    out.points[out.lengths[0]] = _ZEROS[0]
    out.lengths[0] += 1
    return out.points[out.lengths[0] - 1]


@inlined
def _emit(out: Verdicts, report: Any, kind: int, slot: int, track: int, flags: int) -> None:
    point = _new_point(out)
    point.kind, point.flags, point.slot, point.track = kind, flags, slot, track
    point.time_ms, point.mmsi = report.time_ms, report.mmsi
    point.lon, point.lat = report.lon, report.lat
    point.sog_kn, point.cog_deg = report.sog_kn, report.cog_deg
    point.heading_deg, point.length_m = report.heading_deg, report.length_m
    point.ship_type, point.name, point.status = report.ship_type, report.name, report.status
    point.imo, point.callsign, point.beam_m = report.imo, report.callsign, report.beam_m
    point.draught_m, point.eta_ms = report.draught_m, report.eta_ms
    point.destination = report.destination
    point.plan_zone = report.plan_zone
    point.plan_from_s, point.plan_until_s = report.plan_from_s, report.plan_until_s


@inlined
def _place(state: TrackTable, out: Verdicts, report: Any, timing: Any) -> int:
    """Give a position report to the nearest track that can have made it; return the verdict."""
    fix = report.lon + 1000.0 * math.pi * report.lat
    speed_m_s = report.sog_kn * KNOT_M_S if report.sog_kn >= 0 else 0.0
    slack_s = STAMP_SLACK_S + timing.stall_ms / SECOND_MS
    best, best_m, newer = 0, np.inf, False
    slot = state.buckets[bucket_of(report.mmsi, BUCKET_BITS)]
    while slot:
        track = state.tracks[slot]
        if track.mmsi == report.mmsi:
            for k in range(RECENT):
                apart_ms = abs(report.time_ms - track.recent_ms[k])
                if apart_ms < DUPLICATE_MS and track.recent_fix[k] == fix:
                    return DUPLICATE
            if report.type == _LONG_RANGE_TYPE and report.time_ms - track.precise_ms < HOLD_MS:
                return COARSE
            newer |= track.time_ms >= report.time_ms
            east, north = between_m(track.lon, track.lat, report.lon, report.lat)
            distance_m = math.sqrt(east * east + north * north)
            reach_m = MAX_SPEED_M_S * abs(report.time_ms - track.time_ms) / SECOND_MS
            reach_m += POSITION_SLACK_M + slack_s * max(speed_m_s, track.speed_m_s)
            if distance_m <= reach_m:
                # A wild fix must not take over a real track's next report by being nearer.
                distance_m += reach_m if track.fixes == 1 else 0.0
                if distance_m < best_m:
                    best, best_m = slot, distance_m
        slot = track.next

    if best:
        newer = state.tracks[best].time_ms >= report.time_ms
    if newer and timing.flags & clock.OVERDUE:
        return LATE  # and has nothing to teach
    slot = best or start_track(state, out, report)
    track, pace = state.tracks[slot], state.paces[timing.source]
    if not best:
        pace.newcomers += 1
        track.wait_ms = hold_of(pace) + timing.lag_ms - HOLD_MS
    stale = report.time_ms <= track.time_ms
    if track.fixes == 1:
        _emit(out, state.held[slot], kinds.POSITION, slot, track.id, FIRST)
        out.inputs[ACCEPTED] += state.held[slot].inputs
    if track.fixes:
        _emit(out, report, kinds.POSITION, slot, track.id, STALE if stale else 0)
        out.inputs[ACCEPTED] += report.inputs
    track.recent_ms[track.fixes % RECENT] = report.time_ms
    track.recent_fix[track.fixes % RECENT] = fix
    track.fixes += 1
    if not stale:
        if track.fixes > 1:
            note_interval(pace, report.time_ms - track.time_ms, state.header[0].live)
        track.time_ms, track.lon, track.lat = report.time_ms, report.lon, report.lat
        track.speed_m_s = speed_m_s
        if report.type != _LONG_RANGE_TYPE:
            track.precise_ms = report.time_ms
    return ACCEPTED


@inlined
def _judge(state: TrackTable, out: Verdicts, report: Any, timing: Any) -> int:
    if report.kind in (kinds.SIGNAL, kinds.HEARTBEAT):
        out.inputs[ACCEPTED] += report.inputs
    elif report.kind == kinds.POSITION and _is_distress_beacon(report.mmsi):
        _emit(out, report, kinds.DISTRESS, 0, 0, 0)
        out.inputs[ACCEPTED] += report.inputs
    elif not _is_vessel(report.mmsi):
        return NOT_A_VESSEL
    elif report.kind == kinds.STATIC:
        _emit(out, report, kinds.STATIC, 0, 0, 0)
        out.inputs[ACCEPTED] += report.inputs
    elif math.isnan(report.lon) or math.isnan(report.lat):
        return NO_POSITION
    elif abs(report.lon) > 180 or abs(report.lat) > 90 or report.lon == report.lat == 0:
        return IMPOSSIBLE
    else:
        return _place(state, out, report, timing)
    return ACCEPTED


@kernel()
def _mark(out: Verdicts, kind: int, time_ms: int) -> None:
    point = _new_point(out)
    point.kind, point.time_ms, point.hold_ms = kind, time_ms, HOLD_MS


@exact
def judge(state: TrackTable, reports: Rows, timings: Rows, out: Verdicts) -> None:
    """`timings` is what the site's clock says of each report."""
    header = state.header[0]
    for i in range(len(reports)):
        report, timing = reports[i], timings[i]
        kind, pace = report.kind, state.paces[timing.source]
        if timing.flags & clock.NEW_SOURCE:
            forget_pace(pace)
        if kind == kinds.END:
            refuse_held(state, out)
            _mark(out, kinds.END, timing.now_ms)
            continue
        if kind == kinds.PLAN:
            _emit(out, report, kinds.PLAN, 0, 0, 0)
            out.inputs[ACCEPTED] += report.inputs
            continue
        if timing.verdict != clock.USE:
            if kind not in (kinds.SIGNAL, kinds.HEARTBEAT):
                refuse(out, report, _BY_CLOCK[timing.verdict])
            continue
        if timing.flags & clock.REWINDS:
            expire(state, out, -NO_TIME)
            _mark(out, kinds.REWIND, timing.now_ms)
        elif timing.now_ms // MINUTE_MS > header.clock_ms // MINUTE_MS:
            expire(state, out, timing.now_ms)
        header.clock_ms = timing.now_ms

        emitted = out.lengths[0]
        verdict = _judge(state, out, report, timing)
        if verdict != ACCEPTED:
            refuse(out, report, verdict)
        hold_ms = hold_of(pace) + timing.lag_ms
        if kind == kinds.STATIC:  # which may come from a source of its own, at no pace
            hold_ms = max(hold_ms, header.hold_ms)
        # What gave no point still tells later stages the time, and that the feed is alive.
        if kind == kinds.HEARTBEAT:
            if report.time_ms >= header.clock_ms - GRACE_MS:
                _emit(out, report, kinds.HEARTBEAT, 0, 0, 0)
        elif not timing.flags & clock.OVERDUE:
            news = report.time_ms != header.signal_ms or hold_ms != header.hold_ms
            if news and out.lengths[0] == emitted:
                _emit(out, report, kinds.SIGNAL, 0, 0, 0)
            header.signal_ms, header.hold_ms = report.time_ms, hold_ms
        for k in range(emitted, out.lengths[0]):
            point = out.points[k]
            point.hold_ms, point.delay_ms = hold_ms, timing.delay_ms
