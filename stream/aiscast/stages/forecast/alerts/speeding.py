"""`speeding`: a vessel is over a zone's speed limit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import DERIVED, Rows
from aiscast.site.site import Site
from aiscast.stages.forecast.alerts.rule import Alert
from aiscast.stages.forecast.alerts.tracks import FIX, Tracks, mark
from aiscast.stages.forecast.alerts.vessel_rule import SIGN, VesselRule, note
from aiscast.stages.forecast.step import Step
from aiscast.stored.state import State
from aiscast_models.durations import MINUTE_MS, SECOND_MS
from aiscast_models.geometry import box_grid
from aiscast_models.geometry.box_grid import BoxGrid
from aiscast_models.geometry.geo import KNOT_M_S
from aiscast_models.geometry.outlines import Outlines, crossing, holds
from aiscast_models.geometry.sphere import between_m, norm
from aiscast_models.kernels import exact

TOLERANCE_KN = 0.5  # so that a vessel which holds the limit is left alone
_MOST_ZONES = 4  # that one report is judged by

LAST = np.dtype([("track", "i8"), ("fix", FIX), ("sog_kn", "f8")])


@exact
def _watch(
    lasts: Rows,
    zones: Outlines,
    grid: BoxGrid,
    limits_kn: NDArray[np.float64],
    rows: Rows,
    near: NDArray[np.int64],
    signs: Rows,
) -> int:
    """The zones come in the order of their limits, the lowest first."""
    count, lowest_kn = 0, limits_kn[0]
    for i in range(len(rows)):
        row = rows[i]
        if row.kind != kinds.POSITION:
            continue
        last, first = lasts[row.slot], count
        if row.sog_kn > lowest_kn and last.track == row.track:
            span_ms = row.time_ms - last.fix.time_ms
            lon, lat = last.fix.lon, last.fix.lat
            if span_ms > row.hold_ms:
                lon, lat = row.lon, row.lat
            east, north = between_m(lon, lat, row.lon, row.lat)
            made_kn = norm(east, north) / KNOT_M_S * SECOND_MS / span_ms
            # One wrong speed proves nothing: the report before or the way made must agree.
            both_kn = min(row.sog_kn, last.sog_kn)
            agreed_kn = both_kn if row.flags & DERIVED else max(both_kn, min(row.sog_kn, made_kn))
            for k in range(box_grid.near(grid, lon, lat, row.lon, row.lat, near)):
                zone, speed_kn = near[k], 0.0
                if row.sog_kn <= limits_kn[zone] or count == first + _MOST_ZONES:
                    continue
                if holds(zones, zone, row.lon, row.lat):
                    speed_kn = agreed_kn
                elif crossing(zones, zone, lon, lat, row.lon, row.lat) <= 1:
                    speed_kn = min(both_kn, made_kn)  # it cannot have slowed down in between
                if speed_kn > limits_kn[zone]:
                    note(signs[count], i, row.time_ms, zone, 0.0, row.sog_kn)
                    signs[count].sure = speed_kn > limits_kn[zone] + TOLERANCE_KN
                    count += 1
        last.track, last.sog_kn = row.track, row.sog_kn if row.sog_kn >= 0 else 0.0
        mark(last.fix, row)
    return count


class Speeding(VesselRule):
    """One alert for each vessel and zone, even one that it crosses between two reports."""

    name = "speeding"
    quiet_ms = 5 * MINUTE_MS
    ended = "is no longer speeding,"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        limited = [zone for zone in site.zones if zone.speed_limit_kn]
        self._zones = sorted(limited, key=lambda zone: zone.speed_limit_kn or 0)
        self._limits_kn = np.array([zone.speed_limit_kn for zone in self._zones], float)
        self._outlines = Outlines.of([zone.shape for zone in self._zones])
        self._grid = BoxGrid.of(self._outlines.boxes) if self._zones else None
        self._lasts = Tracks(LAST)

    def signs(self, step: Step) -> Rows:
        if not self._grid:
            return np.empty(0, SIGN)
        rows, near = step.rows, np.empty(len(self._zones), np.int64)
        signs = np.empty(_MOST_ZONES * len(rows), SIGN)
        lasts = self._lasts.holding(rows)
        count = _watch(lasts, self._outlines, self._grid, self._limits_kn, rows, near, signs)
        return signs[:count]

    def subjects(self, step: Step, signs: Rows) -> list[str]:
        pairs = zip(signs["detail"].tolist(), super().subjects(step, signs), strict=True)
        return [f"{self._zones[zone].id}/{track}" for zone, track in pairs]

    def describe(self, point: Any, sign: Any) -> tuple[str, Alert]:
        zone = self._zones[sign["detail"]]
        limit = f"where the limit is {zone.speed_limit_kn:g} kn"
        return f"is making {sign['speed_kn']:.1f} kn in {zone.label}, {limit}", {"zone": zone.id}

    def _save(self) -> State:
        return super()._save() | self._lasts.save()

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._lasts.restore(state)
