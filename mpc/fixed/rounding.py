"""Exact quotients of words by public divisors: a rescale comes close, and short comparisons of the rest settle it."""

import numpy as np

from mpc.encoding import RANGE_BITS, Plain
from mpc.fixed.slabs import elementwise
from mpc.protocols.arithmetic import scale
from mpc.protocols.boolean import and_bits
from mpc.protocols.comparison import is_negative
from mpc.protocols.party import Party
from mpc.protocols.rounds import Protocol, together
from mpc.protocols.selection import to_words
from mpc.protocols.shares import Bits, Share, as_words

_TOP = 1 << RANGE_BITS
_SMALL_DIVISOR = 1 << 12
"""A reciprocal's 53 bits leave a quotient up to 2^9 / divisor off, which a second pass mends below this."""


def floor_quotient(party: Party, x: Share, divisor: int | Plain) -> Protocol[Share]:
    """x // divisor, for |x| < 2^62 and positive divisors that broadcast to x."""
    divisors = np.minimum(divisor, _TOP)
    quotient, rest = yield from _estimate(party, x, divisors)
    multiples = [0] if _powers_of_two(divisors) else [-1, 0, 1]
    below = yield from _count_below(party, rest, [divisors * multiple for multiple in multiples], divisors)
    return party.add(quotient - below, multiples[-1])


@elementwise
def nearest_quotient(party: Party, x: Share, divisor: int) -> Protocol[Share]:
    """x / divisor to the nearest whole number, ties to the even one, for |x| < 2^62 and an even divisor."""
    period = np.asarray(min(2 * divisor, _TOP))
    pairs, rest = yield from _estimate(party, x, period)
    reach = 2 if _powers_of_two(period) and period < _TOP // 2 else 4
    # Rounding goes up from k at k + 1/2 if k is odd, and just after it if k is even.
    steps = [max(-_TOP, min(k * divisor + divisor // 2 + (k + 1) % 2, _TOP)) for k in range(-reach, reach)]
    below = yield from _count_below(party, rest, [np.asarray(step) for step in steps], period)
    return party.add(pairs * 2 - below, reach)


@elementwise
def floor(party: Party, x: Share, fraction_bits: int) -> Protocol[Share]:
    """As an integer."""
    return floor_quotient(party, x, 1 << fraction_bits)


@elementwise
def truncate(party: Party, x: Share, fraction_bits: int) -> Protocol[Share]:
    """Towards zero, as an integer."""

    def sides() -> Protocol[tuple[Share, Bits]]:
        whole, rest = yield from _estimate(party, x, np.asarray(1 << fraction_bits))
        return whole, (yield from is_negative(party, Share.stack([rest, -rest]), fraction_bits + 1))

    (whole, off), negative = yield from together(sides(), is_negative(party, x))
    too_far = yield from and_bits(party, off, Bits.stack([party.invert(negative), negative]))
    steps = yield from to_words(party, too_far)
    truncated: Share = whole - steps[0] + steps[1]
    return truncated


@elementwise
def to_decimals(party: Party, x: Share, fraction_bits: int, decimals: int) -> Protocol[Share]:
    """The word nearest to x rounded to this many decimals, so that equal results are equal words.

    Integers have no fraction bits.
    """
    if decimals <= 0:
        step = 10 ** min(-decimals, 20) << fraction_bits
        return x if step == 1 else (yield from nearest_quotient(party, x, step)) * step
    if decimals > fraction_bits or (power := 10**decimals) > 1 << fraction_bits:
        return x
    _, rest = yield from _estimate(party, x, np.asarray(1 << fraction_bits))
    digits = yield from nearest_quotient(party, rest * power, 1 << fraction_bits)
    return x - rest + (yield from nearest_quotient(party, digits * (1 << fraction_bits), power))


def _powers_of_two(divisors: Plain) -> bool:
    return not np.any(divisors & divisors - 1) and bool(np.all(divisors < _TOP // 2))


def _estimate(party: Party, x: Share, divisors: Plain) -> Protocol[tuple[Share, Share]]:
    """A quotient and its rest, which is below one divisor in size for powers of two, and else below two."""
    factors = np.where(divisors < _TOP // 2, 1 / divisors, 0.0)
    factor = factors if factors.ndim else float(factors)
    quotient = yield from scale(party, x, factor)
    if not _powers_of_two(divisors) and np.any(divisors < _SMALL_DIVISOR):
        quotient += yield from scale(party, x - quotient * as_words(divisors), factor)
    return quotient, x - quotient * as_words(divisors)


def _count_below(party: Party, rest: Share, steps: list[Plain], divisors: Plain) -> Protocol[Share]:
    """How many of the steps lie above the rest, when each is less than four divisors from it."""
    gaps = Share.stack([party.add(rest, as_words(-step)) for step in steps])
    below = yield from is_negative(party, gaps, min((4 * int(np.max(divisors, initial=1))).bit_length() + 1, 64))
    return (yield from to_words(party, below)).map(lambda part: part.sum(axis=0))
