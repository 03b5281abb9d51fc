"""The public traffic that the accuracy tables and the shipped networks rest on."""

from dataclasses import dataclass, replace
from pathlib import Path

from aiscast.site.site import Site, parse_site
from aiscast.sources.feed import open_feed
from aiscast.surveying.survey import survey


@dataclass(frozen=True)
class Traffic:
    pattern: str
    score_from: str  # nothing that ships is trained or tuned on data from this time on
    tz: str | None = None
    unseen: bool = False  # never trained on: it stands for a new port

    def files(self, data: Path) -> list[str]:
        return sorted(map(str, (data / "traffic").glob(self.pattern)))

    def early(self, data: Path):
        """The feed up to the scored period."""
        return open_feed(self.files(data), tz=self.tz, until=self.score_from)

    def site(self, name: str, data: Path) -> Site:
        """41 nodes, surveyed before the scored period."""
        return replace(parse_site(name, survey(self.early(data), 41)), zones=())


TRAFFIC = {
    "new_york": Traffic("new_york_*.parquet", "2020-12-05T00:00Z"),
    "seine": Traffic("seine/*.log.gz", "2016-04-09T22:00Z", "Europe/Paris"),
    "hudson": Traffic("hudson_*.parquet", "2020-01-01T12:00Z"),
    "mississippi": Traffic("lower_mississippi_*.parquet", "2020-01-01T12:00Z"),
    "puget": Traffic("puget_*.parquet", "2020-01-01T12:00Z"),
    "columbia": Traffic("columbia_*.parquet", "2020-01-01T12:00Z"),
    "santa_barbara": Traffic("santa_barbara_*.parquet", "2018-06-06T00:00Z", unseen=True),
    "taiwan_strait": Traffic("taiwan_strait_*.parquet", "2024-01-01T00:00Z", unseen=True),
    "pilbara": Traffic("pilbara_*.parquet", "2024-01-01T00:00Z", unseen=True),
}
SEEN = {name: traffic for name, traffic in TRAFFIC.items() if not traffic.unseen}
SPLIT = [name for name in TRAFFIC if name not in ("taiwan_strait", "pilbara")]  # not scored whole
POLLED = Traffic("gulf_of_finland_*.parquet", "2026-01-01T00:00Z")
# Of the waters in DATA/training, which are never scored, these serve only for validation.
KEPT_BACK = ("louisiana_coast", "pacific_coast", "tampa_bay")


def training_waters(data: Path) -> dict[str, str]:
    files = sorted((data / "training").glob("*.parquet"))
    return {file.stem.rpartition("_")[0]: str(file) for file in files}
