"""What the view tests of single protocols cannot see: a mask used twice, and a message that no test looks at."""

import ast
import threading
from pathlib import Path

import numpy as np
import pytest

import mpc
from mpc.protocols.party import Party
from tests.parties import seeded

SENDERS = {
    "arithmetic.reshare",
    "boolean.reshare_planes",
    "comparison.addends",
    "one_hot.polynomial",
    "rescale._as_dealer",
    "rescale._as_holder",
    "selection.from_dealt",
    "sharing.check_replicas",
    "sharing.reveal",
    "sharing.share",
    "shuffle._permute",
}


@pytest.fixture
def draws(monkeypatch):
    """For each party and peer, the address and size of every draw."""
    drawn, random_bytes = {}, Party.random_bytes

    def watched(party, peer, address, count):
        drawn.setdefault((party.role, peer), []).append((address, count))
        return random_bytes(party, peer, address, count)

    monkeypatch.setattr(Party, "random_bytes", watched)
    return drawn


def test_both_ends_of_a_pair_draw_each_address_once(draws, tmp_path):
    def script():
        x, long = mpc.share(np.arange(1.0, 41), owner=1), mpc.share(np.ones(40_000), owner=2)
        table = mpc.Table({"a": np.exp(-x) / np.sort(x), "b": x[np.argsort(x)], "c": np.maximum(long * long, 0)[:40]})
        mpc.save(mpc.shuffle(table.filter(x > 9)), tmp_path / "t")
        mpc.load_table(tmp_path / "t")

    seeded(script)
    assert len(draws) == 6
    for (role, peer), own in draws.items():
        assert len(dict(own)) == len(own)
        assert dict(own) == dict(draws[peer, role])


def test_parties_that_have_diverged_have_no_mask_in_common(draws):
    all_have_shared = threading.Barrier(3)

    def script():
        x = mpc.share(np.ones(3), owner=2)
        all_have_shared.wait(30)  # or the first to notice would stop one that is still receiving
        return x * (0.5 if mpc.role() == 1 else 0.25)

    with pytest.raises(mpc.Error, match="the parties differ"):
        seeded(script)
    assert len(draws[0, 1]) == len(draws[1, 0]) == 1
    assert draws[0, 1][0][0] != draws[1, 0][0][0]


def test_no_other_function_sends_a_protocols_message():
    """Each of these is covered by a test in tests/protocols. Give a new one a view test before adding it here."""
    found = {
        f"{path.stem}.{definition.name}"
        for path in Path(mpc.__file__).parent.rglob("*.py")
        if "Exchange(" in (source := path.read_text(encoding="utf-8"))
        for definition in ast.parse(source).body
        if isinstance(definition, ast.FunctionDef | ast.ClassDef) and "Exchange(" in ast.unparse(definition)
    }
    assert found == SENDERS
