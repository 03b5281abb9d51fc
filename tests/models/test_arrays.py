import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aiscast_models.networks import arrays, tensors

SIZES = st.integers(1, 50)


def values(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@given(st.integers(0, 9), st.integers(1, 5), SIZES, SIZES)
def test_each_operation_agrees_with_pytorch(n, items, width, out):
    x, weight, bias = values(n, items, width), values(out, width), values(out)
    for name, arguments in (
        ("linear", (x, weight, bias)),
        ("linear_across", (x, np.asfortranarray(weight), bias)),
        ("layer_norm", (x, weight[0], weight[-1])),
        ("silu", (40 * x,)),
        ("relu", (x.copy().mT,)),
    ):
        expected = getattr(tensors, name)(*map(torch.tensor, arguments))
        np.testing.assert_allclose(getattr(arrays, name)(*arguments), expected, 1e-3, 1e-3)


@given(SIZES, SIZES, SIZES)
def test_a_row_of_a_layer_is_the_same_to_the_bit_in_any_batch(n, width, out):
    x, weight, bias = values(n, width), values(out, width), values(out)
    alone = [arrays.linear(row[None], weight, bias)[0] for row in x]
    np.testing.assert_array_equal(arrays.linear(x, weight, bias), alone)


def test_weights_of_another_size_are_refused_before_memory_is_read():
    with pytest.raises(ValueError, match="does not fit"):
        arrays.linear(values(2, 8), values(4, 7), values(4))
