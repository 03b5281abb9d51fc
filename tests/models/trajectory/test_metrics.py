import numpy as np
import pytest

from aiscast_models.trajectory.frame import true_offsets_m
from aiscast_models.trajectory.interface import TrajectoryForecast
from aiscast_models.trajectory.metrics import gaussian_scores, score, turning
from tests.models.made_up import circling, straight


@pytest.mark.parametrize("start", [(4.0, 52.0), (179.99, 0.0)])
def test_a_known_miss(start):
    cases = straight(start=start, n=2)
    radius_m = np.array([[49.0], [51.0]]).repeat(30, 1)
    scores = score(TrajectoryForecast(true_offsets_m(cases) + np.array([30, 40]), radius_m), cases)
    assert scores["error"] == pytest.approx(50, abs=0.1)
    assert scores["mae_m"] == pytest.approx(35)
    assert scores["rmse_m"] == pytest.approx(1250**0.5)
    assert scores["mae_deg"] < 5e-4
    assert (scores["coverage"], scores["width"], scores["error_turning"]) == (0.5, 100, None)


def test_turns_are_told_from_straight_runs():
    assert turning(circling()).all()
    assert not turning(straight(cog_deg=359)).any()
    assert not turning(straight(sog_kn=0)).any()


def test_gaussian_scores_match_their_definitions():
    scores = gaussian_scores(np.full((1, 1, 2), 3.0), np.full((1, 1), 2.0))
    a, b = np.random.default_rng(0).normal(0, 2, (2, 200_000))
    assert scores["crps_m"] == pytest.approx(np.abs(a - 3).mean() - np.abs(a - b).mean() / 2, 0.01)
    assert scores["nll"] == pytest.approx(-np.log(np.exp(-9 / 8) / (2 * np.sqrt(2 * np.pi))))
