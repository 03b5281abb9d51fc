"""Sixteen floats as one value of compiled code. LLVM keeps such a value in vector registers through
a loop, which it will not do for a row of an array."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_intrinsic: Callable[[Any], Any] = intrinsic  # callers leave out the first argument
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    """Numba's name for it."""


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    """And LLVM's."""

    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes("lanes")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _VECTOR.as_pointer())


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """From a place in a contiguous float32 array, counted as if it were flat."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _LANES(array, types.intp), build


@_intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(array, types.intp, _LANES), build


@_intrinsic
def add_product(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """`total + factor * lanes`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, factor, lanes = values
        first = builder.insert_element(_VECTOR(None), factor, ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, [factors, lanes, total])

    return _LANES(_LANES, types.float32, _LANES), build
