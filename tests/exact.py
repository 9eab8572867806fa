"""Statistics in rational arithmetic, for the cases in which NumPy's floats are not precise enough to judge."""

from fractions import Fraction

import numpy as np


def words(x):
    """Python integers: reals in units of 2^-28."""
    x = np.asarray(x)
    return np.frompyfunc(int, 1, 1)(x * 2.0**28) if x.dtype.kind == "f" else x.astype(object) * 2**28


def quotients(numerators, denominators):
    return np.asarray(np.frompyfunc(lambda a, b: float(Fraction(a, b)), 2, 1)(numerators, denominators), float)


def average(x, weights):
    """Along the last axis, like the others."""
    return quotients((words(x) * words(weights)).sum(-1), words(weights).sum(-1) * 2**28)


def variance(x, where=True, ddof=0):
    chosen = np.broadcast_to(where, x.shape).astype(int).astype(object)
    x, n = words(x) * chosen, chosen.sum(-1)
    return quotients(n * (x * x).sum(-1) - x.sum(-1) ** 2, n * (n - ddof) * 2**56)


def covariance(x, ddof=1):
    x, n = words(x), x.shape[-1]
    return quotients(n * (x @ x.T) - np.outer(x.sum(-1), x.sum(-1)), n * (n - ddof) * 2**56)


def correlation(x):
    joint = covariance(x)
    return joint / np.sqrt(np.outer(joint.diagonal(), joint.diagonal()))
