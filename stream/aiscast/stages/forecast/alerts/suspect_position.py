"""`suspect_position`: positions that circle as spoofed ones do, or that keep jumping."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast import kinds
from aiscast.rows import DERIVED, Rows, join
from aiscast.site.site import Site
from aiscast.stages.forecast.alerts.circles import ARC, find_circles
from aiscast.stages.forecast.alerts.rule import Alert
from aiscast.stages.forecast.alerts.tracks import FIX, Tracks, mark
from aiscast.stages.forecast.alerts.vessel_rule import SIGN, VesselRule, note
from aiscast.stages.forecast.step import Indices, Step
from aiscast.stored.fields import fit
from aiscast.stored.state import State
from aiscast_models.durations import HOUR_MS, MINUTE_MS, SECOND_MS
from aiscast_models.geometry.geo import KNOT_M_S
from aiscast_models.geometry.sphere import between_m, norm
from aiscast_models.kernels import exact

JUMP_M = 2000.0
JUMPS = 4  # each within an hour of the one before; there and back again is one wrong spell
_SLACK_KN, _SLACK_S = 15.0, 90.0  # over its own speed, and for receivers' differing stamps
_FORGOTTEN_MS = 3 * HOUR_MS

SENDER = np.dtype(
    [
        ("mmsi", "i8"),
        ("track", "i8"),
        ("last", FIX),
        ("sog_kn", "f8"),
        ("jumps", "i8"),
        ("first_ms", "i8"),  # of those jumps
        ("jumped_ms", "i8"),
    ]
)


@exact
def _find_jumps(senders: Rows, rows: Rows, chosen: Indices, places: Indices, signs: Rows) -> int:
    """Each sign's `detail` is minus the number of jumps."""
    count = 0
    for k in range(len(chosen)):
        row, sender = rows[chosen[k]], senders[places[k]]
        span_ms, sog_kn = abs(row.time_ms - sender.last.time_ms), 0.0
        if row.sog_kn > 0 and not row.flags & DERIVED:
            sog_kn = row.sog_kn
        if span_ms <= HOUR_MS:
            east, north = between_m(sender.last.lon, sender.last.lat, row.lon, row.lat)
            metres = norm(east, north)
            # Only between reports in quick succession does a vessel's own speed bound it.
            quick = span_ms <= 3 * MINUTE_MS and not row.flags & DERIVED
            top_kn = 1.5 * max(sog_kn, sender.sog_kn) + _SLACK_KN if quick else 60.0
            reach_m = top_kn * KNOT_M_S * (span_ms / SECOND_MS + _SLACK_S)
            if metres > JUMP_M and (metres > reach_m or row.track != sender.track):
                if row.time_ms - sender.jumped_ms > HOUR_MS:
                    sender.jumps, sender.first_ms = 0, row.time_ms
                sender.jumps, sender.jumped_ms = sender.jumps + 1, row.time_ms
                note(signs[count], chosen[k], sender.first_ms, -sender.jumps, metres, 0.0)
                signs[count].sure = sender.jumps >= JUMPS
                count += 1
        sender.track, sender.sog_kn = row.track, sog_kn
        mark(sender.last, row)
    return count


class SuspectPosition(VesselRule):
    """One alert for the MMSI, however many tracks it has."""

    name = "suspect_position"
    quiet_ms = HOUR_MS
    ended = "no longer gives suspect positions,"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._arcs = Tracks(ARC)
        self._senders = np.zeros(1, SENDER)  # by MMSI, and a last one that is above them all
        self._senders["mmsi"] = self._senders["last"]["time_ms"] = np.iinfo(np.int64).max
        self._mmsis = self._senders["mmsi"].copy()

    def signs(self, step: Step) -> Rows:
        rows, signs = step.rows, np.empty(2 * len(step.rows), SIGN)
        count = find_circles(self._arcs.holding(rows), rows, signs)
        chosen = np.flatnonzero(step.kinds == kinds.POSITION)
        places = self._places(rows["mmsi"][chosen])
        count += _find_jumps(self._senders, rows, chosen, places, signs[count:])
        if len(step.ticks):
            heard_ms = self._senders["last"]["time_ms"]
            self._keep(self._senders.compress(heard_ms > step.tick_ms[-1] - _FORGOTTEN_MS))
        return signs.take(np.argsort(signs["row"][:count], kind="stable"))

    def _places(self, mmsis: NDArray[np.int32]) -> Indices:
        places = np.searchsorted(self._mmsis, mmsis)
        if not len(unknown := mmsis[self._mmsis[places] != mmsis]):
            return places
        unknown = np.unique(unknown)
        added = np.zeros(len(unknown), SENDER)
        added["mmsi"] = unknown
        senders = join([self._senders, added])
        self._keep(senders.take(np.argsort(senders["mmsi"], kind="stable")))
        return np.searchsorted(self._mmsis, mmsis)

    def _keep(self, senders: Rows) -> None:
        self._senders, self._mmsis = senders, senders["mmsi"].copy()

    def subjects(self, step: Step, signs: Rows) -> list[str]:
        return list(map(str, step.rows["mmsi"][signs["row"]].tolist()))

    def describe(self, point: Any, sign: Any) -> tuple[str, Alert]:
        since, metres, detail = self.clock(sign["since_ms"]), sign["metres"], sign["detail"]
        if detail < 0:
            jumped = f"has jumped between distant places {-detail} times since {since}"
            return f"{jumped}, last by {metres / 1000:.1f} km: its MMSI is shared or faked", {}
        circled = f"has gone round a circle of {metres:.0f} m radius since {since}"
        return f"{circled}, exact to {detail} m, as spoofed positions do", {}

    def _save(self) -> State:
        return super()._save() | self._arcs.save() | {"senders": self._senders.copy()}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._arcs.restore(state)
        self._keep(fit(state["senders"], SENDER))
