"""The trained networks that come with the package."""

from pathlib import Path

from aiscast_models import folder

FOLDER = Path(__file__).with_name("weights")


def shipped(name: str) -> folder.Saved:
    return folder.read(FOLDER / f"{name}.json")
