"""The largest value along the first axis, and the first place where it occurs. Both are exact."""

import math

import numpy as np

from mpc.protocols.boolean import all_bits
from mpc.protocols.comparison import is_negative
from mpc.protocols.party import Party
from mpc.protocols.rounds import Protocol
from mpc.protocols.selection import keep
from mpc.protocols.shares import Bits, Share

_LARGEST_GROUP = 17
_MOST_PAIRS = 1 << 20  # to bound the memory, however dear rounds are
_COMPARISON_BYTES, _LEVEL_ROUNDS = 53, 10


def maximum(party: Party, x: Share) -> Protocol[Share]:
    """For an axis that is not empty. With ten values in a small tensor: 14 rounds."""
    return (yield from _tournament(party, x[:, None]))[0]


def argmax(party: Party, x: Share) -> Protocol[Share]:
    """The index as an integer, in as many rounds as `maximum`."""
    places = np.arange(len(x), dtype=np.uint64).reshape((-1,) + (1,) * (len(x.shape) - 1))
    entries = Share.concatenate([x[:, None], party.constant(places).broadcast_to(x.shape)[:, None]], axis=1)
    return (yield from _tournament(party, entries))[1]


def _tournament(party: Party, entries: Share) -> Protocol[Share]:
    """The first of the `entries[i]` whose `entries[i, 0]` is largest. Neighbours meet in groups."""
    while len(entries) > 1:
        size = _group_size(party, len(entries), math.prod(entries.shape[2:]))
        end = len(entries) // size * size
        if len(entries) - end > 1:  # copies of the last entry fill its group, and lose to it
            end += size
            entries = entries[np.minimum(np.arange(end), len(entries) - 1)]
        groups = entries[:end].reshape((end // size, size, *entries.shape[1:]))
        winners = yield from _winners(party, groups.map(lambda part: part.swapaxes(0, 1)))
        entries = Share.concatenate([winners, entries[end:]]) if end < len(entries) else winners
    return entries[0]


def _winners(party: Party, groups: Share) -> Protocol[Share]:
    """Compare all pairs along the first axis at once. The axes are: member, group, field, and those of the values."""
    size, keys = len(groups), groups[:, :, :1]
    if size == 2:
        wins = yield from is_negative(party, keys[:1] - keys[1:])
    else:
        earlier, later = np.triu_indices(size, 1)
        later_wins = yield from is_negative(party, keys[earlier] - keys[later])
        match = np.zeros((size, size), int)  # [j, i] says where to read whether i beats j
        match[earlier, later], match[later, earlier] = np.arange(2 * len(earlier)).reshape(2, -1)
        rivals = (np.arange(1, size)[:, None] + np.arange(1, size)) % size
        outcomes = Bits.concatenate([later_wins, party.invert(later_wins)])
        wins = yield from all_bits(party, outcomes[match[rivals, np.arange(1, size)]])
    gains = yield from keep(party, wins, groups[1:] - groups[:1])
    return groups[0] + gains.map(lambda part: part.sum(axis=0))


def _group_size(party: Party, count: int, columns: int) -> int:
    """Larger groups take fewer rounds and more comparisons: go as far as this link makes that pay."""

    def rounds(size: int) -> int:
        levels = next(levels for levels in range(1, 64) if size**levels >= count)
        return levels * (_LEVEL_ROUNDS + (size - 2).bit_length())

    def pairs(size: int) -> int:
        return columns * (count - 1) * size // 2

    best = 2
    for size in range(3, min(count, _LARGEST_GROUP) + 1):
        saved_rounds, more_bytes = rounds(best) - rounds(size), (pairs(size) - pairs(best)) * _COMPARISON_BYTES
        if saved_rounds > 0 and pairs(size) <= _MOST_PAIRS and not party.worth_rounds(saved_rounds, more_bytes):
            best = size
    return best
