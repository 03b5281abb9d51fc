"""Cutting a stream of bytes at line ends."""

from aiscast.nmea.framing import MAX_LINE_BYTES


class LineBuffer:
    """Holds back the unfinished last line. A line ends in LF, CRLF or CR."""

    def __init__(self) -> None:
        self._rest = b""
        self._after_cr = False

    def feed(self, data: bytes) -> bytes:
        """The lines that `data` completes."""
        if not data:
            return b""
        after_cr, self._after_cr = self._after_cr, data.endswith(b"\r")
        if after_cr:
            data = data.removeprefix(b"\n")
        cut = data.rfind(b"\n") + 1
        cut = max(cut, data.rfind(b"\r", cut) + 1)
        lines = b""
        if cut:
            lines, self._rest = self._rest + data[:cut], b""
        # One byte over the limit is enough to have the line rejected.
        self._rest += data[cut : cut + MAX_LINE_BYTES + 1 - len(self._rest)]
        return lines

    def flush(self) -> bytes:
        """The last line, if the stream ended within it."""
        rest, self._rest = self._rest, b""
        return rest and rest + b"\n"
