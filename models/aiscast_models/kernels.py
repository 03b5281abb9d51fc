"""How the inner loops are compiled. Numba keeps the result on disk, so only the first run waits."""

import logging
import time
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import event
from numba.core.registry import CPUDispatcher

# Left unset, the first two would be those of whichever caller happened to be compiled first.
_OPTIONS = {"_nrt": True, "fastmath": False, "nopython": True, "no_cfunc_wrapper": True}


class _Inner(CPUDispatcher):
    """A kernel as other kernels call it: built once, not for each constant that it is given."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        constant = types.IntegerLiteral | types.BooleanLiteral
        plain = [types.unliteral(arg) if isinstance(arg, constant) else arg for arg in args]
        return super().get_call_template(plain, kws)


class _Kernel(CPUDispatcher):
    """A kernel as Python calls it. Most are only called by others, and unpacking Python's arguments
    is much of the code to build, so compiled callers get a copy without that."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = _OPTIONS | options
        self._inner = _Inner(function, targetoptions={**options, "no_cpython_wrapper": True})
        super().__init__(function, targetoptions=options)
        self.enable_caching()

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._inner)


class _Progress(event.Listener):
    """Says why nothing else happens, once compiling has taken some seconds."""

    def __init__(self) -> None:
        self._built = self._depth = 0
        self._began = self._spent_s = 0.0
        self._due_s = 5.0

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._began = time.monotonic()

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        self._built += 1
        now = time.monotonic()
        self._spent_s += now - self._began
        self._began = now
        if self._spent_s >= self._due_s:
            self._due_s = self._spent_s + 10
            logging.getLogger("aiscast").info(
                "Compiling for this machine, once, which takes a minute or two: "
                "%d functions in %.0f s so far",
                self._built,
                self._spent_s,
            )


event.register("numba:compile", _Progress())


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function at its first call. Takes the options of `numba.njit`."""
    return lambda function: _Kernel(function, options)


def _without_runtime(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`kernel` for a function that makes no array. It then counts no references to the arrays that
    it is given, which otherwise takes much of a short function's time."""
    return kernel(_nrt=False, error_model="numpy", nogil=True, **options)


exact = _without_runtime()
lean = _without_runtime(fastmath=True)  # it may round otherwise, and must meet no NaN
inlined = _without_runtime(forceinline=True)  # so short that a call would cost as much
