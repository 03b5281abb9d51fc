"""`off_route`: a large ship has left the water that large ships use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast.rows import NO_TIME, Rows
from aiscast.site.site import Site
from aiscast.stages.forecast.alerts.rule import Alert
from aiscast.stages.forecast.alerts.tracks import Tracks
from aiscast.stages.forecast.alerts.vessel_rule import SIGN, VesselRule, note
from aiscast.stages.forecast.alerts.waters import SEEN_M, is_large, nearest_passages
from aiscast.stages.forecast.step import Indices, Step
from aiscast.stored.state import State
from aiscast_models.durations import MINUTE_MS
from aiscast_models.geometry.locator import OUTSIDE, Locator
from aiscast_models.geometry.sphere import norm
from aiscast_models.kernels import exact

ON_M = 300.0  # a ship follows a route while two others have passed this close, along its course
OFF_M = 500.0  # and has left it when no two have passed this close
WIDTHS = 5.0  # nor within this many times the usual distance to those two
UNDER_WAY_KN = 3.0
_TURNED, _CHANNEL_M = 0.96, 120.0  # outside a narrow channel, it must turn away by 16 degrees
_FOLLOWED_MS = 2 * MINUTE_MS
_LEFT_WITHIN_MS = 30 * MINUTE_MS
_LEFT, _ROUTE_ENDED = 1, 2  # the others went on together; or they stopped or fanned out

SHIP = np.dtype(
    [
        ("track", "i8"),
        ("heard_ms", "i8"),
        ("on_ms", "i8"),  # when it last followed a route
        ("followed_ms", "i8"),  # and for how long
        ("width_m", "f8"),
        ("off", "i8"),  # reports in a row
        ("left", "i8"),  # 0 while it is near the others
    ]
)


@exact
def _watch(
    ships: Rows, rows: Rows, chosen: Indices, passages: Rows, free: NDArray[np.bool_], signs: Rows
) -> int:
    count = 0
    for k in range(len(chosen)):
        row, nearest, second = rows[chosen[k]], passages[k, 0], passages[k, 1]
        ship = ships[row.slot]
        if ship.track != row.track:
            ship.track, ship.heard_ms, ship.on_ms, ship.off = row.track, NO_TIME, NO_TIME, 0
        gap_ms, ship.heard_ms = row.time_ms - ship.heard_ms, row.time_ms
        lately = row.time_ms - ship.on_ms <= max(_LEFT_WITHIN_MS, 2 * row.hold_ms)
        if second.metres <= ON_M and min(abs(nearest.along), abs(second.along)) > 0.8:
            if not lately:
                ship.followed_ms, ship.width_m = 0, second.metres
            elif gap_ms <= row.hold_ms and ship.on_ms == row.time_ms - gap_ms:
                ship.followed_ms += gap_ms
            ship.on_ms, ship.left = row.time_ms, 0
            ship.width_m += 0.1 * (second.metres - ship.width_m)
        if not ship.left and nearest.metres > ON_M:
            apart_m = norm(nearest.east_m - second.east_m, nearest.north_m - second.north_m)
            if abs(nearest.along) < 0.9:  # inside a bend, the two may lie on either hand
                apart_m = second.metres - nearest.metres
            unseen = nearest.metres > SEEN_M  # in one leap, between two reports
            together = second.metres < SEEN_M and nearest.through and apart_m < ON_M
            astray = abs(nearest.along) < _TURNED or ship.width_m < _CHANNEL_M
            ship.left = _LEFT if unseen or (together and astray) else _ROUTE_ENDED
        far_m = min(max(OFF_M, WIDTHS * ship.width_m), SEEN_M)
        off = second.metres > far_m and nearest.metres > ON_M and not free[k]
        ship.off = ship.off + 1 if off else 0
        if off and ship.on_ms != NO_TIME:
            note(signs[count], chosen[k], ship.on_ms, 0, second.metres, row.sog_kn)
            left = lately and ship.followed_ms >= _FOLLOWED_MS and ship.left == _LEFT
            signs[count].sure = left and ship.off >= 2 and row.sog_kn >= UNDER_WAY_KN
            count += 1
    return count


class OffRoute(VesselRule):
    """Routes are the tracks of large ships in the route memory, so a new site starts silent."""

    name = "off_route"
    quiet_ms = 15 * MINUTE_MS
    ended = "is no longer under way off the route,"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._ships = Tracks(SHIP)
        self._stops = Locator.of([z.shape for z in site.zones if z.role in ("berth", "anchorage")])

    def signs(self, step: Step) -> Rows:
        large = is_large.py_func(step.origins["ship_type"], step.origins["length_m"])
        rows, points = step.origin_rows[large], step.origins.compress(large)
        signs = np.empty(len(rows), SIGN)
        if not len(rows):
            return signs
        passages = nearest_passages(step, rows, points, large=True, enough_m=OFF_M / WIDTHS)
        free = self._stops.find(points["lon"], points["lat"]) != OUTSIDE
        return signs[: _watch(self._ships.holding(points), step.rows, rows, passages, free, signs)]

    def describe(self, point: Any, sign: Any) -> tuple[str, Alert]:
        metres = sign["metres"]
        far = f"{round(metres, -1):.0f} m" if metres < SEEN_M else f"over {SEEN_M:.0f} m"
        left = f"left the route of large ships after {self.clock(sign['since_ms'])}"
        return f"{left}, and is making {sign['speed_kn']:.0f} kn {far} from it", {}

    def _save(self) -> State:
        return super()._save() | self._ships.save()

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._ships.restore(state)
