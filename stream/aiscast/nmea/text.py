"""Compiled helpers that read bytes. Every function looks at `buf[i:end]` and no further."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast.nmea import verdicts as v
from aiscast_models.kernels import exact

Bytes = NDArray[np.uint8]
Record = Any  # one element of a structured array, which compiled code changes in place

TAB, LF, CR, SPACE, BANG, HASH, DOLLAR, STAR, PLUS = b"\t\n\r !#$*+"
COMMA, DASH, DOT, SLASH, ZERO, NINE, COLON, BACKSLASH = b",-./09:\\"
BRACE, BRACKET = b"{["
_HEX = np.array(
    [int(c, 16) if c in "0123456789abcdefABCDEF" else -256 for c in map(chr, range(256))]
)


def byte_set(members: bytes) -> NDArray[np.bool_]:
    """A table of 256 flags, true for the given bytes."""
    return np.isin(np.arange(256), list(members))


def packed(text: bytes) -> int:
    """What `word` gives for this text."""
    return int.from_bytes(text.lower())


@exact
def peek(buf: Bytes, i: int, end: int) -> int:
    """The byte at `i`, or 0 past the end."""
    # An unsigned index spares the test for a negative one.
    return np.int64(buf[np.uint64(i)]) if i < end else 0  # type: ignore[return-value]


@exact
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@exact
def is_letter(byte: int) -> bool:
    return 97 <= (byte | 32) <= 122


@exact
def number(buf: Bytes, i: int, end: int) -> tuple[int, int]:
    """The value of a run of digits (of its first 16), and where the run ends."""
    value, start = 0, i
    while is_digit(peek(buf, i, end)):
        if i - start < 16:
            value = value * 10 + peek(buf, i, end) - ZERO
        i += 1
    return value, i


@exact
def word(buf: Bytes, i: int, end: int) -> tuple[int, int]:
    """The first three of a run of letters, lower case, as one integer; and where the run ends."""
    value, start = 0, i
    while is_letter(peek(buf, i, end)):
        if i - start < 3:
            value = value << 8 | peek(buf, i, end) | 32
        i += 1
    return value, i


@exact
def find(buf: Bytes, i: int, end: int, byte: int) -> int:
    """Where `byte` next occurs, or `end`."""
    while i < end and peek(buf, i, end) != byte:
        i += 1
    return i


@exact
def checksum(buf: Bytes, i: int, star: int, end: int) -> int:
    """Whether the two digits after `star` are the checksum of the bytes from `i` to it."""
    stated = _HEX[peek(buf, star + 1, end)] * 16 + _HEX[peek(buf, star + 2, end)]
    if stated < 0:
        return v.NO_CHECKSUM
    for at in range(i, star):
        stated ^= buf[np.uint64(at)]
    return v.BAD_CHECKSUM if stated else v.GOOD


@exact
def digest(buf: Bytes, i: int, end: int) -> int:
    """A positive hash."""
    value = 5381
    for at in range(i, end):
        value = (value * 131 + peek(buf, at, end)) & (2**55 - 1)
    return value + 1


@exact
def copy_text(buf: Bytes, i: int, end: int, target: Bytes) -> None:
    """Fill `target` with as much of the text as fits, then with zeros."""
    for at in range(len(target)):
        target[at] = peek(buf, i + at, end)
