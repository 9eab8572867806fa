"""From words to bits: signs, equality and bit decomposition, by adding x0 + x1 and x2 in a boolean circuit.

A position of the sum generates a carry if both addends' bits are set, and propagates one if just one is. What a
position or a group generates stays additive until an AND needs it, which saves a third of a tree's gates.
"""

import numpy as np

from mpc.encoding import Words
from mpc.protocols.boolean import add_and, all_planes, reshare_planes
from mpc.protocols.party import WORD, Party
from mpc.protocols.rounds import IDLE, Exchange, Protocol
from mpc.protocols.shares import Bits, Planes, Share, slice_bits


def is_negative(party: Party, x: Share, bits: int = 64) -> Protocol[Bits]:
    """x < 0, for -2^(bits-1) <= x < 2^(bits-1). As a tree: 8 rounds, 53 bytes. As a ripple: 64 rounds, 32 bytes."""
    propagate, generate = yield from addends(party, x, bits)
    carry = yield from carry_out(party, propagate[:-1], generate[:-1])
    return (propagate[-1:] ^ carry).unpack(x.shape)


def is_zero(party: Party, x: Share, bits: int = 64) -> Protocol[Bits]:
    """Whether the lowest `bits` bits of x are all 0, that is, x0 + x1 = -x2 there. 7 rounds, 32 bytes."""
    differ, _ = yield from addends(party, x, bits, negate=True)
    return (yield from all_planes(party, party.invert(differ))).unpack(x.shape)


def decompose(party: Party, x: Share, bits: int = 64) -> Protocol[Planes]:
    """The lowest `bits` bits of x. As a tree: 8 rounds, 101 bytes. As a ripple: 64 rounds, 32 bytes."""
    propagate, generate = yield from addends(party, x, bits)
    carried = yield from carries(party, propagate[:-1], generate[:-1])
    return Planes.concatenate([propagate[:1], propagate[1:] ^ carried])


def addends(party: Party, x: Share, bits: int, low: int = 0, negate: bool = False) -> Protocol[tuple[Planes, Words]]:
    """What positions `low` to `bits` - 1 of (x0 + x1) + x2 propagate and, additively, generate. One round.

    Party 0 splits its addend between the other two. With their x2 as the third component, that is a sharing of the XOR.
    """
    masks = party.masks()
    if party.role == 0:
        mine = slice_bits(np.asarray(x.first + x.second), bits)[low:]
        (mask,) = masks.draw(1, mine.shape, WORD)
        mine ^= mask
        yield Exchange(send=((2, mine),))
        return Planes(mine, mask), np.zeros(mine.shape, WORD)
    x2 = x.second if party.role == 1 else x.first
    mine = slice_bits(np.asarray(np.negative(x2)) if negate else x2, bits)[low:]
    if party.role == 1:
        (mask,) = masks.draw(0, mine.shape, WORD)
        yield IDLE
        return Planes(mask, mine), mask & mine
    (masked,) = yield Exchange(receive=((0, mine.shape, WORD),))
    return Planes(mine, masked), masked & mine


def carry_out(party: Party, propagate: Planes, generate: Words) -> Protocol[Planes]:
    """The carry that leaves the highest of one or more positions, as one plane. Overwrites `generate`."""
    positions, words = propagate.shape
    if party.worth_rounds(positions, positions * words * 24):
        return (yield from _ripple(party, propagate, generate))[-1]
    while len(generate) > 1:
        pairs = len(generate) // 2
        lower, upper = slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)
        # No carry enters the lowest group, so nobody asks what it propagates.
        outgoing = np.zeros((2 * pairs - 1, words), WORD)
        outgoing[:pairs] = generate[lower]
        add_and(propagate[lower][1:], propagate[upper][1:], outgoing[pairs:])
        shared = yield from reshare_planes(party, outgoing)
        merged = add_and(propagate[upper], shared[:pairs], np.ascontiguousarray(generate[upper]))
        through = shared[pairs - 1 :]  # its first plane only holds the lowest group's place
        if len(generate) % 2:
            merged, through = np.concatenate([merged, generate[-1:]]), Planes.concatenate([through, propagate[-1:]])
        propagate, generate = through, merged
    return (yield from reshare_planes(party, generate))


def carries(party: Party, propagate: Planes, generate: Words) -> Protocol[Planes]:
    """The carry that leaves each position, by a ripple or by Sklansky's tree (1960). Overwrites `generate`."""
    positions, words = propagate.shape
    if positions == 0:
        return propagate
    levels = (positions - 1).bit_length()
    if party.worth_rounds(positions - levels, (levels - 3) * positions * words * 24):
        return Planes.concatenate((yield from _ripple(party, propagate, generate)))
    if levels > 2 and party.worth_rounds(1, (levels - 3) / 4 * positions * words * 24):
        return (yield from _carries_by_pairs(party, propagate, generate))
    propagate, places = propagate.map(np.copy), np.arange(positions)
    for level in range(levels):
        upper = places[places >> level & 1 == 1]
        below = (upper >> level << level) - 1  # the top of the half block underneath
        tops, which = np.unique(below, return_inverse=True)
        inner = upper >> level > 1  # the lowest block's propagate is never asked for
        through = add_and(propagate[upper[inner]], propagate[below[inner]], np.zeros((inner.sum(), words), WORD))
        shared = yield from reshare_planes(party, np.concatenate([generate[tops], through]))
        generate[upper] = add_and(propagate[upper], shared[which], generate[upper])
        propagate.first[upper[inner]] = shared.first[len(tops) :]
        propagate.second[upper[inner]] = shared.second[len(tops) :]
    return (yield from reshare_planes(party, generate))


def _carries_by_pairs(party: Party, propagate: Planes, generate: Words) -> Protocol[Planes]:
    """A step of Brent and Kung (1982): the carries that leave pairs of positions, and from those the others."""
    pairs = len(generate) // 2
    lower, upper = slice(0, 2 * pairs, 2), slice(1, None, 2)
    outgoing = np.zeros((2 * pairs, propagate.shape[1]), WORD)
    outgoing[:pairs] = generate[lower]
    add_and(propagate[lower], propagate[upper], outgoing[pairs:])
    shared = yield from reshare_planes(party, outgoing)
    odd = yield from carries(party, shared[pairs:], add_and(propagate[upper], shared[:pairs], generate[upper].copy()))
    rest = generate[2::2].copy()
    even = yield from reshare_planes(party, add_and(propagate[2::2], odd[: len(rest)], rest))
    carried = propagate.map(np.empty_like)
    for places, planes in ((slice(1), shared[:1]), (upper, odd), (slice(2, None, 2), even)):
        carried.first[places], carried.second[places] = planes.first, planes.second
    return carried


def _ripple(party: Party, propagate: Planes, generate: Words) -> Protocol[list[Planes]]:
    carried = [(yield from reshare_planes(party, generate[:1]))]
    for place in range(1, len(generate)):
        position = slice(place, place + 1)
        carried.append(
            (yield from reshare_planes(party, add_and(propagate[position], carried[-1], generate[position])))
        )
    return carried
