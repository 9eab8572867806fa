"""Sorting by shuffling first and opening comparisons afterwards (Hamada et al., 2012).

Ties are broken by each row's place before the shuffle, which stays secret. All keys thus differ, and the order that
is opened is uniform whatever the input. So are the costs, which vary a little from run to run.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from mpc.encoding import Plain, Shape, Words
from mpc.protocols.comparison import carry_out, decompose
from mpc.protocols.party import WORD, Party
from mpc.protocols.rounds import Protocol
from mpc.protocols.shares import Boolean, Planes, Replicated, Share, unslice_bits, words_for
from mpc.protocols.sharing import reveal
from mpc.protocols.shuffle import Permutation, inverted, permute
from mpc_kernels import bits as bit_kernels
from mpc_kernels import ordering as kernels

_SMALL = 6  # all 15 pairs of so many values, where a few levels would take 10 comparisons
_FREE_COMPARISONS = 8192  # about as dear as the rounds of one more level


class Key(NamedTuple):
    """One word of what rows are sorted by: its lowest `bits` bits, as a number without sign."""

    words: Boolean
    bits: int


@dataclass(frozen=True, repr=False)
class Sorting:
    """The secret permutation that sorts some keys: a shuffle, and then an order that all three know."""

    shuffle: Permutation
    order: Plain

    def apply(self, party: Party, columns: Sequence[Replicated]) -> Protocol[list[Any]]:
        """Other columns of the same rows, sorted. It costs a shuffle."""
        shuffled = yield from permute(party, self.shuffle, columns)
        return [self._arrange(x, self.order) for x in shuffled]

    def undo(self, party: Party, columns: Sequence[Replicated]) -> Protocol[list[Any]]:
        """Sorted columns, back in the rows' first order. It costs a shuffle."""
        order = inverted(self.order)
        return (yield from permute(party, self.shuffle, [self._arrange(x, order) for x in columns], inverse=True))

    def _arrange(self, x: Replicated, order: Plain) -> Replicated:
        rows = x.reshape((len(order), *x.shape[len(self.shuffle.shape) :]))
        return rows.map(lambda part: part.take(order, axis=0)).reshape(x.shape)


def sort(party: Party, x: Share, bits: int = 64, ranks: Plain | None = None) -> Protocol[Share]:
    """x sorted along its last axis, for -2^(bits-1) <= x < 2^(bits-1); with `ranks`, only those places of it.

    With trees for comparisons, n >= 128 values of 64 bits take at most 30 log2(n) rounds, and
    90 log2(n) bytes a value and 1 MB; one rank or two neighbouring ones take at most 500 bytes a value and 1 MB.
    Fewer values take 21 rounds. Only a long run of lopsided pivots would cost more.
    """
    sorting = yield from sort_signed(party, x, bits, ranks)
    (ordered,) = yield from sorting.apply(party, [x])
    return cast(Share, ordered if ranks is None else ordered[..., ranks])


def argsort(party: Party, x: Share, bits: int = 64) -> Protocol[Share]:
    """The places that sort x along its last axis, ties in their first order. It costs as much as `sort`."""
    sorting = yield from sort_signed(party, x, bits)
    (places,) = yield from sorting.apply(party, [party.constant(_places(x.shape))])
    return cast(Share, places)


def sort_signed(party: Party, x: Share, bits: int = 64, ranks: Plain | None = None) -> Protocol[Sorting]:
    key = yield from to_key(party, party.add(x, 1 << bits - 1), bits)
    return (yield from sort_keys(party, [key], ranks))


def to_key(party: Party, x: Share, bits: int = 64) -> Protocol[Key]:
    planes = yield from decompose(party, x, bits)
    return Key(Boolean(unslice_bits(planes.first, x.shape), unslice_bits(planes.second, x.shape)), bits)


def sort_keys(party: Party, keys: Sequence[Key], ranks: Plain | None = None) -> Protocol[Sorting]:
    """What sorts keys of one shape stably along their last axis. The last key counts most, as in `np.lexsort`.

    With `ranks`, only those places get the right rows, for a number of comparisons that is linear in the length.
    """
    shape = keys[0].words.shape
    places = party.constant_planes(_places(shape))
    keys = _packed([Key(Boolean(places.first, places.second), max(shape[-1] - 1, 1).bit_length()), *keys])
    shuffle = Permutation.draw(party, shape)
    shuffled = yield from permute(party, shuffle, [key.words for key in keys])
    words = np.stack([part.ravel() for x in shuffled for part in (x.first, x.second)], axis=1).reshape(-1, len(keys), 2)
    return Sorting(shuffle, (yield from _quicksort(party, words, [key.bits for key in keys], shape, ranks)))


def _is_greater(party: Party, words: Words, widths: Sequence[int], left: Plain, right: Plain) -> Protocol[Planes]:
    """Whether the key x at each of `left` exceeds the key y at `right`: the carry out of x + ~y."""
    parts = np.empty((3, len(widths), len(left)), WORD)
    kernels.differences(words, left, right, parts)
    first, second, generate = (_slice_words(part, widths) for part in parts)
    return carry_out(party, party.invert(Planes(first, second)), generate)


def _quicksort(party: Party, words: Words, widths: Sequence[int], shape: Shape, ranks: Plain | None) -> Protocol[Plain]:
    count, length = math.prod(shape), shape[-1]
    order, wanted = np.arange(count), np.zeros(shape, bool)
    if count == 0 or length == 1:
        return order
    wanted[..., slice(None) if ranks is None else ranks] = True
    starts = order[::length]
    segments = np.stack([starts, starts + length, np.zeros_like(starts)], axis=1)
    while len(segments):
        small = max(_SMALL, 2 * _FREE_COMPARISONS // int((segments[:, 1] - segments[:, 0]).sum()))
        left, right = kernels.pairs(order, segments, small)
        greater = yield from _is_greater(party, words, widths, left, right)
        opened, answers = (yield from reveal(party, greater)), np.empty(len(left), np.uint8)
        bit_kernels.unpack(opened, answers)
        segments = kernels.advance(order, segments, small, answers, wanted.ravel())
    return order


def _places(shape: Shape) -> Words:
    return np.broadcast_to(np.arange(shape[-1], dtype=WORD), shape)


def _packed(keys: Sequence[Key]) -> list[Key]:
    """Neighbouring keys in one word wherever they fit."""
    packed = [keys[0]]
    for key in keys[1:]:
        low = packed[-1]
        if low.bits + key.bits > 64:
            packed.append(key)
        else:
            packed[-1] = Key(_beneath(low, key.words), low.bits + key.bits)
    return packed


def _beneath(low: Key, high: Boolean) -> Boolean:
    ones, shift = np.uint64((1 << low.bits) - 1), np.uint64(low.bits)
    return low.words.map(lambda part: part & ones) ^ high.map(lambda part: part << shift)


def _slice_words(values: Words, widths: Sequence[int]) -> Words:
    """The lowest planes of each row of words, one row's after the other's."""
    words = words_for(values.shape[1])
    planes, start = np.empty((sum(widths), words), WORD), 0
    for row, width in zip(values, widths, strict=True):
        bit_kernels.transpose(row, words, planes[start : start + width].reshape(-1))
        start += width
    return planes
