import numpy as np
import pytest

from mpc.fixed import slabs
from mpc.fixed.division import divide, inverse_sqrt, reciprocal, sqrt
from tests.fixed.magnitudes import EVERY_FORM, assert_close, compute, spread, words


@EVERY_FORM
@pytest.mark.parametrize(("a_bits", "b_bits"), [(None, None), (0, None), (None, 0), (0, 0)])
def test_quotients_of_reals_and_integers(bits, link, a_bits, b_bits):
    a, b = spread(4000), spread(4000, seed=1)
    expected = (a / 2 ** (a_bits if a_bits == 0 else bits)) / (b / 2 ** (b_bits if b_bits == 0 else bits))
    inside = np.abs(expected) < 2.0 ** (61 - bits)
    result = compute(divide, a[inside], b[inside], bits=bits, link=link, a_bits=a_bits, b_bits=b_bits)
    assert_close(result, expected[inside], bits, units=2, relative=2e-6)


def test_known_quotients():
    result = compute(divide, words([1, 1e6, 14, 0, 5, 0]), words([666, 5e5, -3, 7, 0, 0]))
    assert_close(result, [0.0015015, 2, -4.66667, 0, 0, 0], 16, units=2)
    assert not result[3:].any()


def test_division_by_a_power_of_two_is_exact():
    a, b = spread(100, top=50) * 4, np.array([[1], [-1], [2], [4], [-0.5]])
    assert np.array_equal(compute(divide, np.tile(a, (5, 1)), words(b)), a / 2**16 / b)


@pytest.mark.parametrize("slab", [slabs.SLAB, 7])
@pytest.mark.parametrize(
    ("shape", "divisors"),
    [((), ()), ((0, 3), (3,)), ((3, 4), (4,)), ((3, 4), (3, 1)), ((9, 2, 8), (2, 1)), ((20,), ())],
)
def test_divisors_broadcast_in_slabs_too(shape, divisors, slab, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB", slab)
    rng = np.random.default_rng(0)
    a, b = words(rng.normal(0, 9, shape)), words(rng.normal(0, 9, divisors))
    assert_close(compute(divide, a, b), a / b, 16, units=2, relative=2e-6)


@EVERY_FORM
@pytest.mark.parametrize("factor", [1.0, -1e-3])
def test_reciprocals(bits, link, factor):
    x = spread(3000)
    result = compute(reciprocal, x, bits=bits, link=link, factor=factor)
    assert_close(result, factor * 2**bits / x, bits, units=2, relative=2e-6)


@EVERY_FORM
def test_roots(bits, link):
    x = spread(5000, signed=False)
    assert_close(compute(sqrt, x, bits=bits, link=link), np.sqrt(x / 2**bits), bits, units=2, relative=3e-7)


@EVERY_FORM
@pytest.mark.parametrize("factor", [1.0, 1e5])
def test_inverse_roots(bits, link, factor):
    x = spread(5000, signed=False)
    result = compute(inverse_sqrt, x, bits=bits, link=link, factor=factor)
    assert_close(result, factor / np.sqrt(x / 2**bits), bits, units=2, relative=1e-6)


def test_known_roots():
    assert_close(compute(sqrt, words([164, 426727])), [12.80625, 653.2434], 16, units=2, relative=3e-7)
    assert compute(sqrt, words([0, 1, 4, 0.25])).tolist() == [0, 1, 2, 0.5]


@pytest.mark.parametrize("function", [sqrt, inverse_sqrt])
def test_the_root_of_a_negative_value_is_zero(function):
    assert not compute(function, np.append(-spread(100, signed=False), 0)).any()
