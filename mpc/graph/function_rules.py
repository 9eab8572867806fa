"""Gradients of quotients, powers, exponentials and activations.

A rule divides last: a reciprocal of a large value would have lost its digits before it met g.
"""

from typing import Any

import numpy as np

from mpc.fixed.exponential import public_log
from mpc.graph.gradients import differentiate
from mpc.tensor import functions
from mpc.tensor.array import Array


def _through_softmax(g: Any, y: Array, x: Array) -> Any:
    weighted = g * y
    return weighted - y * np.sum(weighted, -1, keepdims=True)


differentiate(functions.DIVIDE, lambda g, y, a, b, **_: g / b, lambda g, y, a, b, **_: -(g * y / b))
differentiate(functions.RECIPROCAL, lambda g, y, x, **_: -(g * y / x))
differentiate(functions.SQRT, lambda g, y, x: g * functions.inverse_sqrt(x, factor=0.5))
differentiate(functions.INVERSE_SQRT, lambda g, y, x, **_: g * y / (-2 * x))
differentiate(functions.EXP, lambda g, y, x, *, base: g * y * public_log(base) if base else g * y)
differentiate(functions.LOG, lambda g, y, x, *, base: g / public_log(base) / x if base else g / x)
differentiate(functions.REAL_POWER, lambda g, y, x, *, exponent: g * x ** (exponent - 1) * exponent)
differentiate(functions.SECRET_POWER, lambda g, y, x, p: g * p * x ** (p - 1), lambda g, y, x, p: g * y * np.log(x))
differentiate(functions.POWER_OF, lambda g, y, p, *, base: g * y * public_log(base))
differentiate(functions.TANH, lambda g, y, x: g * (1 - y * y))
differentiate(functions.SIGMOID, lambda g, y, x: g * (y * (1 - y)))
differentiate(functions.SOFTPLUS, lambda g, y, x: g * functions.sigmoid(x))
differentiate(functions.SOFTMAX, _through_softmax)
differentiate(functions.LOGSUMEXP, lambda g, y, x: g[..., None] * functions.softmax(x))
