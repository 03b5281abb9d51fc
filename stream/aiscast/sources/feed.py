"""Sources, as the commands name them, opened as one feed of decoded batches."""

from collections.abc import Iterator
from pathlib import Path

from aiscast.errors import UserError
from aiscast.rows import Decoded
from aiscast.sources.archive import Archive
from aiscast.sources.files import files_in
from aiscast.sources.settings import Settings


class Feed:
    live = False

    def __init__(self, archive: Archive, need_times: bool) -> None:
        self._archive, self._need_times, self._stopped = archive, need_times, False

    def __iter__(self) -> Iterator[Decoded]:
        archive = self._archive
        for decoded in archive.in_time_order() if self._need_times else archive.as_written():
            if self._stopped:
                return
            yield decoded

    def stop(self) -> None:
        self._stopped = True


def open_feed(
    sources: list[str],
    *,
    tz: str | None = None,
    columns: list[str] | None = None,
    since: str | None = None,
    until: str | None = None,
    speed: float | None = None,
    record: Path | None = None,
    need_times: bool = True,
    progress: bool = False,
) -> Feed:
    settings = Settings.parse(tz, columns, since, until)
    for source in sources:
        if not Path(source).exists():
            raise UserError(f"{source}: no such file or folder")
    files = [file for source in sources for file in files_in(str(source), Path(source))]
    return Feed(Archive(files, settings), need_times)
