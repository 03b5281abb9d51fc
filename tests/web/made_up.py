"""A made-up fleet on a grid of nodes."""

import itertools

import numpy as np
import shapely
from shapely.geometry import mapping

from aiscast.rows import SECOND_MS, Decoded, blank_reports
from aiscast.runners.embedded import Pipeline
from aiscast.site.site import parse_site
from aiscast.stages.forecast.choice import ModelChoice
from aiscast_models import geo

START_MS = 1_700_000_100_000  # the start of a window
CENTRE = np.array([4.0, 52.0])
REPORT_S = 60


def baseline_pipeline(site):
    return Pipeline([site], ModelChoice(trajectory="dead-reckoning", flow="persistence"))


def grid_site(name="grid"):
    corners = itertools.product(np.arange(-4, 4) / 10, np.arange(-3, 3) / 12)
    boxes = [shapely.box(*(CENTRE + low), *(CENTRE + low + (1 / 10, 1 / 12))) for low in corners]
    features = [{"properties": {"id": i}, "geometry": mapping(box)} for i, box in enumerate(boxes)]
    return parse_site(name, {"features": features})


def fleet(vessels, from_s, to_s):
    """The reports of vessels that sail in wide circles."""
    index = np.tile(np.arange(vessels), to_s // REPORT_S + 1)
    time_s = np.arange(len(index)) // vessels * REPORT_S + index * REPORT_S / vessels
    due = (from_s <= time_s) & (time_s < to_s)
    index, time_s = index[due], time_s[due]
    east, north, turn = np.random.default_rng(0).uniform(-1, 1, (vessels, 3))[index].T
    angle = np.pi * turn + time_s / 1000  # 5 m/s on a radius of 5 km
    offset_m = np.column_stack([22 * east + 5 * np.sin(angle), 22 * north + 5 * np.cos(angle)])
    rows = blank_reports(len(index))
    rows["time_ms"], rows["mmsi"] = START_MS + SECOND_MS * time_s, 244_000_000 + index
    rows["lon"], rows["lat"] = geo.moved(CENTRE, 1000 * offset_m).T
    rows["sog_kn"], rows["cog_deg"] = 9.7, (np.degrees(angle) + 90) % 360
    rows["name"] = np.char.add(b"VESSEL ", index.astype("S"))
    return Decoded(rows)
