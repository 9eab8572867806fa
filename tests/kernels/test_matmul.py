import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from mpc_kernels.matmul import cross_matmul, matmul
from tests.kernels.products import LAYOUTS, assert_fresh, shares_of, words

sides = st.sampled_from([0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33])
layouts = st.sampled_from(LAYOUTS)


def check(x, y):
    np.testing.assert_array_equal(matmul(x[0], y[0]), x[0] @ y[0], strict=True)
    shares = shares_of(cross_matmul, x, y)
    np.testing.assert_array_equal(sum(shares), sum(x) @ sum(y), strict=True)
    for share in shares:
        assert_fresh(share)


@settings(max_examples=200, deadline=None)
@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=3), sides, sides, sides, st.data())
def test_any_shapes_and_layouts_agree_with_numpy(batches, m, k, n, data):
    rng = np.random.default_rng(0)
    x_layout, y_layout = data.draw(layouts), data.draw(layouts)
    x = [x_layout(words(rng, *batches.input_shapes[0], m, k)) for _ in range(3)]
    y = [y_layout(words(rng, *batches.input_shapes[1], k, n)) for _ in range(3)]
    check(x, y)


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(261, 131, 19), (19, 517, 261), (1030, 5, 1027), (14, 5001, 14), (5001, 14, 1), (1, 5001, 1), (300, 1, 300)],
)
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
def test_products_of_several_blocks(m, k, n, layout):
    rng = np.random.default_rng(1)
    check([layout(v) for v in words(rng, 3, m, k)], [layout(v) for v in words(rng, 3, k, n)])


def test_words_that_carry_between_their_halves():
    rng = np.random.default_rng(2)
    extremes = np.array([0, 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 2**32, 2**64 - 1], np.uint64)
    check(rng.choice(extremes, (3, 20, 300)), rng.choice(extremes, (3, 300, 20)))
    check(np.full((3, 20, 300), extremes[-1]), np.full((3, 300, 20), extremes[-1]))


def test_broadcast_views():
    rng = np.random.default_rng(3)
    check(np.broadcast_to(words(rng, 3, 1, 1, 30), (3, 2, 20, 30)), np.broadcast_to(words(rng, 3, 1, 1), (3, 30, 9)))


def test_many_tiny_products():
    rng = np.random.default_rng(4)
    check(words(rng, 3, 10**4, 1, 10), words(rng, 3, 10**4, 10, 1))


@pytest.mark.parametrize("n", [1, 9, 40])
def test_a_share_does_not_depend_on_how_its_party_stores_the_components(n):
    rng = np.random.default_rng(5)
    x, y = words(rng, 3, 20, 30), words(rng, 3, 30, n)
    expected = shares_of(cross_matmul, x, y)
    for start in range(len(LAYOUTS)):
        mixed = [[LAYOUTS[start - i](v[i]) for i in range(3)] for v in (x, y)]
        np.testing.assert_array_equal(shares_of(cross_matmul, *mixed), expected)


@pytest.mark.parametrize(
    ("x", "y"), [((2, 3), (4, 2)), ((2, 1), (4, 2)), ((3,), (3, 2)), ((2, 2, 3), (3, 3, 2))], ids=str
)
def test_shapes_that_do_not_multiply_are_refused(x, y):
    with pytest.raises(ValueError, match="shape"):
        matmul(np.zeros(x, np.uint64), np.zeros(y, np.uint64))


def test_components_of_different_shapes_are_refused():
    square, row = np.zeros((3, 3), np.uint64), np.zeros((1, 3), np.uint64)
    with pytest.raises(ValueError, match="different shapes"):
        cross_matmul(0, square, row, square, square)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint8])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(TypeError):
        matmul(np.ones((9, 9), dtype), np.ones((9, 9), np.uint64))
