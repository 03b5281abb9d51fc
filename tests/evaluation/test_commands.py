"""`train` and `evaluate` as a user runs them, on the first day of the bundled sample."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from aiscast.cli.survey import survey
from tests.evaluation.conftest import CUT, END, SAMPLE

QUICK = ("--until", CUT, "--out", "models", "--set", "steps=20")


def test_models_trained_up_to_a_time_are_scored_from_that_time(aiscast):
    for model in ("mgaed", "fstformer", "route-memory", "projection"):
        output = aiscast("train", "--model", model, *QUICK)
        assert re.search(r"100%  step \d+ .* validation |stopped early", output.err)
        assert re.search(f"The trained {model} is (worse|better|no better) than the", output.out)
        assert model != "mgaed" or "Forecasts are better without this model" in output.out

    output = aiscast("evaluate", "--models", "models", "--since", CUT, "--until", END)
    results = json.loads(Path("evaluation/evaluation.json").read_text())
    tracks, nodes = results["trajectory"]["models"], results["flow"]["models"]
    assert {"mgaed", "route-memory", "route-memory (tuned)", "kalman-cv"} < tracks.keys()
    assert {"fstformer", "projection", "projection (tuned)", "time-of-day"} < nodes.keys()
    assert tracks["dead-reckoning"]["ratio"] == nodes["persistence"]["ratio"] == 1
    assert tracks["route-memory"]["ratio"] < 0.8 and nodes["fstformer"]["ratio"] < 1
    assert Path("evaluation/evaluation.md").read_text() in output.out
    assert re.search(rf"\| mgaed +\| +{tracks['mgaed']['error']:,.0f} \|", output.out)
    for plot in ("tracks", "error_by_horizon", "calibration", "nodes"):
        assert np.ptp(imread(f"evaluation/{plot}.png")) > 0.5

    with pytest.raises(SystemExit, match="overlaps the scored period; score with --since"):
        aiscast("evaluate", "--models", "models", "--since", "2020-12-01T15:00Z", "--until", END)
    survey([SAMPLE], Path("other.geojson"), nodes=5, until=CUT)
    with pytest.raises(SystemExit, match="trained on 6 nodes, and the site has 5"):
        aiscast("evaluate", "--models", "models", "--site", "other.geojson")


def test_a_named_model_learns_only_from_earlier_data_and_earlier_results_stay(aiscast, site):
    bare = json.loads(site.read_text())
    bare["features"] = [f for f in bare["features"] if f["properties"].get("kind") == "bounds"]
    Path("bare.geojson").write_text(json.dumps(bare))
    Path("evaluation").mkdir()
    Path("evaluation/evaluation.json").write_text("earlier")
    output = aiscast("evaluate", "--model", "scn", "--until", END, "--site", "bare.geojson")
    results = json.loads(Path("evaluation/run-2/evaluation.json").read_text())
    assert results["trajectory"]["models"]["scn"]["trained_on"][1] <= results["since"]
    assert results["flow"] is None and "aleatoric" in output.out
    assert Path("evaluation/evaluation.json").read_text() == "earlier"


def test_arrivals_are_scored_where_the_site_has_zones(aiscast, site):
    zoned = json.loads(site.read_text())
    for feature in zoned["features"]:
        if feature["properties"]["kind"] == "node":
            feature["properties"] = {"id": feature["properties"]["id"], "kind": "zone"}
    Path("zoned.geojson").write_text(json.dumps(zoned))
    output = aiscast("evaluate", "--since", CUT, "--until", END, "--site", "zoned.geojson")
    arrivals = json.loads(Path("evaluation/evaluation.json").read_text())["arrivals"]
    assert arrivals["cases"] > 100
    assert re.search(rf"\| forecast +\| +{arrivals['error_min']:.1f} \|", output.out)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("train --model mgead --out m", "unknown model 'mgead'; choose from"),
        ("train --model persistence --out m", "nothing to train"),
        ("train --model mgaed --out m --preset huge", "no preset 'huge'"),
        ("train --model mgaed --out m --tune", "attscns and scn"),
        ("train --model mgaed --out /dev/null/m", "cannot write"),
        ("train --model mgaed --out m --until 2020-12-01T05:20Z", "too little to train on"),
        ("train --model fstformer --out m --until 2020-12-01T07:00Z", "too little to train on"),
        ("evaluate --since tomorrow", "ISO 8601"),
        (f"evaluate --since {END} --until {CUT}", "--since"),
        ("evaluate --models .", "holds no model"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(aiscast, arguments, reason):
    with pytest.raises(SystemExit, match=reason) as caught:
        aiscast(*arguments.split())
    assert "\n" not in caught.value.code
    assert not list(Path().iterdir())
