"""Weights with more digits than the fraction bits hold: a factor of 1e-6 on a salary is less than one unit.

How a weight is held depends on its place in the graph alone, never on its size.
"""

from typing import Any

import numpy as np

from mpc.encoding import RANGE_BITS, Plain

_FILTER_BITS = 24


def _limbs(weights: Plain, count: int, bits: int) -> Plain:
    """Arrays on the grid of the fraction bits, stacked, such that the weights are the sum of limb k / 2^(k * bits)."""
    parts = []
    for _ in range(count):
        parts.append(np.ldexp(np.rint(np.ldexp(weights, bits)), -bits))
        weights = np.ldexp(weights - parts[-1], bits)
    return np.stack(parts)


def matrix_limbs(matrix: Plain, bits: int) -> Plain:
    return _limbs(matrix, 2, bits)


def factor_limbs(factor: Plain, bits: int) -> Plain:
    """So many that what is left over, times the largest value, is less than one unit."""
    return _limbs(factor, -(-RANGE_BITS // bits), bits)


def filter_shift(bits: int) -> int:
    """Filters are shared times 2 to this power. That costs range, where a second limb would double the work."""
    return max(0, _FILTER_BITS - bits)


def dense(x: Any, matrix: Any, *, bits: int) -> Any:
    """x @ the matrix of these limbs."""
    return x @ matrix[0] + x @ matrix[1] * 2.0**-bits


def weigh(x: Any, factor: Any, *, bits: int) -> Any:
    """x * the factor of these limbs. x shrinks before it meets a lower limb, so it may span the whole value range.

    Images have many values and no such range, and so get two limbs.
    """
    lower = range(1, 2 if x.ndim == 4 else len(factor))
    return sum([x * 2.0 ** (-k * bits) * factor[k] for k in lower], x * factor[0])
