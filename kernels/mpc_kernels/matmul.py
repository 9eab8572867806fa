"""Matrix products over Z/2^64. Operands are uint64 with any strides; results are fresh and C-contiguous."""

import functools

import numpy as np

from mpc_kernels.contraction import Labels, Shape, Words, accumulate


def matmul(a: Words, b: Words) -> Words:
    """np.matmul, for operands of two dimensions or more."""
    return _product(None, (a, a), (b, b))


def cross_matmul(role: int, x_first: Words, x_second: Words, y_first: Words, y_second: Words) -> Words:
    """The additive share of x @ y of the party that holds components `role` and `role + 1` of each."""
    return _product(role, (x_first, x_second), (y_first, y_second))


def _product(role: int | None, x: tuple[Words, Words], y: tuple[Words, Words]) -> Words:
    labels, shape = _describe(x[0].shape, y[0].shape)
    result = np.zeros(shape, np.uint64)
    accumulate(role, labels, x, y, result)
    return result


@functools.lru_cache(maxsize=1024)
def _describe(x: Shape, y: Shape) -> tuple[Labels, Shape]:
    if len(x) < 2 or len(y) < 2 or x[-1] != y[-2]:
        raise ValueError(f"cannot multiply matrices of shapes {x} and {y}")
    batch = np.broadcast_shapes(x[:-2], y[:-2])
    letters = "".join(map(chr, range(len(batch))))
    x_letters, y_letters = (letters[len(batch) + 2 - len(shape) :] for shape in (x, y))
    return (x_letters + "ik", y_letters + "kj", letters + "ij"), (*batch, x[-2], y[-1])
