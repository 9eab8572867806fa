import numpy as np
import pytest

import mpc
from mpc import layers
from mpc.graph.gradients import gradient
from tests.layers.reference import fetch
from tests.parties import UNIT, locally, seeded

ONES = np.ones((40, 100))


@pytest.mark.parametrize(
    ("implementation", "kept", "tested"), [("upscale_in_train", 1.25, 1), ("downgrade_in_infer", 1, 0.8)]
)
def test_testing_gives_what_training_expects(implementation, kept, tested):
    def run():
        x = mpc.data("x", [-1, 100])
        y = layers.dropout(x, 0.2, dropout_implementation=implementation)
        testing = x.program.clone(for_test=True)
        slope = gradient(np.sum(y), [x])
        return *fetch(y, *slope, x=ONES), *fetch(y, *slope, x=ONES), *fetch(y, program=testing, x=ONES)

    first, first_slope, second, second_slope, inferred = seeded(run)[0]
    assert set(first.flat) == {0, kept}
    assert abs(first.mean() - tested) < 0.04
    assert 0.25 < (first != second).mean() < 0.4
    np.testing.assert_equal([first_slope, second_slope], [first, second])
    np.testing.assert_allclose(inferred, ONES * tested, atol=UNIT)


def masks_in_plaintext(steps, seed):
    main = mpc.Program()
    with mpc.program_guard(main, mpc.Program()):
        x = mpc.data("x", ONES.shape)
        _, plan = main.plan({"x": x.shape}, [layers.dropout(x, 0.5, seed=seed) for _ in range(2)])
    masks = []
    for main.clock.steps in steps:
        masks.append(plan.run_plain([ONES]))
    return np.array(masks)


def test_a_seed_and_the_step_fix_the_masks_even_without_a_session():
    unbroken = masks_in_plaintext([0, 1, 2, 3], seed=0)
    np.testing.assert_array_equal(masks_in_plaintext([2, 3], seed=0), unbroken[2:])
    others = [masks_in_plaintext([0], seed)[0] for seed in (1, None, None)]
    assert len({mask.tobytes() for pair in [*unbroken, *others] for mask in pair}) == 14


def test_on_tensors():
    def run():
        x = mpc.share(ONES)
        options = [(0.5, False), (0.5, False), (0.5, True), (0, False), (1, False)]
        return [layers.dropout(x, rate, is_test=is_test).reveal() for rate, is_test in options]

    first, second, *rest = seeded(run)[0]
    assert set(first.flat) == {0, 2}
    assert (first != second).any()
    np.testing.assert_equal(rest, [ONES, ONES, 0 * ONES])


@pytest.mark.parametrize("options", [{"dropout_prob": 50}, {"dropout_implementation": "other"}, {"seed": -1}])
def test_mistakes(options):
    with pytest.raises(mpc.Error, match=next(iter(options))):
        locally(lambda: layers.dropout(mpc.share(ONES), **{"dropout_prob": 0.5} | options))
