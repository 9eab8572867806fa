"""What a protocol knows: its role, the link, and the randomness that it has in common with each peer."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from mpc.encoding import Plain, Shape, Words
from mpc.net.network import Link
from mpc.protocols.shares import Bits, Boolean, Planes, Replicated, Share, as_words

WORD = np.dtype(np.uint64)
CONTEXT_BYTES = 5
_ZEROS = memoryview(bytes(1 << 20))
_WORK_PER_BYTE = 3e-9  # seconds to draw masks for a byte, compute it, encrypt it and decrypt it

AnyShare = TypeVar("AnyShare", bound=Replicated)
AnyBoolean = TypeVar("AnyBoolean", bound=Boolean)


class Party:
    def __init__(self, role: int, pair_keys: Mapping[int, bytes], link: Link) -> None:
        self.role, self.next, self.previous = role, (role + 1) % 3, (role + 2) % 3
        self.link = link
        self.context = bytes(CONTEXT_BYTES)
        """Part of every address. A session puts its digest here, so parties that diverged never reuse a mask."""
        self._instances = 0
        self._streams = {
            peer: Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor() for peer, key in pair_keys.items()
        }

    def masks(self) -> "Masks":
        """Reserve the next range of counters. Every role calls this in the same round, even one that draws nothing."""
        self._instances += 1
        return Masks(self, self.context + self._instances.to_bytes(6))

    def random_bytes(self, peer: int, address: bytes, count: int) -> Plain:
        """AES-CTR from a 12-byte address, which leaves room for 64 GiB."""
        stream, block = self._streams[peer], np.empty(count, np.uint8)
        stream.reset_nonce(address + b"\0\0\0\0")
        for start in range(0, count, len(_ZEROS)):
            stream.update_into(_ZEROS[: count - start], block[start:].data)
        return block

    def worth_rounds(self, rounds: int, saved_bytes: float) -> bool:
        """Whether saving this many bytes, of all three parties, pays for this many more rounds."""
        return saved_bytes / 3 * (1 / self.link.bandwidth + _WORK_PER_BYTE) > rounds * self.link.round_trip / 2

    def constant(self, public: int | Words) -> Share:
        return self._known(Share, as_words(public))

    def constant_bits(self, public: Plain) -> Bits:
        return self._known(Bits, np.asarray(public, np.uint8))

    def constant_planes(self, public: Words) -> Planes:
        return self._known(Planes, public)

    def add(self, x: Share, public: int | Words) -> Share:
        return self._change_component_0(x, np.add, as_words(public))

    def invert(self, x: AnyBoolean) -> AnyBoolean:
        return self._change_component_0(x, np.bitwise_xor, np.uint8(1) if isinstance(x, Bits) else ~np.uint64(0))

    def _known(self, kind: type[AnyShare], public: Plain) -> AnyShare:
        zeros = np.zeros(public.shape, public.dtype)
        return kind(public if self.role == 0 else zeros, public if self.role == 2 else zeros)

    def _change_component_0(self, x: AnyShare, combine: np.ufunc, public: Any) -> AnyShare:
        if public.shape and public.shape != x.shape:
            x = x.broadcast_to(np.broadcast_shapes(x.shape, public.shape))
        first = np.asarray(combine(x.first, public)) if self.role == 0 else x.first
        second = np.asarray(combine(x.second, public)) if self.role == 2 else x.second
        return type(x)(first, second)


class Masks:
    """The randomness of one protocol instance. Both ends of a pair make the same draws, in whichever round."""

    __slots__ = ("_address", "_draws", "_party")

    def __init__(self, party: Party, address: bytes) -> None:
        self._party, self._address, self._draws = party, address, [0, 0, 0]

    def draw(self, peer: int, shape: Shape, *dtypes: np.dtype[Any]) -> list[Plain]:
        """A writable, uniformly random array of each dtype, widest first, which the third party does not know."""
        count = math.prod(shape)
        address = self._address + self._draws[peer].to_bytes(1)
        self._draws[peer] += 1
        block = self._party.random_bytes(peer, address, count * sum([dtype.itemsize for dtype in dtypes]))
        arrays, offset = [], 0
        for dtype in dtypes:
            arrays.append(np.ndarray(shape, dtype, block, offset))
            offset += count * dtype.itemsize
        return arrays
