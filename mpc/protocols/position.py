"""Boolean circuits that say where a value lies, as one-hot planes: its leading bit, or its interval on a grid."""

from collections.abc import Sequence

import numpy as np

from mpc.protocols.boolean import add_and, all_planes, and_planes, reshare_planes
from mpc.protocols.comparison import addends, carries, carry_out
from mpc.protocols.party import WORD, Party
from mpc.protocols.rounds import Protocol, together
from mpc.protocols.shares import Planes, Share


def one_hot(party: Party, number: Planes, where: Planes | None = None) -> Protocol[Planes]:
    """Plane k is set just if these planes, lowest first, spell k and `where` is set. For five: 3 rounds, 18 bytes."""
    factors = [Planes.concatenate([party.invert(number[j : j + 1]), number[j : j + 1]]) for j in range(len(number))]
    return _outer_product(party, factors if where is None else [*factors, where])


def any_of(hot: Planes) -> Planes:
    """Whether one of these planes is set, given that no two are; without communication."""
    return hot.map(lambda part: np.bitwise_xor.reduce(part, keepdims=True))


def leading_one(party: Party, planes: Planes) -> Protocol[Planes]:
    """These planes, with all but each value's highest set bit cleared.

    For 64 as a tree: 6 rounds, 72 bytes. As a ripple: 63 rounds, 24 bytes.
    """
    clear = (yield from _running_and(party, party.invert(planes[::-1])))[::-1]
    return Planes.concatenate([clear[1:] ^ clear[:-1], planes[-1:]])


def bits_below(party: Party, hot: Planes, planes: Planes) -> Protocol[Planes]:
    """`planes[k : k + count]`, where k is the plane of `hot` that is set and count is the surplus of `planes`.

    Each is an inner product, which costs no more than one AND. For five: 1 round, 2 bytes.
    """
    rows = [
        np.bitwise_xor.reduce(add_and(hot, planes[j : j + len(hot)], np.zeros(hot.shape, WORD)))
        for j in range(len(planes) - len(hot))
    ]
    return reshare_planes(party, np.stack(rows))


def intervals(
    party: Party, x: Share, low: int, digits: Sequence[int], signed: bool = True
) -> Protocol[tuple[list[Planes], Planes]]:
    """The digits of x >> low, each of the given number of bits and one-hot, and whether x lies beyond the last.

    No plane of a digit is set if x is negative or lies beyond. `signed=False` promises that x is not negative.
    For six bits from bit 15, as a tree: 12 rounds, 126 bytes. As a ripple: 47 rounds, 97 bytes.
    """
    high = low + sum(digits)
    propagate, generate = yield from addends(party, x, 64)
    circuits = [
        carries(party, propagate[:high], generate[:high]),
        _stay_zero(party, propagate[high:], generate[high:-1]),
    ]
    if signed:  # a carry into these bits can change their sign only to bring x inside, where it is not asked for
        circuits.append(carry_out(party, propagate[high:-1], generate[high:-1].copy()))
    carried, stay_zero, *top_carry = yield from together(*circuits)
    inside = yield from and_planes(party, stay_zero, party.invert(propagate[high : high + 1] ^ carried[-1:]))

    number, ends = propagate[low:high] ^ carried[low - 1 : -1], np.cumsum(digits)
    decoded = [one_hot(party, number[end - bits : end], inside) for bits, end in zip(digits, ends, strict=True)]
    if not signed:
        return (yield from together(*decoded)), party.invert(inside)
    beyond = and_planes(party, party.invert(inside), party.invert(propagate[-1:] ^ top_carry[0]))
    *hot, above = yield from together(*decoded, beyond)
    return hot, above


def _stay_zero(party: Party, propagate: Planes, generate: np.ndarray) -> Protocol[Planes]:
    """Whether all bits of a sum are 0, given that the lowest is: a 0 sends a carry on just if either addend is 1."""
    carried = propagate[:-1] ^ (yield from reshare_planes(party, generate))
    return (yield from all_planes(party, party.invert(propagate[1:] ^ carried)))


def _outer_product(party: Party, factors: list[Planes]) -> Protocol[Planes]:
    """The AND of a plane of each factor, in all combinations; the first factor's varies fastest."""
    if len(factors) == 1:
        return factors[0]
    half = len(factors) // 2
    fast, slow = yield from together(_outer_product(party, factors[:half]), _outer_product(party, factors[half:]))
    places = np.arange(len(fast) * len(slow))
    return (yield from and_planes(party, fast[places % len(fast)], slow[places // len(fast)]))


def _running_and(party: Party, x: Planes) -> Protocol[Planes]:
    """The AND of each plane with all before it: a ripple, or a tree of Ladner and Fischer (1980)."""
    count, words = x.shape
    levels, x = (count - 1).bit_length(), x.map(np.copy)

    def include(targets: np.ndarray | slice, sources: np.ndarray | slice) -> Protocol[None]:
        both = yield from and_planes(party, x[targets], x[sources])
        x.first[targets], x.second[targets] = both.first, both.second

    if party.worth_rounds(count - levels, min(levels / 2 - 1, 1) * count * words * 24):
        for place in range(1, count):
            yield from include(slice(place, place + 1), slice(place - 1, place))
    elif party.worth_rounds(1, (levels - 3) / 4 * count * words * 24):
        pairs = yield from _running_and(party, (yield from and_planes(party, x[: count - 1 : 2], x[1::2])))
        x.first[1::2], x.second[1::2] = pairs.first, pairs.second
        yield from include(slice(2, None, 2), slice(1, count - 1, 2))
    else:
        for level in range(levels):
            upper = np.flatnonzero(np.arange(count) >> level & 1)
            yield from include(upper, (upper >> level << level) - 1)
    return x
