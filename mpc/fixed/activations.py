"""Functions that level off: each is a cubic spline on a short interval and a constant outside it.

Inputs are rounded to 2^-15 of a piece, so however many fraction bits there are, the error does not fall below 1e-5.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from mpc.fixed.exponential import logarithm
from mpc.fixed.extremes import maximum
from mpc.fixed.normal import Normal, normalise, small_power
from mpc.fixed.number import Fixed, Product
from mpc.fixed.slabs import elementwise, rowwise
from mpc.fixed.spline import Spline
from mpc.protocols.party import Party
from mpc.protocols.position import any_of, intervals
from mpc.protocols.rounds import Protocol, together
from mpc.protocols.selection import keep
from mpc.protocols.shares import Planes, Share

_PIECE_WORDS_BITS = 15  # in wider pieces, rounding the cubic's last coefficient would show
_WEIGHT_BITS = 30  # a million terms of a softmax then add up to within 1e-6


@dataclass(frozen=True)
class _Curve:
    """A function with 2^`density` pieces to each unit from `start` to `stop`, 0 before them and `after` beyond."""

    function: Callable[[Decimal], Decimal]
    start: int
    stop: int
    density: int
    after: int = 0

    def locate(self, party: Party, x: Fixed, signed: bool = True) -> Protocol[tuple[Fixed, Planes]]:
        """x as the spline takes it, and a plane for each piece and for what lies beyond them."""
        count = self.stop - self.start << self.density
        from_start = x.plus(party, -self.start).share
        ((piece,), above), x = yield from together(
            intervals(party, from_start, x.bits - self.density, [(count - 1).bit_length()], signed),
            x.rescale(party, min(x.bits, _PIECE_WORDS_BITS + self.density)),
        )
        return x, Planes.concatenate([piece[:count], above ^ any_of(piece[count:])])

    def at(self, party: Party, x: Fixed, piece: Planes) -> Protocol[Product]:
        return _spline(self, x.bits).at(party, x, piece)

    def of(self, party: Party, x: Fixed, bits: int, signed: bool = True) -> Protocol[Fixed]:
        value = yield from self.at(party, *(yield from self.locate(party, x, signed)))
        return (yield from value.rescale(party, bits))


_SIGMOID = _Curve(lambda x: 1 / (1 + (-x).exp()), -16, 16, density=1, after=1)
_SOFTPLUS_LESS_RELU = _Curve(lambda x: (1 + (-abs(x)).exp()).ln(), -16, 16, density=1)
_DECAY = _Curve(lambda x: (-x).exp(), 0, 24, density=2)


@elementwise
def sigmoid(party: Party, x: Share, fraction_bits: int) -> Protocol[Share]:
    """1 / (1 + e^-x) to 1 unit + 1e-5, over the whole range, and never outside [0, 1]."""
    return (yield from _SIGMOID.of(party, Fixed.of(x, fraction_bits), fraction_bits)).share


@elementwise
def tanh(party: Party, x: Share, fraction_bits: int) -> Protocol[Share]:
    """2 sigmoid(2x) - 1, to 1 unit + 2e-5, over the whole range, and never outside [-1, 1]."""
    doubled = yield from _SIGMOID.of(party, Fixed.of(x, fraction_bits).ldexp(1), fraction_bits + 1)
    return doubled.ldexp(1).plus(party, -1).share


@elementwise
def softplus(party: Party, x: Share, fraction_bits: int) -> Protocol[Share]:
    """log(1 + e^x) to 1 unit + 2e-5, over the whole range, and never below 0 or x."""
    rounded, piece = yield from _SOFTPLUS_LESS_RELU.locate(party, Fixed.of(x, fraction_bits))
    bump = yield from _SOFTPLUS_LESS_RELU.at(party, rounded, piece)
    positive = any_of(piece[len(piece) // 2 :]).unpack(x.shape)
    relu, rest = yield from together(keep(party, positive, x), bump.rescale(party, fraction_bits))
    total: Share = relu + rest.share
    return total


@rowwise
def softmax(party: Party, x: Share, fraction_bits: int) -> Protocol[Share]:
    """Along the last axis, to 1 unit + 5e-5, over the whole range and for a million classes; never outside [0, 1]."""
    if x.size == 0:
        return x
    _, weights, total = yield from _weights(party, x, fraction_bits)
    inverse = yield from small_power(party, total, -1, 25)
    return (yield from (weights * inverse).rescale(party, fraction_bits)).share


@rowwise
def logsumexp(party: Party, x: Share, fraction_bits: int) -> Protocol[Share]:
    """log(sum(e^x)) along the last axis, which must not be empty and is dropped: to 1 unit + 1e-4, for any x."""
    largest, _, total = yield from _weights(party, x, fraction_bits)
    return (largest + (yield from logarithm(party, total, fraction_bits)).share)[..., 0]


def _weights(party: Party, x: Share, fraction_bits: int) -> Protocol[tuple[Share, Fixed, Normal]]:
    """Each row's largest value, e^(x - that), and the row's sum of those. One weight is exactly 1, and none is more."""
    largest = (yield from maximum(party, x.map(lambda part: np.moveaxis(part, -1, 0))))[..., None]
    weights = yield from _DECAY.of(party, Fixed.of(largest - x, fraction_bits), _WEIGHT_BITS, signed=False)
    return largest, weights, (yield from normalise(party, weights.sum(-1, keepdims=True), least=0))


@functools.cache
def _spline(curve: _Curve, input_bits: int) -> Spline:
    pieces = curve.stop - curve.start << curve.density
    spline = Spline.fit(
        curve.function, curve.start, curve.stop, pieces=pieces, degree=3, input_bits=input_bits, bits=62
    )
    return spline.then(curve.after)
