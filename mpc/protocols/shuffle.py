"""Rows in an order that nobody knows: three permutations in turn, each known to one pair (Araki et al., 2021).

A pair holds the rows as two additive shares and permutes them. One of the two then hands its share, masked, to the
third party. The party that is in the first two pairs need not wait in between, so both handovers take one round.
"""

from __future__ import annotations  # or inner functions evaluate theirs at every call

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mpc.encoding import Plain, Shape
from mpc.protocols.party import WORD, AnyShare, Party
from mpc.protocols.rounds import IDLE, Exchange, Protocol, together
from mpc.protocols.shares import Bits, Boolean, Replicated
from mpc_kernels import ordering as kernels


@dataclass(frozen=True, repr=False)
class Permutation:
    """One party's two thirds of a secret permutation along the last axis of `shape`, another for each batch."""

    shape: Shape
    orders: dict[int, Plain]
    """For each peer, where among the flattened rows each row comes from."""

    @classmethod
    def draw(cls, party: Party, shape: Shape) -> Permutation:
        masks, count = party.masks(), math.prod(shape)
        orders = {peer: np.zeros(count, np.int64) for peer in (party.next, party.previous)}
        for peer, order in orders.items():
            while count and not kernels.fisher_yates(masks.draw(peer, (count,), WORD)[0], shape[-1], order):
                pass
        return cls(shape, orders)


def shuffle(party: Party, columns: Sequence[Replicated], axis: int = 0) -> Protocol[list[Any]]:
    """Columns that agree in shape up to `axis`, shuffled alike along it. 2 rounds, 32 bytes; 4 for a bit."""
    return (yield from permute(party, Permutation.draw(party, columns[0].shape[: axis + 1]), columns))


def permute(
    party: Party, permutation: Permutation, columns: Sequence[Replicated], inverse: bool = False
) -> Protocol[list[Any]]:
    """Apply a permutation, or undo it, to columns whose shapes begin with its own. It may be used again and again."""
    orders = {peer: inverted(order) for peer, order in permutation.orders.items()} if inverse else permutation.orders
    relay, count = 2 if inverse else 1, math.prod(permutation.shape)
    rows = [x.reshape((count, math.prod(x.shape[len(permutation.shape) :]))) for x in columns]
    moved = yield from together(*[_permute(party, orders, relay, x) for x in rows])
    return [y.reshape(x.shape) for x, y in zip(columns, moved, strict=True)]


def inverted(order: Plain) -> Plain:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _permute(party: Party, orders: dict[int, Plain], relay: int, x: AnyShare) -> Protocol[AnyShare]:
    """The pairs take their turns as (0, relay), (relay, last), (last, 0)."""
    masks, last, dtype = party.masks(), 3 - relay, x.first.dtype
    add, subtract = (np.bitwise_xor, np.bitwise_xor) if isinstance(x, Boolean) else (np.add, np.subtract)

    def mask(peer: int) -> Plain:
        (drawn,) = masks.draw(peer, x.shape, dtype)
        return drawn

    def turn(peer: int, rows: Plain, combine: np.ufunc) -> Plain:
        moved = rows.take(orders[peer], axis=0)
        combine(moved, mask(peer), moved)
        return moved

    def result(common: dict[int, Plain]) -> AnyShare:
        y = type(x)(common[party.previous], common[party.next])
        return y.map(lambda part: part & np.uint8(1)) if isinstance(x, Bits) else y

    if party.role == relay:
        mine = turn(0, x.second if relay == 1 else x.first, subtract)  # component 2, which party 0 lacks
        yield Exchange(send=((0, turn(last, mine, add)),))
        del mine
        yield IDLE
        return result({0: mask(0), last: mask(last)})
    if party.role == 0:
        other = last
        (mine,) = yield Exchange(((last, turn(relay, add(x.first, x.second), add)),), ((relay, x.shape, dtype),))
    else:
        other = 0
        (mine,) = yield Exchange(receive=((0, x.shape, dtype),))
        mine = turn(relay, mine, subtract)
    mine, with_relay = mine.take(orders[other], axis=0), mask(relay)
    subtract(mine, with_relay, mine)
    (theirs,) = yield Exchange(((other, mine),), ((other, x.shape, dtype),))
    return result({relay: with_relay, other: add(mine, theirs, theirs)})
