"""What the tests of matmul and convolution share."""

import numpy as np


def words(rng, *shape):
    return rng.integers(0, 2**64, shape, np.uint64)


def shares_of(product, x, y, *arguments):
    """The three parties' results, from the three components of each operand."""
    return [product(role, x[role], x[(role + 1) % 3], y[role], y[(role + 1) % 3], *arguments) for role in range(3)]


def reversed_view(array):
    return np.flip(np.flip(array).copy())


def spaced_view(array):
    return np.repeat(array, 3, axis=-1)[..., ::3]


def read_only(array):
    return np.broadcast_to(array, array.shape)


def unaligned(array):
    records = np.zeros(array.shape, [("flag", np.uint8), ("word", np.uint64)])
    records["word"] = array
    return records["word"]


LAYOUTS = [np.ascontiguousarray, np.asfortranarray, reversed_view, spaced_view, read_only, unaligned]


def assert_fresh(result):
    assert result.dtype == np.uint64
    assert result.flags.c_contiguous
    assert result.flags.writeable
