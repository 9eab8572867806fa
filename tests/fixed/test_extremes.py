import numpy as np
import pytest

from mpc.fixed.extremes import argmax, maximum
from mpc.net.network import LAN
from tests.fixed.magnitudes import TOP
from tests.trio import RIPPLE, TREE, run


@pytest.mark.parametrize("link", [TREE, LAN, RIPPLE])
@pytest.mark.parametrize("shape", [(1,), (2,), (3, 50), (4, 0), (10, 6, 7), (17, 30), (19, 30), (301, 3)])
def test_the_first_of_the_largest_wins(shape, link):
    rng = np.random.default_rng(0)
    x = np.minimum(*rng.choice([-TOP, -1, 0, 1, TOP - 1, TOP], (2, *shape)))
    assert np.array_equal(run(maximum, x, link=link)[0], x.max(axis=0))
    assert np.array_equal(run(argmax, x, link=link)[0], x.argmax(axis=0))


def test_a_small_tensor_takes_few_rounds_and_a_large_one_few_bytes():
    _, small = run(maximum, np.zeros((10, 128), int))
    assert f"{small.rounds} rounds" in maximum.__doc__
    _, large = run(maximum, np.zeros((4, 100_000), int))
    assert sum(large.bytes_sent) <= 3 * 100_000 * (53 + 32) * 1.01
