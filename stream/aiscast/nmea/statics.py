"""Names, destinations and sizes. Ships repeat them, so pyais decodes each payload once."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from aiscast.rows import REPORT, Rows

_FIELDS = np.dtype([(name, REPORT[name]) for name in ("name", "destination", "length_m")])
_FULL_CHARS = 71


def clean_text(text: object) -> bytes:
    """AIS pads text with @, and some transmitters leave debris after the padding."""
    return text.partition("@")[0].strip().encode(errors="ignore") if isinstance(text, str) else b""


@lru_cache(maxsize=65_536)
def _decode(payload: bytes) -> bytes:
    from pyais import decode  # slow to import, and many inputs have no use for it

    # Zeros are @, so a clipped destination ends where it was clipped.
    message = decode(b"!AIVDM,1,1,,A," + payload.ljust(_FULL_CHARS, b"0") + b",0*00")
    name, destination = (clean_text(getattr(message, f, "")) for f in ("shipname", "destination"))
    length_m = getattr(message, "to_bow", 0) + getattr(message, "to_stern", 0)
    return np.array((name, destination, length_m or np.nan), _FIELDS).tobytes()


def warm_up() -> None:
    """Import pyais now, rather than while a live report waits."""
    _decode(b"5")


def fill_statics(rows: Rows, index: NDArray[np.int64], payloads: list[bytes]) -> None:
    values = np.frombuffer(b"".join(map(_decode, payloads)), _FIELDS)
    for name in _FIELDS.names or ():
        rows[name][index] = values[name]
