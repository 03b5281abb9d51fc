import numpy as np
import pytest

from aiscast.site.site import parse_site
from aiscast_models.geometry import geo
from tests.traffic import (
    MMSI,
    area,
    assert_same,
    collection,
    fix,
    in_order,
    run,
    sail,
    site_of,
    tick,
)

WATER = area("water", -9000, 9000, kind="zone")
SHIP = {"ship_type": 70, "length_m": 180}
KN = geo.KNOT_M_S


def alerts(*parts, until_s=4 * 3600, site=None):
    alive = [tick(second) for second in range(0, until_s, 60)]
    return run(in_order(*parts, alive), site or site_of(WATER))["alerts"]


def story(found):
    return [(alert["kind"], alert["state"]) for alert in found]


def once(kind):
    return [(kind, "raised"), (kind, "cleared")]


def go(start_s, minutes, from_m, knots, course_deg, every_s=60, **fields):
    course = np.radians(course_deg)
    velocity = knots * KN * np.array([np.sin(course), np.cos(course)])
    motion = {"sog_kn": knots, "cog_deg": course_deg} | fields
    seconds = range(every_s, minutes * 60 + 1, every_s)
    return [fix(start_s + t, *(from_m + velocity * t), **motion) for t in seconds]


def lane():
    """Three ships east along one line, in the first hour and a half."""
    return [
        row
        for k in (1, 2, 3)
        for row in sail(600 * k, 600 * k + 3600, -9000, north_m=20 * k, mmsi=MMSI + k, **SHIP)
    ]


def beacon(mmsi=970_010_001, status=14):
    return [fix(t, 100, mmsi=mmsi, status=status) for t in range(60, 600, 60)]


def dragging(knots=1.0, every_s=60, heading_deg=0, **fields):
    lying = go(0, 120, (0, 0), 0, 0, 180, heading_deg=heading_deg, **fields)
    return lying + go(7200, 40, (0, 0), knots, 170, every_s, heading_deg=heading_deg, **fields)


def drifting(knots=1.0, north_m=0, **fields):
    under_way = sail(6000, 7200, -6000, north_m=north_m, heading_deg=90, **fields)
    return under_way + go(7200, 40, (0, north_m), knots, 20, heading_deg=110, **fields)


def turning_off(**fields):
    return sail(6000, 7200, -6000, **fields) + go(7200, 12, (0, 0), 10, 30, **fields)


def circling(radius_m=400, wobble_m=0):
    seconds = np.arange(0, 2400, 30)
    angle = seconds * 15 * KN / radius_m
    radius_m = radius_m + wobble_m * np.sin(2.3 * angle)
    places = zip(seconds, radius_m * np.sin(angle), radius_m * np.cos(angle), strict=True)
    return [fix(*place, sog_kn=15) for place in places]


def jumping(times):
    return [fix(60 * k, 40_000 * (k // 3 % 2), sog_kn=0) for k in range(3 * times + 3)]


@pytest.mark.parametrize(("prefix", "device"), [(970, "SART"), (972, "overboard"), (974, "EPIRB")])
def test_a_beacon_is_raised_at_its_first_report_and_is_no_vessel(prefix, device):
    found = alerts(beacon(prefix * 10**6 + 1))
    assert story(found) == once("distress")
    assert device in found[0]["message"]
    assert "heard at 12:01 UTC at 52.0000°N 4.0015°E" in found[0]["message"]
    assert not run(in_order(beacon()))["vessels"]


def test_a_beacon_under_test_is_no_distress():
    assert alerts(beacon(status=15)) == []


def test_clock_times_are_those_of_the_site():
    site = parse_site("port", collection(WATER) | {"timezone": "Europe/Amsterdam"})
    assert "13:01 CET" in alerts(beacon(), site=site)[0]["message"]


def limited(west_m=1000, east_m=4000):
    zone = area("z", west_m, east_m, kind="zone", speed_limit=8)
    zone["properties"]["name"] = "Inner harbour"
    return site_of(zone)


def test_speeding_names_the_zone_and_both_speeds():
    found = alerts(sail(0, 1200), site=limited())
    assert story(found) == once("speeding")
    assert found[0]["zone"] == "z"
    assert found[0]["message"].endswith("9.7 kn in Inner harbour, where the limit is 8 kn")


def test_speeding_through_a_zone_between_two_reports():
    assert story(alerts(sail(0, 600, every_s=60), site=limited(1000, 1100))) == once("speeding")


def test_holding_the_limit_or_one_wrong_speed_is_no_speeding():
    reports = sail(0, 1500, m_s=8.3 * KN)
    reports[20]["sog_kn"] = 30
    assert alerts(reports, site=limited()) == []


@pytest.mark.parametrize(
    "how", [SHIP, SHIP | {"knots": 0.5, "every_s": 180}, {"heading_deg": np.nan, "every_s": 10}]
)
def test_dragging(how):
    found = alerts(dragging(**how))
    assert story(found) == once("dragging")
    assert "kn since 14:00 UTC, from where it lay 1 h 57 min" in found[0]["message"]


def test_swinging_to_the_tide_or_weighing_anchor_is_no_dragging():
    angle = np.radians(np.clip(np.arange(200) - 120, 0, 30) * 6)
    swing = [
        fix(60 * k, 300 * np.sin(a), 300 * np.cos(a), heading_deg=180 + np.degrees(a), **SHIP)
        for k, a in enumerate(angle)
    ]
    assert alerts(swing) == []
    leaving = go(0, 120, (0, 0), 0, 0, **SHIP) + go(7200, 15, (0, 0), 2, 0, heading_deg=0, **SHIP)
    assert alerts(leaving, go(8100, 20, (0, 926), 9, 0, heading_deg=0, **SHIP)) == []


@pytest.mark.parametrize("how", [SHIP, {"knots": 0.5}, {"knots": 2.6, "status": 2}])
def test_drifting_in_a_lane(how):
    found = alerts(lane(), drifting(**how))
    assert story(found) == once("drifting")
    assert found[0]["message"].endswith("kn since 14:00 UTC, after making 10 kn")


def test_a_tug_that_carries_her_way_before_she_drifts_is_caught():
    under_way = sail(6000, 7200, -6000, ship_type=52)
    coasting = go(7200, 11, (0, 0), 4, 90, ship_type=52)
    adrift = go(7860, 24, (660 * 4 * KN, 0), 1, 20, ship_type=52)
    assert story(alerts(lane(), under_way, coasting, adrift)) == once("drifting")


def test_drifting_where_no_one_passes_is_left_alone():
    assert alerts(lane(), drifting(north_m=3000, **SHIP)) == []


def test_only_a_large_ship_is_off_route_and_only_from_a_known_one():
    found = alerts(lane(), turning_off(**SHIP))
    assert story(found) == once("off_route")
    assert "left the route of large ships after 14:00 UTC" in found[0]["message"]
    assert alerts(lane(), turning_off(ship_type=70, length_m=40)) == []
    assert alerts(turning_off(**SHIP)) == []


def test_a_ship_may_sail_on_where_the_known_route_ends_or_turn_into_an_anchorage():
    assert alerts(lane(), sail(6000, 9000, 3000, **SHIP)) == []
    roads = site_of(area("roads", -500, 4000, 5000, kind="zone", role="anchorage"))
    assert alerts(lane(), turning_off(**SHIP), site=roads) == []


def test_an_exact_circle_is_suspect_and_a_steered_one_is_not():
    found = alerts(circling())
    assert story(found) == once("suspect_position")
    assert "a circle of 400 m radius" in found[0]["message"]
    assert alerts(circling(wobble_m=80)) == []


def test_an_mmsi_that_keeps_jumping_has_one_alert():
    found = alerts(jumping(12))
    assert story(found) == once("suspect_position")
    assert "4 times since 12:03 UTC, last by 40.0 km" in found[0]["message"]
    assert alerts(jumping(2)) == []


def test_no_alert_is_cleared_while_the_feed_is_down():
    rows = in_order(beacon(), [tick(second) for second in range(9000, 9600, 60)])
    assert [a["state"] for a in run(rows)["alerts"] if a["kind"] == "distress"] == ["raised"]


@pytest.mark.slow
def test_batches_and_restarts_change_no_alert():
    troubles = [dragging(**SHIP), drifting(**SHIP), turning_off(**SHIP), circling(), jumping(6)]
    for k, reports in enumerate(troubles):
        for row in reports:
            row["mmsi"] = MMSI + 10 + k
    alive = [tick(second) for second in range(0, 4 * 3600, 60)]
    rows = in_order(lane(), beacon(), *troubles, alive)
    whole = run(rows, limited())["alerts"]
    assert len({alert["kind"] for alert in whole}) == 6
    cuts = np.random.default_rng(0).integers(len(rows), size=15)
    assert_same(run(rows, limited(), cuts=cuts, restart=True)["alerts"], whole)
