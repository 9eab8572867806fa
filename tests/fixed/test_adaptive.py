import numpy as np
import pytest

from mpc.fixed.adaptive import divide_by_root, mean_square
from tests.fixed.magnitudes import spread
from tests.trio import RIPPLE, TREE, run


@pytest.mark.parametrize("weight", [0.001, 0.5, 1 - 2.0**-53])
def test_a_mean_of_squares_is_right_to_a_unit_and_never_negative(weight):
    top = 2**31 - 1
    mean = np.append(spread(2000, signed=False)[:2000], [0, 1, top**2, top**2, 0])
    g = np.append(spread(2000, top=31, seed=1)[:2000], [0, 0, 0, -top, top])
    result, record = run(lambda party, *shares: mean_square(party, *shares, weight), mean, g)
    numerator, denominator = weight.as_integer_ratio()
    for got, old, new in zip(result.tolist(), mean.tolist(), g.tolist(), strict=True):
        assert abs((got - old) * denominator - numerator * (new * new - old)) < 1.5 * denominator
    assert result.min() == 0
    assert record.rounds == 2


@pytest.mark.parametrize("link", [TREE, RIPPLE])
@pytest.mark.parametrize(("offset", "epsilon"), [(0, 0), (0, 0.02), (0, 2e3), (0, 2.0**21), (4e11, 2.0)])
def test_division_by_a_root_over_the_whole_range(link, offset, epsilon):
    b = np.append(spread(4000, signed=False), [0, 1, 2, 2**62 - 1])
    root = np.sqrt(np.maximum(b, 1) + offset) + epsilon
    a = np.rint(root * np.random.default_rng(0).choice([0, -3, 1, 6e4], b.size)).astype(np.int64)
    options = {"factor": 0.3, "offset": float(offset), "epsilon": float(epsilon)}
    result, _ = run(lambda party, *shares: divide_by_root(party, *shares, 16, **options), a, b, link=link)
    np.testing.assert_allclose(result, 0.3 * 2**16 * a / root, atol=1, rtol=0.004)
    assert not result[a == 0].any()
