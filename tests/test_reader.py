import pytest

import mpc
from mpc.reader import compose, shuffle
from tests.parties import locally, seeded


def test_compose_splices_tuples_and_starts_anew():
    reader = compose(lambda: [1, 2], compose(lambda: "ab", lambda: [[3], [4]]))
    assert list(reader()) == list(reader()) == [(1, "a", [3]), (2, "b", [4])]


@pytest.mark.parametrize(("lengths", "short"), [((2, 3), 0), ((3, 2), 1)])
def test_compose_refuses_unequal_lengths(lengths, short):
    with pytest.raises(mpc.Error, match=f"reader {short} ended after 2 items"):
        list(compose(*[lambda n=n: range(n) for n in lengths])())


def test_shuffle_agrees_among_parties_and_readers_and_differs_among_passes():
    def passes():
        reader = compose(shuffle(lambda: range(25), 20), shuffle(lambda: range(25), 20))
        return list(reader()), list(reader())

    results = seeded(passes)
    assert results[0] == results[1] == results[2] != seeded(passes, seed=1)[0]
    first, second = results[0]
    assert first != second
    assert sorted(first[:20]) + sorted(first[20:]) == [(n, n) for n in range(25)]


@pytest.mark.parametrize(
    ("mistake", "message"), [(lambda: compose([1]), "without calling it"), (lambda: shuffle(list, 0), "buf_size")]
)
def test_mistakes(mistake, message):
    with pytest.raises(mpc.Error, match=message):
        locally(mistake)
