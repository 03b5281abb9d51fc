"""The operations of a small network, in NumPy. `tensors` has the same in PyTorch.

A network that is written with them is trained in PyTorch, and serves on a processor without it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiscast_models.kernels import exact, lean
from aiscast_models.networks.lanes import LANES, add_product, load, store

Array = NDArray[np.float32]
exp, log, concatenate = np.exp, np.log, np.concatenate


def constant(values: NDArray[Any], like: Array) -> Array:
    return values


def detach(x: Array) -> Array:
    return x


@exact
def _multiply(x: Array, weight: Array, bias: Array, y: Array, panel: Array) -> None:
    """`y = x @ weight + bias`, for four rows and LANES columns at a time."""
    (rows, depth), width = x.shape, len(bias)
    for first in range(0, width, LANES):
        count = min(LANES, width - first)
        for j in range(count):
            panel[depth, j] = bias[first + j]
        for k in range(depth):
            if count == LANES:
                store(panel, k * LANES, load(weight, k * width + first))
            for j in range(count % LANES):
                panel[k, j] = weight[k, first + j]
        for i in range(0, rows, 4):
            at = i, min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            x0, x1, x2, x3 = x[at[0]], x[at[1]], x[at[2]], x[at[3]]
            a = b = c = d = load(panel, depth * LANES)
            for k in range(depth):
                w = load(panel, k * LANES)
                a, b = add_product(a, x0[k], w), add_product(b, x1[k], w)
                c, d = add_product(c, x2[k], w), add_product(d, x3[k], w)
            for r in range(4):
                sums = (a, b, c, d)[r]
                if count == LANES:
                    store(y, at[r] * width + first, sums)
                else:
                    store(panel, (depth + 1) * LANES, sums)
                    for j in range(count):
                        y[at[r], first + j] = panel[depth + 1, j]


def _rows(x: NDArray[np.floating]) -> Array:
    return np.ascontiguousarray(x, np.float32).reshape(-1, x.shape[-1])


def linear(x: NDArray[np.floating], weight: Array, bias: Array) -> Array:
    """Along the last axis, with the weight as [out, width], best in Fortran's order. Unlike the
    BLAS's, a result is the same to the bit in any batch, and no thread is started."""
    if weight.shape != (len(bias), x.shape[-1]):
        raise ValueError(f"a weight of {weight.shape} does not fit inputs of {x.shape}")
    y = np.empty((*x.shape[:-1], len(bias)), np.float32)
    panel = np.zeros((x.shape[-1] + 2, LANES), np.float32)
    _multiply(_rows(x), _rows(weight.T), bias, _rows(y), panel)
    return y


def linear_across(x: Array, weight: Array, bias: Array) -> Array:
    """The same of [n, item, width], as [n, out, item]."""
    return linear(x, weight, bias).mT.copy()


@lean
def _rectify(x: Array) -> None:
    for i in range(len(x)):
        x[i] = max(x[i], np.float32(0))


def relu(x: Array) -> Array:
    """In place, where it is contiguous."""
    flat = x.ravel()
    _rectify(flat)
    return flat.reshape(x.shape)


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(x, -80)))


def silu(x: Array) -> Array:
    return x * sigmoid(x)


def total(x: Array) -> Array:
    """Over the last axis, which stays. A product is several times faster than a short sum."""
    return x @ np.ones((x.shape[-1], 1), np.float32)


@lean
def _normalise(x: Array, weight: Array, bias: Array, y: Array) -> None:
    width = np.float32(x.shape[1])
    for i in range(len(x)):
        row, out, mean, variance = x[i], y[i], np.float32(0), np.float32(0)
        for j in range(len(row)):
            mean += row[j]
        mean /= width
        for j in range(len(row)):
            variance += (row[j] - mean) * (row[j] - mean)
        scale = np.float32(1) / np.sqrt(variance / width + np.float32(1e-5))
        for j in range(len(row)):
            out[j] = (row[j] - mean) * scale * weight[j] + bias[j]


def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    y = np.empty(x.shape, np.float32)
    _normalise(_rows(x), weight, bias, _rows(y))
    return y
