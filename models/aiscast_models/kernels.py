"""How the inner loops are compiled."""

from numba import njit

# For a function that makes no array. Without Numba's runtime it counts no references to the arrays
# that it is given, which otherwise takes much of a short function's time.
lean = njit(cache=True, nogil=True, fastmath=True, error_model="numpy", _nrt=False)
