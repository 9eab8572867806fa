import numpy as np
import pytest

from mpc.fixed.exponential import exp, largest_exponent, log, power, power_of, secret_power
from tests.fixed.magnitudes import EVERY_FORM, TOP, assert_close, compute, spread, words


@EVERY_FORM
@pytest.mark.parametrize(("base", "reference"), [(None, np.exp), (2, np.exp2)])
def test_exponentials_hold_to_their_top_and_stay_there(bits, link, base, reference):
    top = largest_exponent(bits, base)
    assert top >= 20 and reference(top) < 2.0 ** (62 - bits) <= reference(top + 1)
    x = np.concatenate([spread(500), words(np.linspace(-70, 70, 5000), bits), words(np.arange(-70, 70), bits)])
    result = compute(exp, x, bits=bits, link=link, base=base)
    assert_close(result, reference(np.minimum(x / 2**bits, top)), bits, units=2, relative=3e-6)
    assert result.min() == 0


def test_known_exponentials():
    assert compute(exp, words([0, -20.4, -1000])).tolist() == [1, 0, 0]
    assert compute(exp, words([0, 10, -3]), base=2).tolist() == [1, 1024, 0.125]


@EVERY_FORM
@pytest.mark.parametrize(("base", "reference"), [(None, np.log), (2, np.log2), (10, np.log10)])
def test_logarithms_count_whatever_is_less_as_one_unit(bits, link, base, reference):
    x = np.append(spread(3000), 0)
    result = compute(log, x, bits=bits, link=link, base=base)
    assert_close(result, reference(np.maximum(x, 1) / 2**bits), bits, units=1, absolute=2e-6)


def test_known_logarithms():
    assert_close(compute(log, words([324, 125000])), [5.78074, 11.73607], 16, units=1.5)
    assert compute(log, words([1, 8, 0.5]), base=2).tolist() == [0, 3, -1]


@pytest.mark.parametrize("bits", [12, 16, 24])
@pytest.mark.parametrize("exponent", [-40.5, -3.9, -0.5, 1 / 3, 1.5, 3.9, 4.5, 300.1])
def test_real_powers(bits, exponent):
    x = np.concatenate([spread(2000, signed=False), words(np.linspace(0.5, 2, 1000), bits)])
    x = x[exponent * np.log(x / 2**bits) < largest_exponent(bits)]
    result = compute(power, x, bits=bits, exponent=exponent)
    assert_close(result, (x / 2**bits) ** exponent, bits, units=2, relative=4e-5 + 2e-6 * abs(exponent))


@pytest.mark.parametrize("exponent", [0.1, 4.5])
def test_zero_to_a_positive_power_is_zero(exponent):
    assert not compute(power, np.array([0, -1, -TOP]), exponent=exponent).any()


@EVERY_FORM
def test_secret_exponents(bits, link):
    x = spread(4000, signed=False)
    y = spread(4000, top=31)[: len(x)]
    inside = y / 2**bits * np.log(x / 2**bits) < largest_exponent(bits)
    x, y = x[inside], y[inside]
    expected = (x / 2**bits) ** (y / 2**bits)
    error = np.abs(compute(secret_power, x, y, bits=bits, link=link) - expected)
    assert (error <= 2 / 2**bits + (4e-6 + 2e-6 * np.abs(y / 2**bits)) * expected).all()


def test_zero_to_a_secret_power():
    assert compute(secret_power, words([0, 0, 0]), words([0, 0.2, 3])).tolist() == [1, 0, 0]


def test_a_public_base_is_not_rounded():
    base, y = np.array([[0.999], [1e-9], [1], [1.0000001]]), np.tile(np.geomspace(0.01, 1e8, 200).round(2), (4, 1))
    result = compute(power_of, words(y), base=base)
    assert_close(result, base ** (words(y) / 2**16), 16, units=2, relative=3e-6)
