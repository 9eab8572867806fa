"""Matrix products over Z/2^64."""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from mpc_kernels.jit import kernel, reads, writes

Words = NDArray[np.uint64]


@kernel((reads(uint64, 3), reads(uint64, 3), writes(uint64, 3)))
def _multiply(a: Words, b: Words, c: Words) -> None:
    for s in range(a.shape[0]):
        for i in range(a.shape[1]):
            for p in range(a.shape[2]):
                left = a[s, i, p]
                for j in range(b.shape[2]):
                    c[s, i, j] += left * b[s, p, j]


def matmul(a: Words, b: Words) -> Words:
    """np.matmul, for operands of two dimensions or more."""
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"cannot multiply matrices of shapes {a.shape} and {b.shape}")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    count = int(np.prod(batch))
    c = np.zeros((count, a.shape[-2], b.shape[-1]), np.uint64)
    a, b = (np.broadcast_to(v, batch + v.shape[-2:]).reshape(count, *v.shape[-2:]).copy() for v in (a, b))
    _multiply(a, b, c)
    return c.reshape(batch + c.shape[1:])


def cross_matmul(role: int, x_first: Words, x_second: Words, y_first: Words, y_second: Words) -> Words:
    """The additive share of x @ y of the party that holds components `role` and `role + 1` of each."""
    return matmul(x_first, y_first + y_second) + matmul(x_second, y_first)
