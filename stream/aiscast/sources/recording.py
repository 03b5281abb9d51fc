"""The raw live feed, kept as one log for each UTC day.

After a header, a line is `ARRIVAL SOURCE[#SENDER] LINE`, or `ARRIVAL` alone for a heartbeat.
ARRIVAL is in Unix milliseconds. A live run decodes these very lines, so a replay matches it.
"""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from aiscast.errors import UserError
from aiscast.rows import DAY_MS

MAGIC = b"# aiscast recording "
HEADER = MAGIC + b"1\n"


def check_version(name: str, head: bytes) -> None:
    if head.splitlines()[0] != HEADER.rstrip():
        raise UserError(f"{name} was recorded by a newer aiscast; upgrade to read it")


def stamp(arrival_ms: int, origin: str, lines: bytes) -> bytes:
    """Whole lines, each with its arrival and origin in front."""
    prefix = b"%d %s " % (arrival_ms, re.sub(r"\s", "_", origin).encode(errors="replace"))
    return prefix + (b"\n" + prefix).join(lines.splitlines()) + b"\n"


class Recorder:
    """Writes files of its own: a restart on the same day starts another."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._day = folder, -1
        self._file: BinaryIO | None = None

    def write(self, arrival_ms: int, stamped: bytes) -> None:
        if self._file is None or arrival_ms // DAY_MS != self._day:
            self.close()
            self._day = arrival_ms // DAY_MS
            start = datetime.fromtimestamp(arrival_ms / 1000, UTC)
            name = f"{start:%Y-%m-%dT%H%M%S}.{arrival_ms % 1000:03}Z.log"
            self._file = (self._folder / name).open("xb")
            self._file.write(HEADER)
        self._file.write(stamped)

    def flush(self) -> None:
        if self._file:
            self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()
