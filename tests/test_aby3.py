import numpy as np
import pytest

from mpc import aby3
from mpc.errors import Error, InvalidValueError, RangeError
from tests.owners import DATA, command, files_in, in_empty_folder, needs_data, write  # noqa: F401

VALUES = np.arange(-30, 39).reshape(23, 3) / 8


def save(values=VALUES, **options):
    aby3.save_aby3_shares(lambda: (aby3.make_shares(row, **options) for row in values), "x")


def opened(readers, **options):
    return [aby3.reconstruct(list(shares), **options) for shares in zip(*(read() for read in readers), strict=True)]


@pytest.mark.parametrize("value", [2.5, 3, [True, False], VALUES, np.zeros((0, 2))])
def test_shares_reconstruct_as_reals(value):
    shares = aby3.make_shares(value)
    assert (shares.shape, shares.dtype) == ((3, *np.shape(value)), np.int64)
    held = np.array([aby3.get_aby3_shares(shares, role) for role in range(3)])
    np.testing.assert_array_equal(aby3.reconstruct(held), np.asarray(value, float), strict=True)


@pytest.mark.parametrize("size", [200, 40_000])
@pytest.mark.parametrize("role", range(3))
def test_a_partys_shares_of_zero_look_random_and_never_repeat(size, role):
    held = np.array([aby3.get_aby3_shares(aby3.make_shares(np.zeros(size)), role) for _ in range(2)])
    assert len(np.unique(held)) == held.size
    for words in (held, held.sum(axis=1)):
        ones = np.unpackbits(words.reshape(-1, 1).view(np.uint8), axis=1).mean(axis=0)
        assert np.abs(ones - 0.5).max() < 7 * 0.5 / np.sqrt(words.size)


def test_saved_records_come_back_in_every_epoch():
    save()
    readers = [aby3.load_aby3_shares("x", id=role, shape=(3,)) for role in range(3)]
    for _ in range(2):
        np.testing.assert_array_equal(opened(readers), VALUES)


@pytest.mark.parametrize("wrap", [lambda reader: reader, lambda reader: lambda: reader()], ids=["file", "any"])
@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [10, 10, 3]), (True, [10, 10])])
def test_batches_keep_their_order_encoding_and_source(wrap, drop_last, sizes):
    save(fraction_bits=24)
    readers = [aby3.batch(wrap(aby3.load_aby3_shares("x", role, (3,))), 10, drop_last) for role in range(3)]
    assert [(b.shape, b.dtype, b.fraction_bits, b[:, :2].source) for b in readers[1]()] == [
        ((2, size, 3), np.int64, 24, "x.part1") for size in sizes
    ]
    np.testing.assert_array_equal(np.concatenate(opened(readers, fraction_bits=24)), VALUES[: sum(sizes)])
    with pytest.raises(InvalidValueError, match="24 fraction bits"):
        opened(readers)


def test_a_table_with_ids_gives_its_numbers_alone():
    command("share", write("who,a,b\nann,1,2\nbob,3,4\n"), "--id", "who", "--out", "x")
    readers = [aby3.load_aby3_shares("x", role, (2,)) for role in range(3)]
    np.testing.assert_array_equal(opened(readers), [[1, 2], [3, 4]])


def test_shares_of_integers_say_so():
    np.save("n.npy", np.arange(3))
    command("share", "n.npy", "--out", "x")
    assert next(aby3.load_aby3_shares("x", 0, (1,))()).fraction_bits is None


@needs_data
def test_paddlefls_own_files_are_read():
    readers = [aby3.load_aby3_shares(DATA / "paddlefl/house_label", role, (1,)) for role in range(3)]
    prices = np.loadtxt(DATA / "housing/housing.data")[:404, -1:]
    np.testing.assert_allclose(opened(readers), prices, rtol=0, atol=2**-15)


def test_a_reader_that_fails_leaves_the_old_parts():
    save()
    before = files_in(".")
    with pytest.raises(InvalidValueError, match="record 1 holds"):
        save([[1, 2], [1, 2, 3]])
    with pytest.raises(RangeError, match="position 1"):
        save([[1, 2], [1, np.nan]])
    assert files_in(".") == before


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: aby3.get_aby3_shares(s, 3), "0, 1 or 2"),
        (lambda s: aby3.get_aby3_shares(VALUES[:3], 0), "not float64"),
        (lambda s: aby3.reconstruct(s), r"shape \(3, 2, ...\)"),
        (lambda s: aby3.reconstruct([aby3.get_aby3_shares(s, role) for role in (0, 2, 1)]), "disagree"),
        (lambda s: aby3.batch(iter([s]), 2), "without calling it"),
        (lambda s: aby3.batch(list, 0), "at least 1"),
        (lambda s: aby3.save_aby3_shares(list, "x"), "nothing to save"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(Error, match=message):
        mistake(aby3.make_shares(VALUES))
