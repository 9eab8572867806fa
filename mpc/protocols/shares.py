"""The kinds of share. Party i holds components i and i + 1 of three; shares are never changed in place."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

import mpc_kernels
from mpc.encoding import Plain, Shape, Words


class Replicated:
    """One party's two components, and whatever moves them about without looking at them."""

    __slots__ = ("first", "second")

    def __init__(self, first: Plain, second: Plain) -> None:
        self.first, self.second = first, second

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape})"

    @property
    def shape(self) -> Shape:
        return self.first.shape

    @property
    def size(self) -> int:
        return self.first.size

    def __len__(self) -> int:
        return len(self.first)

    def map(self, linear: Callable[[Plain], Any]) -> Self:
        """Apply a linear function to both components."""
        return type(self)(np.asarray(linear(self.first)), np.asarray(linear(self.second)))

    def __getitem__(self, index: Any) -> Self:
        return type(self)(np.asarray(self.first[index]), np.asarray(self.second[index]))

    def reshape(self, shape: Shape) -> Self:
        return type(self)(self.first.reshape(shape), self.second.reshape(shape))

    def broadcast_to(self, shape: Shape) -> Self:
        return self if self.first.shape == shape else self.map(lambda part: np.broadcast_to(part, shape))

    def ravel(self) -> Self:
        """Flat and contiguous, as kernels want it."""
        return type(self)(self.first.ravel(), self.second.ravel())

    @classmethod
    def concatenate(cls, shares: Sequence[Self], axis: int = 0) -> Self:
        return cls(np.concatenate([x.first for x in shares], axis), np.concatenate([x.second for x in shares], axis))

    @classmethod
    def stack(cls, shares: Sequence[Self]) -> Self:
        return cls(np.stack([x.first for x in shares]), np.stack([x.second for x in shares]))


class Share(Replicated):
    """Words whose three components add up to the value, modulo 2^64."""

    __slots__ = ()

    def __add__(self, other: "Share") -> "Share":
        return Share(np.asarray(self.first + other.first), np.asarray(self.second + other.second))

    def __sub__(self, other: "Share") -> "Share":
        return Share(np.asarray(self.first - other.first), np.asarray(self.second - other.second))

    def __neg__(self) -> "Share":
        return self.map(np.negative)

    def __mul__(self, public: int | Words) -> "Share":
        words = as_words(public)
        return Share(np.asarray(self.first * words), np.asarray(self.second * words))


class Boolean(Replicated):
    """Components that XOR to the value."""

    __slots__ = ()

    def __xor__(self, other: Self) -> Self:
        return type(self)(np.asarray(self.first ^ other.first), np.asarray(self.second ^ other.second))


class Bits(Boolean):
    """A byte for each value: 0 or 1, or a small index for `look_up`."""

    __slots__ = ()

    def pack(self) -> "Planes":
        """These bits, flattened, as one plane."""
        planes = np.empty((2, 1, words_for(self.size)), np.uint64)
        mpc_kernels.bits.pack(self.first.ravel(), planes[0, 0])
        mpc_kernels.bits.pack(self.second.ravel(), planes[1, 0])
        return Planes(planes[0], planes[1])


class Planes(Boolean):
    """Bit-sliced values, of shape (planes, words): plane j holds bit j of every value, 64 values to a word."""

    __slots__ = ()

    def unpack(self, shape: Shape) -> Bits:
        """The number that these planes, at most eight, spell for each value."""
        numbers = np.empty((2, math.prod(shape)), np.uint8)
        mpc_kernels.bits.unpack(np.ascontiguousarray(self.first), numbers[0])
        mpc_kernels.bits.unpack(np.ascontiguousarray(self.second), numbers[1])
        return Bits(numbers[0].reshape(shape), numbers[1].reshape(shape))


class Additive:
    """One word for each value, which with the other two parties' adds up to it. Not masked: never send it as it is.

    `part` computes a range of the flattened words on demand, so that they are still in the cache when used.
    """

    __slots__ = ("part", "shape")

    def __init__(self, shape: Shape, part: Callable[[slice], Words]) -> None:
        self.shape, self.part = shape, part

    @classmethod
    def of(cls, value: Words | Share) -> "Additive":
        words = value.first if isinstance(value, Share) else value
        return cls(words.shape, words.ravel().__getitem__)

    def __add__(self, other: "Additive") -> "Additive":
        return Additive(self.shape, lambda chunk: self.part(chunk) + other.part(chunk))

    def words(self) -> Words:
        return self.part(slice(None)).reshape(self.shape)


def as_words(public: int | Plain) -> Words:
    """Public integers of either sign, modulo 2^64."""
    if isinstance(public, int):
        return np.array(public % 2**64, np.uint64)
    return np.asarray(public).astype(np.uint64, copy=False)


def words_for(count: int) -> int:
    return -(-count // 64)


def slice_bits(values: Words, planes: int = 64) -> Words:
    """The lowest planes of one component's words."""
    words = words_for(values.size)
    sliced = np.empty((planes, words), np.uint64)
    mpc_kernels.bits.transpose(values.ravel(), words, sliced.reshape(-1))
    return sliced


def unslice_bits(planes: Words, shape: Shape) -> Words:
    values = np.empty(shape, np.uint64)
    mpc_kernels.bits.transpose(planes.ravel(), planes.shape[1], values.reshape(-1))
    return values
