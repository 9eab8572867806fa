"""Products of arithmetic shares: a local step to additive shares, then `reshare` or `rescale`."""

from __future__ import annotations  # or inner functions evaluate theirs at every call

import math

import numpy as np

from mpc.encoding import Plain, Words
from mpc.protocols.party import WORD, Party
from mpc.protocols.rescale import rescale
from mpc.protocols.rounds import Exchange, Protocol, in_chunks
from mpc.protocols.shares import Additive, Share, as_words
from mpc_kernels import arithmetic as kernels
from mpc_kernels.matmul import cross_matmul


def cross(x: Share, y: Share) -> Additive:
    """x * y, with broadcasting and without communication."""
    shape = x.shape
    if y.shape != shape:
        shape = np.broadcast_shapes(shape, y.shape)
        x, y = x.broadcast_to(shape), y.broadcast_to(shape)
    x0, x1, y0, y1 = x.first.ravel(), x.second.ravel(), y.first.ravel(), y.second.ravel()

    def part(chunk: slice) -> Words:
        x_first = x0[chunk]
        z = np.empty(x_first.shape, np.uint64)
        kernels.cross_multiply(x_first, x1[chunk], y0[chunk], y1[chunk], z)
        return z

    return Additive(shape, part)


def cross_matrices(party: Party, x: Share, y: Share) -> Additive:
    """x @ y for two or more dimensions each, without communication."""
    return Additive.of(cross_matmul(party.role, x.first, x.second, y.first, y.second))


def reshare(party: Party, z: Additive) -> Protocol[Share]:
    """A fresh replicated sharing of z (Araki et al., 2016). 1 round, 24 bytes."""
    count = math.prod(z.shape)
    first, second = np.empty(count, np.uint64), np.empty(count, np.uint64)

    def run(chunk: slice) -> Protocol[None]:
        masks, mine = party.masks(), first[chunk]
        np.add(z.part(chunk), masks.draw(party.next, mine.shape, WORD)[0], mine)
        mine -= masks.draw(party.previous, mine.shape, WORD)[0]
        (second[chunk],) = yield Exchange(send=((party.previous, mine),), receive=((party.next, mine.shape, WORD),))

    yield from in_chunks(count, run)
    return Share(first.reshape(z.shape), second.reshape(z.shape))


def settle(party: Party, z: Additive, factor: float | Plain = 1) -> Protocol[Share]:
    """z * factor as a replicated share. A whole factor needs no rounding: it is exact modulo 2^64, in one round."""
    return _reshare_times(party, z, factor) if is_whole(factor) else rescale(party, z, factor)


def _reshare_times(party: Party, z: Additive, factor: float | Plain) -> Protocol[Share]:
    result = yield from reshare(party, z)
    return result if not isinstance(factor, np.ndarray) and factor == 1 else times_whole(result, factor)


def multiply(party: Party, x: Share, y: Share, factor: float | Plain = 1) -> Protocol[Share]:
    """x * y * factor. With the factor 2^-16: 2 rounds, 30 bytes."""
    return settle(party, cross(x, y), factor)


def scale(party: Party, x: Share, factor: float | Plain) -> Protocol[Share]:
    """x * factor for a public factor that broadcasts to x; without communication if it is whole."""
    if is_whole(factor):
        return times_whole(x, factor)
    return (yield from rescale(party, Additive.of(x), factor))


def is_whole(factor: float | Plain) -> bool:
    return bool((factor == np.rint(factor)).all()) if isinstance(factor, np.ndarray) else factor == int(factor)


def times_whole(x: Share, factor: float | Plain) -> Share:
    return x * (as_words(factor.astype(np.int64)) if isinstance(factor, np.ndarray) else int(factor))
