"""Finds vessels that move as wind and current would move them: slowly, steadily and one way.

`dragging` and `drifting` tell these runs apart by what came before, and by where they are.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import NO_TIME, Rows
from aiscast.stages.forecast.alerts.tracks import FIX, Tracks, mark
from aiscast.stages.forecast.alerts.vessel_rule import SIGN
from aiscast.stages.forecast.port.stays import StayNews
from aiscast.stages.forecast.step import Step
from aiscast.stored.state import State, Stateful
from aiscast_models.durations import MINUTE_MS, SECOND_MS
from aiscast_models.geometry.geo import KNOT_M_S
from aiscast_models.geometry.sphere import between_m, norm
from aiscast_models.kernels import exact, inlined

SLOWEST_KN, FASTEST_KN = 0.2, 3.5
UNDER_WAY_KN = 4.5
SHORTEST_MS = 5 * MINUTE_MS
MINUTES_PER_DOUBT = 5
_FASTEST_SURE_KN = 3.0
_LEAST_STAY_MIN = 10
_SPELL_MS = 20 * MINUTE_MS  # a longer pause ends a spell under way
# A leg is long enough to see through GPS noise, whatever the rate of reports.
_LEG_M, _LEG_MS, _LONGEST_LEG_MS = 50.0, 50 * SECOND_MS, 9 * MINUTE_MS
_SAME_WAY = math.cos(math.radians(50))

WATCHED = np.dtype(
    [
        ("track", "i8"),
        ("heard_ms", "i8"),
        ("leg", FIX),  # where the present leg began
        ("start", FIX),  # and the run
        ("stay", FIX),  # the middle of its last stay, and the last time that it was in that
        ("stay_ms", "i8"),  # when that began
        ("swing_m", "f8"),
        ("sailed_ms", "i8"),  # the last time that it was under way
        ("sailed_kn", "f8"),  # its top speed then
        ("legs", "i8"),
        ("path_m", "f8"),
        ("squares", "f8"),  # the sum of each leg's metres times its speed
        ("ahead_m", "f8"),  # how much of the path was made bow first; NaN without a heading
        ("first_heading_deg", "f8"),
    ]
)
RUN = np.dtype(
    [
        ("row", "i8"),
        ("start", FIX),
        ("minutes", "f8"),
        ("legs", "i8"),
        ("metres", "f8"),
        ("speed_kn", "f8"),
        ("straight", "f8"),  # the distance over the path's length
        ("unsteady", "f8"),  # the speed's deviation over its mean
        ("ahead", "f8"),  # 1 bow first, 0 sideways, -1 astern; NaN without a heading
        ("turned_deg", "f8"),
        ("sailed_min", "f8"),  # how long before the run it was last under way
        ("sailed_kn", "f8"),
        ("lay_min", "f8"),  # and was last in a stay
        ("stay_min", "f8"),  # how long it had lain there
        ("swing_m", "f8"),
        ("from_stay_m", "f8"),  # how far from its middle the run began
        ("to_stay_m", "f8"),  # and has led
    ]
)


@inlined
def _restart(watched: Any, fix: Any, heading_deg: float) -> None:
    mark(watched.start, fix)
    watched.legs, watched.first_heading_deg = 0, heading_deg
    watched.path_m = watched.squares = watched.ahead_m = 0.0


@exact
def _follow(table: Rows, rows: Rows, stays: Rows, runs: Rows) -> int:
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        if row.kind != kinds.POSITION:
            continue
        watched = table[row.slot]
        leg, start, stay = watched.leg, watched.start, watched.stay
        if watched.track != row.track:
            watched.track, watched.sailed_kn = row.track, 0.0
            watched.heard_ms = watched.sailed_ms = stay.time_ms = NO_TIME
        if stays[i].kind:
            stay.time_ms, stay.lon, stay.lat = row.time_ms, stays[i].lon, stays[i].lat
            watched.stay_ms, watched.swing_m = stays[i].start_ms, stays[i].swing_m
        if row.time_ms - watched.heard_ms > 2 * row.hold_ms:
            mark(leg, row)
            _restart(watched, row, row.heading_deg)
        watched.heard_ms, leg_ms = row.time_ms, row.time_ms - leg.time_ms
        if leg_ms < _LEG_MS:
            continue
        east, north = between_m(leg.lon, leg.lat, row.lon, row.lat)
        leg_m = norm(east, north)
        if leg_m < _LEG_M and leg_ms < _LONGEST_LEG_MS:
            continue
        speed_kn = leg_m / KNOT_M_S * SECOND_MS / leg_ms

        if speed_kn >= UNDER_WAY_KN:
            lately = row.time_ms - watched.sailed_ms < _SPELL_MS
            watched.sailed_kn = max(speed_kn, watched.sailed_kn if lately else 0.0)
            watched.sailed_ms = row.time_ms
        if not SLOWEST_KN <= speed_kn <= FASTEST_KN:
            _restart(watched, row, row.heading_deg)
            mark(leg, row)
            continue
        if watched.legs:
            x, y = between_m(start.lon, start.lat, leg.lon, leg.lat)
            mean_kn = watched.path_m / KNOT_M_S * SECOND_MS / (leg.time_ms - start.time_ms)
            alike = abs(speed_kn - mean_kn) < 0.25 + 0.4 * mean_kn
            if not alike or x * east + y * north < _SAME_WAY * leg_m * norm(x, y):
                _restart(watched, leg, row.heading_deg)
        heading = math.radians(row.heading_deg)
        watched.legs += 1
        watched.path_m += leg_m
        watched.squares += leg_m * speed_kn
        watched.ahead_m += east * math.sin(heading) + north * math.cos(heading)
        mark(leg, row)

        if row.time_ms - start.time_ms >= SHORTEST_MS and watched.legs >= 2:
            run, count = runs[count], count + 1
            run.row, run.legs = i, watched.legs
            mark(run.start, start)
            run.minutes = (row.time_ms - start.time_ms) / MINUTE_MS
            x, y = between_m(start.lon, start.lat, row.lon, row.lat)
            run.metres, run.speed_kn = norm(x, y), watched.path_m / KNOT_M_S / 60 / run.minutes
            run.unsteady = math.sqrt(max(watched.squares / watched.path_m / run.speed_kn - 1, 0.0))
            run.straight = run.metres / watched.path_m
            run.ahead = watched.ahead_m / watched.path_m
            run.turned_deg = abs((row.heading_deg - watched.first_heading_deg + 540) % 360 - 180)
            run.lay_min = (start.time_ms - stay.time_ms) / MINUTE_MS
            run.sailed_min = (start.time_ms - watched.sailed_ms) / MINUTE_MS
            run.sailed_kn = watched.sailed_kn
            run.stay_min = (min(stay.time_ms, start.time_ms) - watched.stay_ms) / MINUTE_MS
            if run.stay_min < _LEAST_STAY_MIN:  # none, or the run itself was taken for one
                run.stay_min, run.lay_min = 0.0, math.inf
            run.swing_m = watched.swing_m
            x, y = between_m(stay.lon, stay.lat, start.lon, start.lat)
            run.from_stay_m = norm(x, y)
            x, y = between_m(stay.lon, stay.lat, row.lon, row.lat)
            run.to_stay_m = norm(x, y)
    return count


class SlowRuns(NamedTuple):
    """Shared on every step: a RUN for each report that ends a leg of one."""

    runs: Rows


class SlowRunFinder(Stateful):
    """Follows each track's present run."""

    name = "slow_runs"

    def __init__(self) -> None:
        self._tracks = Tracks(WATCHED)

    def follow(self, step: Step) -> SlowRuns:
        rows, runs = step.rows, np.empty(len(step.rows), RUN)
        stays = step.required(StayNews).stays
        return SlowRuns(runs[: _follow(self._tracks.holding(rows), rows, stays, runs)])

    def _save(self) -> State:
        return self._tracks.save()

    def _restore(self, state: State) -> None:
        self._tracks.restore(state)


def outlasts(runs: Rows, least_min: float, doubts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each run has gone on for long enough to overcome its doubts."""
    return runs["minutes"] >= least_min + MINUTES_PER_DOUBT * np.maximum(doubts, -1)


def signs(runs: Rows, sure: NDArray[np.bool_], detail: NDArray[np.float64]) -> Rows:
    found = np.zeros(len(runs), SIGN)
    for name in ("row", "metres", "speed_kn"):
        found[name] = runs[name]
    found["since_ms"], found["detail"] = runs["start"]["time_ms"], np.rint(detail)
    found["sure"] = sure & (runs["speed_kn"] < _FASTEST_SURE_KN)
    return found
