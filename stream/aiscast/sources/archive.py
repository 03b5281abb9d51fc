"""Any number of files, read as one run of reports."""

from collections.abc import Iterator

from aiscast.errors import UserError
from aiscast.nmea.batches import keep_period
from aiscast.rows import END, NO_TIME, Decoded, blank_reports
from aiscast.sources.files import File
from aiscast.sources.formats import readers_for
from aiscast.sources.logs import Log
from aiscast.sources.merge import gathered, merge
from aiscast.sources.settings import Settings


class Archive:
    """`activity` and `done`, a share from 0 to 1, tell another thread how far a pass has got."""

    def __init__(self, files: list[File], settings: Settings) -> None:
        self._readers, self._settings = readers_for(files, settings), settings
        self.activity, self.done = "Reading", 0.0

    def as_written(self) -> Iterator[Decoded]:
        """File after file, with or without times."""
        self._begin("Reading")
        for reader in self._readers:
            for decoded in reader.batches():
                self.done = self._read_share()
                yield self._in_period(decoded)

    def in_time_order(self) -> Iterator[Decoded]:
        """The reports as a live feed would have brought them, and then an END row."""
        newest_ms = NO_TIME
        for decoded in gathered(self._merged()):
            newest_ms = int(decoded.rows["time_ms"].max(initial=newest_ms))
            yield decoded
        if newest_ms == NO_TIME:
            selected = self._settings.since_ms is not None or self._settings.until_ms is not None
            raise UserError(
                f"the archive holds no readable AIS report{' within --since and --until' * selected}"
            )
        yield Decoded(blank_reports(1, END, newest_ms))

    def _merged(self) -> Iterator[Decoded]:
        self._begin("Checking")
        streams, unsorted, logs = [], [], []
        for count, reader in enumerate(sorted(self._readers, key=lambda reader: reader.file.name)):
            self.done = count / len(self._readers)
            if isinstance(reader, Log) and (stream := reader.stream()):
                streams.append(stream)
                logs.append(reader)
            else:
                unsorted.append(reader.timed if isinstance(reader, Log) else reader.batches)
            yield Decoded(blank_reports(0))
        sorted_rows = 0
        if unsorted:
            from aiscast.sources.sorter import Sorter  # a log in order is spared its imports

            self._begin("Sorting")
            sorter = Sorter()
            for decoded in (decoded for batches in unsorted for decoded in batches()):
                self.done = self._read_share()
                sorter.add(self._in_period(decoded).rows)
                yield Decoded(blank_reports(0), decoded.rejections, decoded.ignored)
            streams.append(sorter.stream())
            sorted_rows = sorter.count
        self.activity, passed = "Replaying", 0
        for decoded in merge(streams):
            passed += len(decoded.rows)
            self.done = self._read_share() if logs else passed / max(sorted_rows, 1)
            yield self._in_period(decoded)

    def _begin(self, activity: str) -> None:
        self.activity, self.done = activity, 0
        for reader in self._readers:
            reader.file.done = 0

    def _read_share(self) -> float:
        files = [reader.file for reader in self._readers]
        return sum(file.done * file.size for file in files) / sum(file.size for file in files)

    def _in_period(self, decoded: Decoded) -> Decoded:
        keep_period(decoded, self._settings.since_ms, self._settings.until_ms)
        return decoded
