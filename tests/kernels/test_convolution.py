import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from mpc_kernels.convolution import cross_convolve, cross_filter_gradient, cross_input_gradient
from tests.kernels.products import LAYOUTS, assert_fresh, shares_of, words


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def by_definition(x, w, g, stride, padding):
    """The convolution and both gradients, one output pixel at a time."""
    padded = np.pad(x, [(0, 0), (0, 0), (padding[0],) * 2, (padding[1],) * 2])
    y, dx, dw = np.zeros_like(g), np.zeros_like(padded), np.zeros_like(w)
    for i, j in np.ndindex(g.shape[2:]):
        top, left = i * stride[0], j * stride[1]
        window = np.s_[:, :, top : top + w.shape[2], left : left + w.shape[3]]
        y[:, :, i, j] = np.einsum("ncuv,ocuv->no", padded[window], w)
        dx[window] += np.einsum("no,ocuv->ncuv", g[:, :, i, j], w)
        dw += np.einsum("no,ncuv->ocuv", g[:, :, i, j], padded[window])
    return y, dx[:, :, padding[0] : padding[0] + x.shape[2], padding[1] : padding[1] + x.shape[3]], dw


@settings(max_examples=120, deadline=None)
@given(st.integers(0, 3), pairs(0, 9), pairs(1, 12), pairs(1, 5), pairs(1, 3), pairs(0, 3), st.sampled_from(LAYOUTS))
@example(3, (1, 20), (28, 28), (5, 5), (1, 1), (0, 0), np.ascontiguousarray)
@example(5, (20, 50), (12, 12), (5, 5), (1, 1), (0, 0), np.ascontiguousarray)
@example(1, (3, 16), (30, 30), (7, 7), (2, 2), (3, 3), np.ascontiguousarray)
@example(1, (40, 70), (7, 7), (3, 3), (1, 1), (1, 1), np.ascontiguousarray)
@example(2, (1, 1), (20, 20), (9, 9), (1, 1), (4, 4), np.ascontiguousarray)
def test_convolution_and_gradients_agree_with_their_definitions(n, channels, image, size, stride, padding, layout):
    output = [(image[i] + 2 * padding[i] - size[i]) // stride[i] + 1 for i in range(2)]
    assume(min(output) > 0)
    rng = np.random.default_rng(0)
    shapes = (n, channels[0], *image), (channels[1], channels[0], *size), (n, channels[1], *output)
    x, w, g = ([layout(words(rng, *shape)) for _ in range(3)] for shape in shapes)
    results = [
        shares_of(cross_convolve, x, w, stride, padding),
        shares_of(cross_input_gradient, g, w, image, stride, padding),
        shares_of(cross_filter_gradient, x, g, size, stride, padding),
    ]
    for shares, expected in zip(results, by_definition(sum(x), sum(w), sum(g), stride, padding), strict=True):
        np.testing.assert_array_equal(sum(shares), expected, strict=True)
        assert_fresh(shares[0])


def test_the_matrix_of_patches_is_never_built():
    rng = np.random.default_rng(1)
    x, w = words(rng, 2, 1, 4, 40, 40), words(rng, 2, 2, 4, 20, 20)
    patches = 8 * 21 * 21 * w[0, 0].size
    second = x[1, 0][None]  # other strides than the first's, along an axis of length 1
    tracemalloc.start()
    try:
        cross_convolve(1, x[0], second, *w, (1, 1), (0, 0))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < patches / 4


def test_operands_that_do_not_fit_are_refused():
    x, w, g = (np.zeros((2, *shape), np.uint64) for shape in [(2, 3, 6, 6), (4, 1, 3, 3), (2, 4, 1, 4)])
    with pytest.raises(ValueError, match="channels"):
        cross_convolve(0, *x, *w, (1, 1), (0, 0))
    with pytest.raises(ValueError, match="output shapes"):
        cross_input_gradient(0, *g, *w, (6, 6), (1, 1), (0, 0))
    with pytest.raises(ValueError, match="output shapes"):
        cross_filter_gradient(0, *x, *g, (3, 3), (1, 1), (0, 0))
