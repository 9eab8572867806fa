"""AND gates on bit-sliced shares. As for words, a product is first additive: one array of planes at each party."""

import numpy as np

from mpc.encoding import Words
from mpc.protocols.party import WORD, Party
from mpc.protocols.rounds import Exchange, Protocol
from mpc.protocols.shares import Bits, Planes
from mpc_kernels import bits as kernels


def add_and(x: Planes, y: Planes, z: Words) -> Words:
    """XOR x AND y into the contiguous additive planes z, without communication."""
    kernels.add_cross_and(x.first, x.second, y.first, y.second, z)
    return z


def reshare_planes(party: Party, z: Words) -> Protocol[Planes]:
    """A fresh replicated sharing of additive planes (Araki et al., 2016). One round; each party sends each bit."""
    masks = party.masks()
    (mine,) = masks.draw(party.next, z.shape, WORD)
    mine ^= masks.draw(party.previous, z.shape, WORD)[0]
    mine ^= z
    (theirs,) = yield Exchange(send=((party.previous, mine),), receive=((party.next, z.shape, WORD),))
    return Planes(mine, theirs)


def and_planes(party: Party, x: Planes, y: Planes) -> Protocol[Planes]:
    """x AND y, for planes of one shape."""
    return reshare_planes(party, add_and(x, y, np.zeros(x.shape, WORD)))


def all_planes(party: Party, x: Planes) -> Protocol[Planes]:
    """The AND of one or more planes, as a tree."""
    while len(x) > 1:
        half = len(x) // 2
        paired = yield from and_planes(party, x[:half], x[half : 2 * half])
        x = Planes.concatenate([paired, x[-1:]]) if len(x) % 2 else paired
    return x


def and_bits(party: Party, x: Bits, y: Bits) -> Protocol[Bits]:
    """x AND y, with broadcasting. 1 round, 0.375 bytes."""
    shape = np.broadcast_shapes(x.shape, y.shape)
    both = yield from and_planes(party, x.broadcast_to(shape).pack(), y.broadcast_to(shape).pack())
    return both.unpack(shape)


def all_bits(party: Party, x: Bits) -> Protocol[Bits]:
    """The AND along the first axis, as a tree."""
    if len(x) == 0:
        return party.constant_bits(np.ones(x.shape[1:]))
    while len(x) > 1:
        half = len(x) // 2
        paired = yield from and_bits(party, x[:half], x[half : 2 * half])
        x = Bits.concatenate([paired, x[2 * half :]])
    return x[0]
