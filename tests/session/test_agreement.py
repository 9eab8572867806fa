import threading

import numpy as np
import pytest

import mpc
from mpc.net import memory
from mpc.protocols import sharing
from mpc.session.start import run_parties


def odd_one(usual, other):
    return other if mpc.role() == 1 else usual


def test_no_share_leaves_on_one_partys_say(monkeypatch):
    def script():
        x = mpc.share(np.ones(3))
        if mpc.role() == 1:
            x.reveal()

    opened = []
    monkeypatch.setattr(sharing, "reveal", lambda *arguments: opened.append(arguments))
    with pytest.raises(mpc.Error, match="the parties differ") as caught:
        mpc.simulate(script)
    assert "reveal(" in str(caught.value)
    assert "the end of the session" in str(caught.value)
    assert not opened


@pytest.mark.parametrize(
    ("step", "clues"),
    [
        (lambda x: x * odd_one(0.5, 0.25), ["factor=0.5", "factor=0.25"]),
        (lambda x: x + odd_one(1, 2), ["value=1.0", "value=2.0"]),
        (lambda x: x + np.arange(6.0) * odd_one(1, 2), ["float64(6,)~"]),
        (lambda x: x.reshape(odd_one(2, 3), -1), ["(2, 3)", "(3, 2)"]),
        (lambda x: odd_one(*(x + 1, x + 2)), ["reveal(", "#3", "#5"]),
        (lambda x: x.reveal(to=odd_one(0, 1)), ["to=0", "to=1"]),
        (lambda x: mpc.share(1, owner=(mpc.role() + 1) % 3), ["share(owner="]),  # all wait, and none sends
    ],
)
def test_parties_that_differ_stop_and_say_where(step, clues):
    with pytest.raises(mpc.Error, match="the parties differ") as caught:
        mpc.simulate(lambda: step(mpc.share(np.ones(6))).reveal())
    assert all(clue in str(caught.value) for clue in [*clues, __file__])


def test_peers_do_not_learn_the_text_of_a_scripts_exception():
    heard = []

    def script():
        if mpc.role() == 0:
            raise ValueError("could not convert 'Smith'")
        with pytest.raises(mpc.Error) as caught:
            mpc.share(None)
        heard.append(str(caught.value))

    with pytest.raises(ValueError, match="Smith"):
        mpc.simulate(script)
    assert heard == ["party 0 stopped: it raised ValueError"] * 2


def test_all_parties_count_the_same_rounds_and_stats_are_snapshots():
    def script():
        x = mpc.share(np.ones(10))
        before = mpc.stats()
        (x * x).reveal(to=2)
        return mpc.role(), before.rounds, mpc.stats().rounds

    assert mpc.simulate(script) == [(role, 1, 5) for role in range(3)]


def test_each_session_has_fresh_randomness():
    first, second = (mpc.simulate(lambda: mpc.share(np.zeros(4))._value.first)[0] for _ in range(2))
    assert (first != second).all()


def test_a_tensor_stays_in_its_session():
    tensors = mpc.simulate(mpc.share, 1.0)
    with pytest.raises(mpc.Error, match="another session"):
        mpc.simulate(lambda: tensors[mpc.role()] + 1)


def test_a_thread_without_a_session_is_told_to_init():
    errors = []

    def ask():
        with pytest.raises(RuntimeError, match=r"mpc\.init") as caught:
            mpc.role()
        errors.append(caught.value)

    thread = threading.Thread(target=ask)
    thread.start()
    thread.join()
    assert isinstance(errors[0], mpc.Error)


def test_message_sizes_do_not_depend_on_the_values():
    def sizes(values):
        networks, sent = memory.networks(), [[], [], []]
        for network in networks:

            def send(peer, tag, parts, send=network.send, log=sent[network.role]):
                log.append((peer, sum(part.nbytes for part in parts)))
                send(peer, tag, parts)

            network.send = send
        run_parties(networks, lambda: np.exp(abs(x := mpc.share(values)) / (x * x + 1)).max().reveal(), 16)
        return sent

    assert sizes(np.zeros(100)) == sizes(np.linspace(-1e4, 1e4, 100))


@pytest.mark.parametrize(
    ("arguments", "options", "cure"),
    [
        ((), {}, "mpc run"),
        (("aby3", 0, "localhost", "bank.example", 7000), {}, "cluster file"),
        (("privc", 0), {}, "aby3"),
        ((), {"role": 3, "cluster": "c", "key": "k"}, "0, 1 or 2"),
        ((), {"role": 1, "cluster": "c"}, "key="),
        ((), {"local": True, "role": 1}, "local session"),
        ((), {"local": True, "fraction_bits": 40}, "fraction bits"),
    ],
)
def test_init_refuses_what_it_cannot_do(arguments, options, cure):
    with pytest.raises(mpc.Error, match=cure):
        mpc.init(*arguments, **options)
