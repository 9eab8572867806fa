"""From additive shares of z to replicated shares of z times a public factor, in one protocol.

Write the factor as `whole + a / 2^64`. Party 0 knows a mask r = r1 + r2 - z0, and parties 1 and 2 learn
c = z + 2^62 + r. As |z| < 2^62, c wrapped just if r's top bit is set and c's is not. So z * a / 2^64 is
high(c * a) - high(r * a) - a / 4, plus a if it wrapped. Party 0 deals h, shares of high(r * a) + whole * r, and m,
shares of a * top(r); the masks n and the messages e make the result replicated.
"""

from __future__ import annotations  # or inner functions evaluate theirs at every call

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from mpc.encoding import Plain, Words
from mpc.protocols.party import WORD, Party
from mpc.protocols.rounds import IDLE, Exchange, Protocol, in_chunks
from mpc.protocols.shares import Additive, Share
from mpc_kernels import rescale as kernels


class _Factor(NamedTuple):
    whole: Any
    a: Any
    narrow: np.dtype[Any]
    """The narrowest word that holds a without its trailing zeros."""


def rescale(party: Party, z: Additive, factor: float | Plain) -> Protocol[Share]:
    """z * factor for |z| < 2^62, rounded up or down without bias, and exact where that is a whole number.

    The factor is rounded to a multiple of 2^-62, and may be an array that broadcasts to z.
    2 rounds, 30 bytes if it is a multiple of 2^-16; 2 rounds, 36 bytes if of 2^-32; else 2 rounds, 48 bytes.
    """
    count = math.prod(z.shape)
    first, second = np.empty(count, np.uint64), np.empty(count, np.uint64)
    role = _as_dealer if party.role == 0 else _as_holder
    factors = np.broadcast_to(factor, z.shape).ravel() if isinstance(factor, np.ndarray) and factor.ndim else None

    def run(chunk: slice) -> Protocol[None]:
        split = _split_scalar(float(factor)) if factors is None else _split(factors[chunk])
        return role(party, z, chunk, split, first[chunk], second[chunk])

    yield from in_chunks(count, run)
    return Share(first.reshape(z.shape), second.reshape(z.shape))


def _as_dealer(party: Party, z: Additive, chunk: slice, factor: _Factor, y0: Words, y1: Words) -> Protocol[None]:
    masks, narrow = party.masks(), factor.narrow
    r1, h1, m1, n1 = masks.draw(1, y0.shape, WORD, WORD, narrow, narrow)
    r2, n2 = masks.draw(2, y0.shape, WORD, narrow)
    h2, m2 = np.empty(y0.shape, WORD), np.empty(y0.shape, narrow)
    kernels.deal(z.part(chunk), r1, r2, h1, m1, n1, n2, factor.whole, factor.a, h2, m2, y0, y1)
    dealt = Exchange(send=((2, h2), (2, m2)))
    del r1, h1, m1, n1, r2, n2, h2, m2  # so that the next chunk reuses their place in the cache
    yield dealt
    yield IDLE


def _as_holder(party: Party, z: Additive, chunk: slice, factor: _Factor, first: Words, second: Words) -> Protocol[None]:
    masks, narrow, shape, other = party.masks(), factor.narrow, first.shape, 3 - party.role
    if party.role == 1:
        y, c = first, second
        r, h, m, n = masks.draw(0, shape, WORD, WORD, narrow, narrow)
        np.add(z.part(chunk), r, c)
        (theirs,) = yield Exchange(send=((2, c),), receive=((2, shape, WORD),))
    else:
        c, y = first, second
        r, n = masks.draw(0, shape, WORD, narrow)
        np.add(z.part(chunk), r, c)
        theirs, h, m = yield Exchange(send=((1, c),), receive=((1, shape, WORD), (0, shape, WORD), (0, shape, narrow)))
    e = np.empty(shape, narrow)
    kernels.correct(theirs, h, m, n, factor.whole, factor.a, e, y, c)
    del theirs, r, h, m, n
    (their_e,) = yield Exchange(send=((other, e),), receive=((other, shape, narrow),))
    kernels.finish(e, their_e, c)


def _split(factors: Plain) -> _Factor:
    nearest = np.rint(factors)  # not the floor: 1 + a tiny negative factor would lose its digits
    quarter = np.rint((factors - nearest) * 2.0**62).astype(np.int64)
    whole = nearest.astype(np.int64) - (quarter < 0)
    return _Factor(whole.view(np.uint64), quarter.view(np.uint64) << np.uint64(2), WORD)


@functools.lru_cache(1024)
def _split_scalar(factor: float) -> _Factor:
    (whole,), (a,), _ = _split(np.array([factor]))
    width = next(width for width in (16, 32, 64) if int(a) % 2 ** (64 - width) == 0)
    return _Factor(whole, a, np.dtype(f"uint{width}"))
