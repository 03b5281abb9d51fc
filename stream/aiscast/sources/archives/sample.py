"""A twentieth or so of a log's lines, from all through it."""

import numpy as np

from aiscast.nmea.text import CR, LF, Bytes
from aiscast_models.kernels import exact

_HEAD_BYTES, _SKIP_BYTES = 16_384, 4096
_LINES = 3  # enough for a line that gives the time, and a message in two parts


@exact
def _pick(buf: Bytes, out: Bytes) -> int:
    i = size = lines = 0
    while i < len(buf):
        byte = buf[i]
        i += 1
        if lines >= 0:
            out[size] = byte
            size += 1
        if byte == LF or (byte == CR and (i == len(buf) or buf[i] != LF)):
            lines += 1
            if lines >= _LINES and i > _HEAD_BYTES:
                i, lines = i + _SKIP_BYTES, -1  # and on to the end of that line
    return size


def sample(lines: bytes) -> bytes:
    """The first of some whole lines, and then a few out of every four kilobytes."""
    out = np.empty(len(lines), np.uint8)
    return out[: _pick(np.frombuffer(lines, np.uint8), out)].tobytes()
