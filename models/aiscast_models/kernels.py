"""How the inner loops are compiled. Numba keeps the result on disk, so only the first run waits."""

import fcntl
import logging
import time
from collections.abc import Callable
from functools import cached_property, update_wrapper
from pathlib import Path
from typing import Any

from numba import config, types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

# Left unset, the first two would be those of whichever caller happened to be compiled first.
_OPTIONS = {"_nrt": True, "fastmath": False, "nopython": True, "no_cfunc_wrapper": True}


class _Inner(CPUDispatcher):
    """A kernel as other kernels call it: built once, not for each constant that it is given."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        constant = types.IntegerLiteral | types.BooleanLiteral
        plain = [types.unliteral(arg) if isinstance(arg, constant) else arg for arg in args]
        return super().get_call_template(plain, kws)


class _Cache(FunctionCache):
    """Loads compiled code without the compiler, whose imports take half a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _Outer(CPUDispatcher):
    """A kernel as Python calls it. Of several processes, one builds it and the others load that."""

    _cache: Any

    def compile(self, signature: Any) -> Any:
        with Path(self._cache.cache_path, f"{self.py_func.__module__}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return super().compile(signature)


class Kernel:
    """A function that is compiled at its first call. Most are only called by other kernels, and
    unpacking Python's arguments is much of the code to build, so those get a copy without that."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.py_func, self._options = function, _OPTIONS | options

    def __call__(self, *arguments: Any) -> Any:
        return self._outer(*arguments)

    @cached_property
    def _outer(self) -> _Outer:
        outer = _Outer(self.py_func, targetoptions=self._options)
        outer._cache = _Cache(self.py_func)
        return outer

    @cached_property
    def _numba_type_(self) -> Any:
        options = self._options | {"no_cpython_wrapper": True}
        self._inner = _Inner(self.py_func, targetoptions=options)  # the type holds it weakly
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
                "Compiling for this machine, once, which takes about a minute: "
                "%d functions in %.0f s so far",
                self._built,
                self._spent_s,
            )


event.register("numba:compile", _Progress())


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function at its first call. Takes the options of `numba.njit`."""
    return lambda function: function if config.DISABLE_JIT else Kernel(function, **options)  # type: ignore[attr-defined]


def _without_runtime(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`kernel` for a function that makes no array. It then counts no references to the arrays that
    it is given, which otherwise takes much of a short function's time."""
    return kernel(_nrt=False, error_model="numpy", nogil=True, **options)


exact = _without_runtime()
lean = _without_runtime(fastmath=True)  # it may round otherwise, and must meet no NaN
inlined = _without_runtime(forceinline=True)  # so short that a call would cost as much
