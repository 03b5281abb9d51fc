"""The public traffic that the accuracy tables and the shipped networks rest on."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Traffic:
    pattern: str
    score_from: str  # nothing that ships is trained or tuned on data from this time on
    tz: str | None = None
    unseen: bool = False  # never trained on: it stands for a new port

    def files(self, data: Path) -> list[str]:
        return sorted(map(str, (data / "traffic").glob(self.pattern)))


TRAFFIC = {
    "new_york": Traffic("new_york_*.parquet", "2020-12-05T00:00Z"),
    "seine": Traffic("seine/*.log.gz", "2016-04-09T22:00Z", "Europe/Paris"),
    "hudson": Traffic("hudson_*.parquet", "2020-01-01T12:00Z"),
    "mississippi": Traffic("lower_mississippi_*.parquet", "2020-01-01T12:00Z"),
    "puget": Traffic("puget_*.parquet", "2020-01-01T12:00Z"),
    "columbia": Traffic("columbia_*.parquet", "2020-01-01T12:00Z"),
    "santa_barbara": Traffic("santa_barbara_*.parquet", "2018-06-06T00:00Z", unseen=True),
}
