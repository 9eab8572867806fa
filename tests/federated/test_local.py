import numpy as np
import pytest

import mpc
from mpc import layers
from mpc.errors import InvalidValueError, UnknownNameError
from mpc.federated import LocalProgram
from tests.federated.federation import flat
from tests.parties import locally, seeded

X = np.random.default_rng(0).normal(size=(10, 3))
FEED = {"x": X, "y": X @ [[1.0], [-2.0], [0.5]]}


def build(optimizer, normed=False):
    program, startup = mpc.Program(), mpc.Program()
    with mpc.program_guard(program, startup):
        x = mpc.data("x", [-1, 3])
        prediction = layers.fc(layers.batch_norm(x) if normed else x, 1)
        if optimizer:
            optimizer.minimize(layers.mean(layers.square_error_cost(prediction, mpc.data("y", [-1, 1]))))
    return program, startup, prediction


@pytest.mark.parametrize(
    "optimizer", [mpc.optimizer.SGD(0.1), mpc.optimizer.Momentum(0.05, 0.9), mpc.optimizer.Adam(0.1)]
)
def test_training_in_two_calls_is_what_the_executor_does_on_shares(optimizer):
    def on_shares():
        (program, startup, _), executor = build(optimizer, normed=True), mpc.Executor()
        executor.run(startup)
        for _ in range(5):
            executor.run(program, {name: mpc.share(column) for name, column in FEED.items()})
        return [x.reveal() for x in program.parameters().values()]

    local = LocalProgram(*build(optimizer, normed=True)[:2])
    model = local.train(local.initial_model(), FEED, batch_size=10, steps=2)
    model = local.train(model, FEED, batch_size=64, epochs=3)
    np.testing.assert_allclose(flat(model), flat(seeded(on_shares)[0]), atol=2e-3)


def test_an_epoch_takes_every_row_once_and_steps_go_on_past_it():
    def trained(**length):
        program, startup = mpc.Program(), mpc.Program()
        with mpc.program_guard(program, startup):
            mpc.optimizer.SGD(1).minimize(-np.sum(layers.fc(mpc.data("x", [-1, 10]), 1)))
        local = LocalProgram(program, startup)
        return sorted(local.train(local.initial_model(), {"x": np.eye(10)}, batch_size=4, **length)[0].ravel())

    assert trained(epochs=2) == [2] * 10
    assert trained(steps=1) == [0] * 6 + [1] * 4
    assert trained(steps=4) == [1] * 6 + [2] * 4


def test_a_saved_model_predicts_on_shares_what_evaluate_does(tmp_path):
    program, startup, prediction = build(mpc.optimizer.SGD(0.1), normed=True)
    local = LocalProgram(program, startup)
    model = local.train(local.initial_model(), FEED, batch_size=5, epochs=3)
    local.save_inference_model(tmp_path / "model", model, ["x"], [prediction])

    def predict():
        loaded, _, fetches = mpc.io.load_inference_model(tmp_path / "model", mpc.Executor())
        return mpc.Executor().run(loaded, {"x": mpc.share(X)}, fetches, return_numpy=False)[0].reveal()

    np.testing.assert_allclose(seeded(predict)[0], local.evaluate(model, {"x": X}, [prediction])[0], atol=2e-3)


@pytest.mark.parametrize(
    ("changes", "error", "text"),
    [
        ({"steps": 1}, InvalidValueError, "either epochs or steps"),
        ({"epochs": 0}, InvalidValueError, "epochs must be"),
        ({"feed": FEED | {"y": FEED["y"][:5]}}, InvalidValueError, "same number of rows"),
        ({"feed": {"x": X[:0], "y": X[:0, :1]}}, InvalidValueError, "one at least"),
        ({"feed": {"x": X}}, UnknownNameError, "needs the feed 'y'"),
        ({"model": [np.zeros(3), np.zeros(1)]}, InvalidValueError, "has shape"),
    ],
)
def test_bad_arguments_are_refused(changes, error, text):
    local = LocalProgram(*build(mpc.optimizer.SGD(0.1))[:2])
    with pytest.raises(error, match=text):
        local.train(**{"model": local.initial_model(), "feed": FEED, "batch_size": 2, "epochs": 1} | changes)


def test_programs_that_cannot_train_in_the_clear_are_refused():
    def with_a_secret():
        layers.fc(mpc.data("x", [-1, 3]) * mpc.share(2.0), 1)
        LocalProgram(mpc.default_main_program(), mpc.default_startup_program())

    with pytest.raises(InvalidValueError, match="no Tensor"):
        locally(with_a_secret)
    with pytest.raises(InvalidValueError, match="no optimiser"):
        LocalProgram(*build(None)[:2]).train([], FEED, batch_size=1, steps=1)
