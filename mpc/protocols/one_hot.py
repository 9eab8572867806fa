"""From one-hot planes to words: a public table's entry, or a public polynomial, at a cost that ignores their number.

The planes are u ^ v, where party 0 knows u and the others know v. As u and v differ in one place k at most, the sum
of a table over u's set bits, less that over v's, is plus or minus entry k. The sign is the number of u's bits less
the number of v's. It shows modulo 4, and so is a product: alpha, which party 0 knows, times beta, which the others
know. Party 0 deals shares of all that depends on u, as in `selection`. Where no plane is set, the result is 0.
"""

from __future__ import annotations  # or inner functions evaluate theirs at every call

import math

import numpy as np

from mpc.encoding import Plain, Shape, Words
from mpc.protocols.party import WORD, Party
from mpc.protocols.rounds import CHUNK, IDLE, Exchange, Protocol, in_chunks
from mpc.protocols.selection import from_dealt
from mpc.protocols.shares import Additive, Bits, Planes, Replicated, Share
from mpc_kernels import one_hot as kernels
from mpc_kernels.bits import unpack

_SIGNS = np.array([[1, 1, -1, -1], [1, -1, -1, 1]]).astype(np.uint64)  # alpha and beta, by the count modulo 4


def entry(party: Party, hot: Planes, tables: Words, shape: Shape) -> Protocol[Share]:
    """Each table's entry at the plane that is set, of shape `(len(tables), *shape)`.

    8 bytes, and 24 for each table. With two tables: 2 rounds, 56 bytes.
    """
    count = math.prod(shape)
    side = _Side(party, hot, tables, count)
    result = Share(*np.empty((2, len(tables), count), WORD))

    def run(chunk: slice) -> Protocol[None]:
        def deal(dealt: Words) -> None:
            a, alpha = side.sums(chunk)
            np.subtract(alpha, dealt[0], dealt[0])
            np.subtract(np.multiply(a, alpha, a), dealt[1:], dealt[1:])

        def combine(dealt: Words, y: Words, t: Words) -> None:
            b, beta = side.sums(chunk)
            np.subtract(dealt[1:], np.multiply(b, dealt[0], b), t)
            t *= beta
            t -= y

        part = result[:, chunk]
        return from_dealt(party, party.masks(), (len(tables) + 1, part.shape[1]), (WORD,), deal, combine, part)

    yield from in_chunks(count, run, CHUNK // 4)
    return result.reshape((len(tables), *shape))


def polynomial(
    party: Party, hot: Planes, coefficients: Words, x: Share, negate: Bits | None = None
) -> Protocol[Additive]:
    """The sum of `coefficients[j, k] * x^j` modulo 2^64, where k is the plane that is set; its negative where asked.

    16 bytes for each power. For a cubic: 1 round, 64 bytes.
    """
    side, flat = _Side(party, hot, coefficients, x.size, negate), x.ravel()
    z = np.zeros(x.size, WORD)

    def run(chunk: slice) -> Protocol[None]:
        masks, value = party.masks(), flat[chunk]
        shape = (len(coefficients), value.size)
        if party.role == 0:
            shifted, powers = masks.draw(1, shape, WORD, WORD)
            kernels.deal_polynomial(*side.sums(chunk), value.first + value.second, shifted, powers)
            yield Exchange(send=((2, shifted), (2, powers)))
        elif party.role == 1:
            shifted, powers = masks.draw(0, shape, WORD, WORD)
            kernels.combine_polynomial(*side.sums(chunk), value.second, shifted, powers, z[chunk])
            del shifted, powers  # so that the next chunk reuses their place in the cache
            yield IDLE
        else:
            shifted, powers = yield Exchange(receive=[(0, shape, WORD)] * 2)
            kernels.combine_polynomial(*side.sums(chunk), value.first, shifted, powers, z[chunk])

    yield from in_chunks(x.size, run, CHUNK // 4)
    return Additive.of(z.reshape(x.shape))


class _Side:
    """What one party knows of the selection: u at party 0, and v at the others."""

    def __init__(self, party: Party, hot: Planes, tables: Words, count: int, negate: Bits | None = None) -> None:
        def known(x: Replicated) -> Plain:
            return x.first ^ x.second if party.role == 0 else x.second if party.role == 1 else x.first

        places, words = hot.shape
        assert tables.shape[1] == places
        padded = places + -places % 4
        self._planes, self._tables = np.zeros((padded, words), WORD), np.zeros((len(tables), padded), WORD)
        self._planes[:places], self._tables[:, :places] = known(hot), tables
        counter, self._counts = np.empty((2, words), WORD), np.empty(count, np.uint8)
        kernels.count_set(self._planes, counter)
        unpack(counter, self._counts)
        if negate is not None:
            self._counts ^= known(negate.ravel()) << 1
        self._signs = _SIGNS[min(party.role, 1)]

    def sums(self, chunk: slice) -> tuple[Words, Words]:
        """Each table's sum over this side's set bits, and this side's factor of the sign."""
        sums = np.empty((len(self._tables), chunk.stop - chunk.start), WORD)
        kernels.add_entries(self._planes, self._tables, chunk.start, sums)
        return sums, self._signs.take(self._counts[chunk])
