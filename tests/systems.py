"""Positive definite systems of a chosen condition number."""

import numpy as np

from tests.parties import rounded


def correlation_matrix(rng, size, condition, spectrum="even"):
    """Eigenvalues spread evenly in magnitude, or all alike but for one small or one large one."""
    basis = np.linalg.qr(rng.normal(size=(size, size)))[0]
    exponents = {"even": np.linspace(0, 1, size), "one small": np.arange(size) == 0, "one large": np.arange(size) > 0}

    def with_spread(spread):
        a = basis * spread ** -exponents[spectrum].astype(float) @ basis.T
        return a / np.sqrt(np.outer(a.diagonal(), a.diagonal()))

    spread = float(condition)
    for _ in range(30):  # scaling the diagonal moves the condition number
        spread = np.clip(spread * 0.99 * condition / np.linalg.cond(with_spread(spread)), 1, 1e13)
    return with_spread(spread)


def system(rng, size, condition, scales=1e4, spectrum="even", solution=1.0):
    """A matrix with the squares of the scales on its diagonal, and a right side."""
    scales = np.broadcast_to(scales, size)
    a = correlation_matrix(rng, size, condition, spectrum) * np.outer(scales, scales)
    a = rounded((a + a.T) / 2)
    return a, rounded(a @ (rng.uniform(-solution, solution, size) * scales.min() / scales))
