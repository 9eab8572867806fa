"""Reading and adding at secret indices, which lie in [-n, n) and count from the end if negative, as in NumPy."""

from typing import cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mpc.encoding import Plain, Words
from mpc.protocols.arithmetic import cross_matrices, reshare
from mpc.protocols.comparison import is_negative
from mpc.protocols.party import WORD, Party
from mpc.protocols.rounds import CHUNK, Protocol, in_chunks
from mpc.protocols.selection import from_dealt, to_words
from mpc.protocols.shares import Share
from mpc.protocols.sorting import Sorting, sort_keys, sort_signed, to_key

_WRAP_ROUNDS, _SORT_ROUNDS = 8, 200
_LARGEST_ONE_HOT = 1 << 24  # entries; 256 MB at each party


def one_hot(party: Party, index: Share, length: int, shift: int = 0) -> Protocol[Share]:
    """A new last axis that holds the integer 1 at index / 2^shift, which is whole, and 0 elsewhere.

    With p the least power of two from `length` on: 2 rounds, 16 p + 16 length bytes. Where it pays,
    negative indices are made positive first, which takes up to 10 more rounds and saves 8 p bytes.
    """
    period = 1 << (length - 1).bit_length()
    if party.worth_rounds(_WRAP_ROUNDS, index.size * (8 * period - 64)):
        index = yield from wrap(party, index, length << shift)
    else:
        period *= 2
    flat = index.ravel()
    result = Share(np.empty((flat.size, length), WORD), np.empty((flat.size, length), WORD))
    rows = max(1, CHUNK // period)
    yield from in_chunks(flat.size, lambda chunk: _rotate(party, flat[chunk], period, shift, result[chunk]), rows)
    return result.reshape((*index.shape, length))


def wrap(party: Party, index: Share, length: int) -> Protocol[Share]:
    """The index, plus `length` if it is negative."""
    negative = yield from is_negative(party, index, max(length, 1).bit_length() + 1)
    return index + (yield from to_words(party, negative)) * length


def take(party: Party, table: Share, index: Share) -> Protocol[Share]:
    """Rows of tables (batch, n, width) at indices (batch, m), by one-hot vectors or, if cheaper, by sorting.

    Sorted among the table's rows, each index follows the row that it names. A running sum of the differences
    between rows then leaves that row with it.
    """
    length = table.shape[1]
    if not _worth_sorting(party, index, length, table.shape[2]):
        hot = yield from one_hot(party, index, length)
        return (yield from reshare(party, cross_matrices(party, hot, table)))
    sorting = yield from _sort_among_rows(party, index, length)
    steps = table.map(lambda part: np.diff(part, axis=1, prepend=np.uint64(0)))
    padded = steps.map(lambda part: np.pad(part, ((0, 0), (0, index.shape[1]), (0, 0))))
    return (yield from _running_sums(party, sorting, padded, 1))[:, length:]


def add_at(party: Party, rows: Share, index: Share, length: int) -> Protocol[Share]:
    """The transpose of `take`: tables (batch, length, width) in which rows (batch, m, width) are summed by index."""
    if not _worth_sorting(party, index, length, rows.shape[2]):
        hot = yield from one_hot(party, index, length)
        return (yield from reshare(party, cross_matrices(party, hot.map(np.matrix_transpose), rows)))
    sorting = yield from _sort_among_rows(party, index, length)
    padded = rows.map(lambda part: np.pad(part, ((0, 0), (length, 0), (0, 0))))
    from_here_on = (yield from _running_sums(party, sorting, padded, -1))[:, :length]
    return -from_here_on.map(lambda part: np.diff(part, axis=1, append=np.uint64(0)))


def count_earlier(party: Party, x: Share, counted: Plain) -> Protocol[Share]:
    """For each value of a vector, how many of those that the public mask selects come no later in a stable sort."""
    sorting = yield from sort_signed(party, x[None])
    return (yield from _running_sums(party, sorting, party.constant(counted[None]), 1))[0]


def _rotate(party: Party, index: Share, period: int, shift: int, result: Share) -> Protocol[None]:
    """Party 0 deals the one-hot vector of x0 + x1. The others rotate their shares of it by x2, and swap them masked."""

    def deal(hot: Words) -> None:
        np.negative(hot, hot)
        hot[np.arange(len(index)), (index.first + index.second >> shift) % period] += np.uint64(1)

    def combine(hot: Words, mask: Words, mine: Words) -> None:
        # The bits below `shift` of x0 + x1 and of x2 add up to 0 or 2^shift: one is rounded down and the other up.
        x2 = index.second if party.role == 1 else index.first
        np.subtract(_window(hot, (np.negative(x2) >> shift) % period, result.shape[1]), mask, mine)

    return from_dealt(party, party.masks(), (len(index), period), (WORD,), deal, combine, result)


def _window(cycles: Words, starts: Words, length: int) -> Words:
    """`length` entries of each cycle from its start on, plus those just before it if the cycle has room for both."""
    period, rows = cycles.shape[1], np.arange(len(cycles))
    windows = sliding_window_view(np.concatenate([cycles, cycles[:, :length]], axis=1), length, axis=1)
    window: Words = windows[rows, starts]
    if period >= 2 * length:
        window += windows[rows, (starts + np.uint64(period - length)) % period]
    return window


def _worth_sorting(party: Party, index: Share, length: int, width: int) -> bool:
    batch, count = index.shape
    bits = (length + count).bit_length()
    by_sorting = batch * (length + count) * (2 * bits * bits + 64 * width + 100)
    by_one_hot = index.size * length * (28 + width // 8)  # a byte costs about as much as 8 terms of a matmul
    too_large = index.size * length > _LARGEST_ONE_HOT and by_one_hot > by_sorting
    return too_large or party.worth_rounds(_SORT_ROUNDS, by_one_hot - by_sorting)


def _sort_among_rows(party: Party, index: Share, length: int) -> Protocol[Sorting]:
    places = party.constant(np.broadcast_to(np.arange(length, dtype=WORD), (len(index), length)))
    both = Share.concatenate([places, (yield from wrap(party, index, length))], axis=1)
    return (yield from sort_keys(party, [(yield from to_key(party, both, length.bit_length()))]))


def _running_sums(party: Party, sorting: Sorting, x: Share, direction: int) -> Protocol[Share]:
    """The sum up to each row in sorted order, from the front (1) or the back (-1), in the rows' first order."""
    (ordered,) = yield from sorting.apply(party, [x])
    sums = ordered.map(lambda part: np.cumsum(part[:, ::direction], axis=1)[:, ::direction])
    return cast(Share, (yield from sorting.undo(party, [sums]))[0])
