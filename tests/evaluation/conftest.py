import sys
from importlib.resources import files

import pytest

from aiscast.cli.main import main
from aiscast.cli.survey import survey

SAMPLE = str(files("aiscast") / "sample" / "new_york.parquet")
CUT, END = "2020-12-01T16:00Z", "2020-12-01T19:00Z"


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "harbor.geojson"
    survey([SAMPLE], path, nodes=6, until=CUT)
    return path


@pytest.fixture
def aiscast(monkeypatch, capsys, site, tmp_path):
    """Runs a command on the sample, and gives its output. A refusal raises SystemExit."""
    monkeypatch.chdir(tmp_path)

    def run(command, *options, archive=SAMPLE):
        arguments = ["aiscast", command, archive, "--site", site, *options]
        monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
        return capsys.readouterr()

    return run
