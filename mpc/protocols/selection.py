"""From bits to words: products with a secret bit, and public tables at a secret index.

A boolean share is u ^ v, where party 0 knows u = b0 ^ b1 and the others know v = b2. Party 0 deals additive shares of
what depends on u. That leaves the result additive between parties 1 and 2, who swap it under masks from party 0.
"""

from __future__ import annotations  # or inner functions evaluate theirs at every call

from collections.abc import Callable, Sequence

import numpy as np

from mpc.encoding import Plain, Words
from mpc.protocols.party import WORD, Masks, Party
from mpc.protocols.rounds import CHUNK, IDLE, Exchange, Protocol, in_chunks
from mpc.protocols.shares import Bits, Share
from mpc_kernels import arithmetic as kernels

_ALL, _NONE = ~np.uint64(0), np.uint64(0)
_IDENTITY = np.array([[0, 1]], np.uint64)


def keep(party: Party, bit: Bits, x: Share) -> Protocol[Share]:
    """x where the bit is set and 0 elsewhere, exactly, with broadcasting. 2 rounds, 32 bytes."""
    shape = bit.shape if bit.shape == x.shape else np.broadcast_shapes(bit.shape, x.shape)
    bit, x = bit.broadcast_to(shape).ravel(), x.broadcast_to(shape).ravel()
    result = Share(np.empty(x.shape, WORD), np.empty(x.shape, WORD))

    def run(chunk: slice) -> Protocol[None]:
        b, value = bit[chunk], x[chunk]

        def deal(u: Words, w: Words) -> None:
            kernels.deal_bit(b.first, b.second, value.first, value.second, u, w)

        def combine(u: Words, w: Words, y: Words, t: Words) -> None:
            if party.role == 1:
                kernels.keep_by_bit(b.second, value.second, value.first, u, w, y, _ALL, t)
            else:
                kernels.keep_by_bit(b.first, value.first, value.second, u, w, y, _NONE, t)

        return from_dealt(party, party.masks(), b.shape, (WORD, WORD), deal, combine, result[chunk])

    yield from in_chunks(x.size, run)
    return result.reshape(shape)


def look_up(party: Party, index: Bits, tables: Words) -> Protocol[Share]:
    """`tables[:, index]`, for public tables of 2^k entries each and a k-bit index.

    Two rounds; 8 bytes for each entry but one, and 16 for each table. With two tables of 8: 2 rounds, 88 bytes.
    """
    flat, tables = index.ravel(), np.ascontiguousarray(tables)
    result = Share(*np.empty((2, len(tables), flat.size), WORD))

    def run(chunk: slice) -> Protocol[None]:
        i = flat[chunk]

        def deal(hot: Words) -> None:
            kernels.deal_one_hot(i.first, i.second, hot)

        def combine(hot: Words, y: Words, t: Words) -> None:
            v, takes_base = (i.second, _ALL) if party.role == 1 else (i.first, _NONE)
            kernels.look_up(v, hot, tables, y, takes_base, t)

        return from_dealt(party, party.masks(), (tables.shape[1] - 1, i.size), (WORD,), deal, combine, result[:, chunk])

    yield from in_chunks(flat.size, run, CHUNK // tables.shape[1])
    return result.reshape((len(tables), *index.shape))


def to_words(party: Party, bit: Bits) -> Protocol[Share]:
    """The bit as the integer 0 or 1. 2 rounds, 24 bytes."""
    return (yield from look_up(party, bit, _IDENTITY))[0]


def from_dealt(
    party: Party,
    masks: Masks,
    shape: tuple[int, ...],
    dtypes: Sequence[np.dtype[np.uint64]],
    deal: Callable[..., None],
    combine: Callable[..., None],
    result: Share,
) -> Protocol[None]:
    """Fill `result`. `deal` turns party 1's dealt shares into party 2's; `combine` makes an additive share of them."""
    if party.role == 0:
        dealt: list[Plain] = masks.draw(1, shape, *dtypes)
        deal(*dealt)
        (result.first[...],), (result.second[...],) = (
            masks.draw(2, result.shape, WORD),
            masks.draw(1, result.shape, WORD),
        )
        yield Exchange(send=[(2, part) for part in dealt])
        yield IDLE
        return
    if party.role == 1:
        yield IDLE
        dealt = masks.draw(0, shape, *dtypes)
    else:
        dealt = yield Exchange(receive=[(0, shape, dtype) for dtype in dtypes])
    y, x2 = (result.first, result.second) if party.role == 1 else (result.second, result.first)
    (mask,), mine = masks.draw(0, result.shape, WORD), np.empty(result.shape, WORD)
    combine(*dealt, mask, mine)
    y[...] = mask
    del dealt, mask
    (theirs,) = yield Exchange(send=((3 - party.role, mine),), receive=((3 - party.role, mine.shape, WORD),))
    np.add(mine, theirs, x2)
