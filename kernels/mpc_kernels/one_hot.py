"""Loops for tables and polynomials that a one-hot form selects. The names are those of `mpc.protocols.one_hot`."""

from typing import Any

import numpy as np
from numba import int64, uint64

from mpc_kernels.jit import inline, kernel, reads, writes

U = np.uint64
IN, ROWS, OUT_ROWS = reads(uint64), reads(uint64, 2), writes(uint64, 2)
TILE = 256  # a few rows of this many words stay in the first-level cache


@inline
def _if(condition: Any, entry: Any) -> Any:
    return entry if condition else U(0)


@kernel((ROWS, OUT_ROWS))
def count_set(planes: Any, counter: Any) -> None:
    """How many of the planes are set for each value, modulo 4, as two planes."""
    counter[:] = 0
    low, high = counter[0], counter[1]
    for j in range(len(planes)):
        plane = planes[j]
        for i in range(len(plane)):
            high[i] ^= low[i] & plane[i]
            low[i] ^= plane[i]


@kernel((ROWS, ROWS, int64, OUT_ROWS))
def add_entries(planes: Any, tables: Any, start: int, sums: Any) -> None:
    """For the values from `start` on, each table's sum over the planes whose bit is set. Planes come in fours."""
    words, done = planes.shape[1], 0
    sums[:] = 0
    while done < sums.shape[1]:
        row, word = divmod(start + done, words)
        width, bit = min(TILE, words - word, sums.shape[1] - done), U(1) << U(row)
        for j in range(0, len(planes), 4):
            a, b, c, d = planes[j, word:], planes[j + 1, word:], planes[j + 2, word:], planes[j + 3, word:]
            for k in range(len(tables)):
                total = sums[k, done:]
                p, q, r, s = tables[k, j], tables[k, j + 1], tables[k, j + 2], tables[k, j + 3]
                if p | q | r | s:  # tables are public, and often sparse
                    for i in range(width):
                        total[i] += _if(a[i] & bit, p) + _if(b[i] & bit, q) + _if(c[i] & bit, r) + _if(d[i] & bit, s)
        done += width


@inline
def _shift(coefficients: Any, by: Any) -> None:
    """The coefficients of p(t) into those of p(t + by), by Horner's rule."""
    degree = len(coefficients) - 1
    for low in range(degree):
        for j in range(degree - 1, low - 1, -1):
            lower, upper = coefficients[j], coefficients[j + 1]
            for i in range(len(by)):
                lower[i] += upper[i] * by[i]


@kernel((OUT_ROWS, IN, IN, OUT_ROWS, OUT_ROWS))
def deal_polynomial(a: Any, alpha: Any, x: Any, shifted: Any, powers: Any) -> None:
    """Party 0: turn party 1's shares of alpha * a(t + x) and of alpha * x^j into party 2's. Overwrites `a`."""
    _shift(a, x)
    power = alpha.copy()
    for j in range(len(a)):
        for i in range(len(x)):
            shifted[j, i] = alpha[i] * a[j, i] - shifted[j, i]
            powers[j, i] = power[i] - powers[j, i]
            power[i] *= x[i]


@kernel((OUT_ROWS, IN, IN, ROWS, ROWS, writes(uint64)))
def combine_polynomial(b: Any, beta: Any, x2: Any, shifted: Any, powers: Any, z: Any) -> None:
    """Parties 1 and 2: an additive share of alpha * beta * (a(x) - b(x)). Overwrites `b`."""
    _shift(b, x2)
    power = beta.copy()
    z[:] = 0
    for j in range(len(b)):
        for i in range(len(z)):
            z[i] += power[i] * shifted[j, i] - beta[i] * b[j, i] * powers[j, i]
            power[i] *= x2[i]
