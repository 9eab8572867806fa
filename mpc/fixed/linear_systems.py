"""Positive definite systems, by a fixed number of matrix products.

Secret powers of two bring the diagonal between 1/4 and 1, which puts the eigenvalues of A / n between 0 and 1. With
E = I - A / n, its inverse is (I + E)(I + E^2)(I + E^4)..., and each factor doubles the condition number that is met.
"""

import math
from typing import NamedTuple

import numpy as np

from mpc.encoding import RANGE_BITS
from mpc.fixed.normal import normalise
from mpc.fixed.number import Fixed, Product
from mpc.fixed.wide import Wide, matmul
from mpc.protocols.arithmetic import multiply
from mpc.protocols.party import Party
from mpc.protocols.rounds import Protocol, together
from mpc.protocols.shares import Share

MOST_UNKNOWNS = 64
LARGEST_CONDITION = 1e6
_BITS = 56
_FACTORS = 26
"""And log2(n) more. The least eigenvalue is 1 / (4 n condition) or more, so the series leaves out e^-16 at most."""


class _Halves(NamedTuple):
    """A matrix of norm 1 at most, split so that a product keeps all its bits."""

    whole: Fixed
    high: Fixed
    low: Fixed


def solve(party: Party, a: Share, b: Share, fraction_bits: int) -> Protocol[Share]:
    """x with a @ x = b, for stacks of matrices. What is solved is the symmetric part of a."""
    size = a.shape[-1]
    factors = _FACTORS + (size - 1).bit_length()
    shifts, balanced = yield from _balance(party, a)
    scales = Wide.of(shifts[..., None], 0, 2.0 ** (RANGE_BITS // 2))
    inverse, right = yield from together(
        _inverse(party, balanced, factors), Wide.of(b, fraction_bits).multiply(party, scales)
    )
    x = yield from Wide((inverse,)).multiply(party, right, matmul(party))
    x = yield from x.multiply(party, scales)
    x = yield from x.times(party, math.ldexp(1 / size, factors + fraction_bits - RANGE_BITS))
    return (yield from x.word(party, fraction_bits))


def _balance(party: Party, a: Share) -> Protocol[tuple[Share, Fixed]]:
    """Whole numbers t, and the matrix of words t[i] * a[i, j] * t[j] / 2^62, divided by its size."""
    normal = yield from normalise(party, Fixed.of(a.map(lambda part: part.diagonal(0, -2, -1)), 0))
    shifts = (yield from normal.look_up(party, lambda e: 1 << RANGE_BITS // 2 - 1 - e // 2))[0]
    scaled = yield from multiply(party, a, (yield from multiply(party, shifts[..., None], shifts[..., None, :])))
    half = yield from Fixed.of(scaled, RANGE_BITS).rescale(party, _BITS, 0.5 / a.shape[-1])
    return shifts, half + half.map(np.matrix_transpose)


def _inverse(party: Party, a: Fixed, factors: int) -> Protocol[Fixed]:
    """The inverse divided by 2^factors. Four rounds for each factor."""
    identity = np.eye(a.shape[-1], dtype=np.uint64) << np.uint64(_BITS)
    inverse = Fixed(party.constant(identity).broadcast_to(a.shape), _BITS, 1.0)
    error = inverse - a
    for _ in range(factors):
        e, x = yield from together(_split(party, error), _split(party, inverse))
        error, inverse = yield from together(_product(party, e, e), _product(party, e, x, averaged=True))
    return inverse


def _split(party: Party, x: Fixed) -> Protocol[_Halves]:
    x = x.within(1.01)
    high = yield from x.rescale(party, _BITS // 2)
    return _Halves(x, high, (x - high).within(2.0**-high.bits))


def _product(party: Party, x: _Halves, y: _Halves, averaged: bool = False) -> Protocol[Fixed]:
    """x @ y, or the mean of that and y. Rows and columns are no longer than 1, which bounds each sum."""
    product, factor = matmul(party), 0.5 if averaged else 1.0
    head: Product = product(x.high, y.high).within(1.01)
    tail = (product(x.high, y.low) + product(x.low, y.high)).within(2.02 * math.sqrt(MOST_UNKNOWNS) * x.low.bound)
    parts: list[Fixed] = yield from together(
        (head + y.whole if averaged else head).rescale(party, _BITS, factor), tail.rescale(party, _BITS, factor)
    )
    return parts[0] + parts[1]
