import numpy as np
import pytest

from mpc.fixed.normal import normalise
from mpc.fixed.number import Fixed
from mpc.protocols.rounds import together
from tests.fixed.magnitudes import spread
from tests.trio import run


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("width", [1, 20, 62])
def test_mantissa_and_exponent_give_the_size_back(width, signed):
    def parts(party, x):
        normal = yield from normalise(party, Fixed(x, 5, (2**width - 1) / 32), signed=signed)
        mantissa, exponent = yield from together(normal.mantissa(party), normal.look_up(party, lambda e: e))
        return mantissa.share, exponent[0]

    x = np.append(spread(500, top=width), 0)
    (mantissa, exponent), _ = run(parts, x)
    size = np.abs(x) if signed else np.maximum(x, 0)
    np.testing.assert_allclose(np.ldexp(mantissa / 2**24, exponent), size / 32, rtol=2**-24)
    assert ((mantissa >= 2**24) & (mantissa <= 2**25) == (size > 0)).all()


def test_a_product_that_may_overflow_is_refused_before_it_is_computed():
    def square(party, x):
        return (Fixed.of(x, 16) * Fixed.of(x, 16)).rescale(party, 16)

    with pytest.raises(AssertionError, match="too large"):
        run(square, np.zeros(1, int))
