"""Inputs for the fixed-point functions, and the comparison with NumPy."""

import numpy as np
import pytest

from tests.trio import RIPPLE, TREE, run

TOP = 2**62 - 1
EVERY_FORM = pytest.mark.parametrize(
    ("bits", "link"), [(16, TREE), (16, RIPPLE), (8, TREE), (12, RIPPLE), (24, TREE), (28, TREE)]
)


def spread(count, *, top=62, signed=True, seed=0):
    """Words spread evenly in magnitude, and those on either side of each power of two, in random order."""
    rng = np.random.default_rng(seed)
    edges = ((1 << np.arange(top + 1)[:, None]) + np.arange(-1, 2)).ravel()
    words = np.concatenate([(2 ** rng.uniform(0, top, count)).astype(np.int64), edges]).clip(1, 2**top - 1)
    return rng.permutation(np.concatenate([words, -words]) if signed else words)


def words(values, bits=16):
    return np.rint(np.ldexp(np.asarray(values, float), bits)).astype(np.int64)


def compute(function, *inputs, bits=16, link=TREE, **options):
    """The function's result, as reals, on these words."""
    result, _ = run(lambda party, *shares: function(party, *shares, bits, **options), *inputs, link=link)
    return result / 2**bits


def assert_close(result, expected, bits, *, units, relative=0.0, absolute=0.0):
    assert np.shape(result) == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=relative, atol=units / 2**bits + absolute)
