"""How a vessel has been getting on in the last hour and a half."""

import numpy as np

from aiscast_models.durations import MINUTE_MS
from aiscast_models.geometry.sphere import between_m, norm
from aiscast_models.kernels import lean
from aiscast_models.memory.store import RESTING, Table, sample_at

SPANS_MS = (10 * MINUTE_MS, 30 * MINUTE_MS, 90 * MINUTE_MS)
_LEG_MS = 30 * MINUTE_MS

# A vessel for which a forecast is due.
VESSEL = np.dtype(
    [
        # The caller gives these.
        ("sample", "i8"),  # its newest in the route memory
        ("floor", "i8"),  # the oldest there that it may see
        ("visits", "i8"),  # how many it may see
        ("time_ms", "i8"),
        ("stay_ms", "i8"),  # the start of the stay that it is in, or 0
        ("lon", "f8"),
        ("lat", "f8"),
        ("east_m_s", "f8"),
        ("north_m_s", "f8"),
        ("length_m", "f8"),
        ("mmsi", "i4"),
        ("ship_type", "i4"),
        # From its track.
        ("speed_m_s", "f8", len(SPANS_MS)),  # the mean while under way, over each span
        ("top_m_s", "f8"),
        ("unsteady_m_s", "f8"),  # the root of the variance of its speed
        ("heard_ms", "f8"),
        ("moving_ms", "f8"),
        ("unbroken_ms", "f8"),  # under way since it last came to rest
        ("then_lon", "f8", 2),  # where it was at the start of the first two spans
        ("then_lat", "f8", 2),
        ("run_m", "f8", 2),  # and how far it has sailed since
        ("moved_m", "f8", (2, 2)),  # east and north
        # From the chart.
        ("node", "i8"),
        ("then_node", "i8"),
        ("cruise_m_s", "f8"),
        # From the visits.
        ("type", "i4"),
        ("size", "i4"),
        ("stays", "f8"),  # of its own that are remembered
        ("since_stay_s", "f8"),
        ("precedents", "f8"),  # their weight
        ("own_precedents", "f8"),
        ("stopping", "f8"),  # the weight of those that began a stay within the horizon
        ("stopping_s", "f8"),  # and how soon
    ],
    align=True,
)


@lean
def measure(samples: Table, vessels: Table) -> None:
    """Fills in the fields that come from the track."""
    for vessel in vessels:
        now_m_s = norm(vessel.east_m_s, vessel.north_m_s)
        lon, lat, speed, age_ms = vessel.lon, vessel.lat, now_m_s, 0
        number, span, halted = vessel.sample, 0, False
        # The present speed counts as a few seconds, in case there is no more.
        weight, total, squares, run_m = 5000.0, 5000 * now_m_s, 5000 * now_m_s**2, 0.0
        vessel.top_m_s = now_m_s
        while span < len(SPANS_MS):
            more = number >= vessel.floor
            if more:
                sample = sample_at(samples, number)
                leg_ms = vessel.time_ms - sample.time_ms - age_ms
                more = leg_ms <= _LEG_MS
            if more:
                earlier = norm(sample.east_m_s, sample.north_m_s)
                halted = halted or sample.flags & RESTING > 0
                vessel.heard_ms += leg_ms
                vessel.unbroken_ms += 0 if halted else leg_ms
                if not sample.flags & RESTING:
                    mean = (earlier + speed) / 2
                    weight, total = weight + leg_ms, total + leg_ms * mean
                    squares += leg_ms * (earlier**2 + speed**2) / 2
                    vessel.moving_ms += leg_ms
                    vessel.top_m_s = max(vessel.top_m_s, earlier)
                    run_m += mean * leg_ms / 1000
                lon, lat, speed, age_ms = sample.lon, sample.lat, earlier, age_ms + leg_ms
                number = number - sample.back if sample.back else 0
            while span < len(SPANS_MS) and (not more or age_ms >= SPANS_MS[span]):
                vessel.speed_m_s[span] = total / weight
                if span < 2:
                    east, north = between_m(lon, lat, vessel.lon, vessel.lat)
                    vessel.moved_m[span, 0], vessel.moved_m[span, 1] = east, north
                    vessel.then_lon[span], vessel.then_lat[span] = lon, lat
                    vessel.run_m[span] = max(run_m, norm(east, north))
                span += 1
        vessel.unsteady_m_s = max(squares / weight - (total / weight) ** 2, 0.0) ** 0.5
