"""How the inner loops are compiled."""

from typing import Any

from numba import njit

# For a function that makes no array. Without Numba's runtime it counts no references to the arrays
# that it is given, which otherwise takes much of a short function's time.
_NO_RUNTIME: dict[str, Any] = {"_nrt": False}
lean = njit(cache=True, nogil=True, fastmath=True, error_model="numpy", **_NO_RUNTIME)
