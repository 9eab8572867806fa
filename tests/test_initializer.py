import numpy as np
import pytest

import mpc
from mpc.initializer import Constant, NumpyArrayInitializer, Xavier
from tests.layers.reference import parameters, start
from tests.parties import seeded


@pytest.mark.parametrize("uniform", [True, False])
@pytest.mark.parametrize(("shape", "fans"), [((300, 100), 400), ((50, 20, 5, 5), 1750)])
def test_xavier_has_glorots_variance(uniform, shape, fans):
    values = Xavier(uniform=uniform)(shape, np.random.default_rng(0))
    assert values.shape == shape
    assert np.mean(values**2) == pytest.approx(2 / fans, rel=0.03)
    assert (np.abs(values).max() <= np.sqrt(6 / fans)) == uniform


def test_only_a_seed_repeats_in_another_session():
    def run():
        secret = NumpyArrayInitializer(mpc.share(np.eye(2, dtype=int), owner=1))
        for name, initializer in {
            "drawn": Xavier(),
            "seeded": Xavier(seed=0),
            "flat": Constant(2),
            "own": secret,
        }.items():
            mpc.layers.fc(mpc.data(f"{name} input", [1, 2]), 2, param_attr=mpc.ParamAttr(name, initializer=initializer))
        start()
        return parameters()

    one, other = seeded(run, seed=1)[0], seeded(run, seed=2)[0]
    assert (one["drawn"] != other["drawn"]).all()
    np.testing.assert_equal([one["seeded"], one["flat"], one["own"]], [other["seeded"], np.full((2, 2), 2), np.eye(2)])


@pytest.mark.parametrize("make", [lambda: Constant(np.nan), lambda: Constant([1, 2]), lambda: Xavier(seed=0.5)])
def test_mistakes(make):
    with pytest.raises(mpc.Error):
        make()
