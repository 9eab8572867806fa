"""Gradients of extremes, running sums, rounding, statistics and linear systems."""

from typing import Any

import numpy as np

from mpc.graph.gradients import differentiate
from mpc.tensor import reductions, rounding, sums
from mpc.tensor.array import Array


def _to_winner(g: Any, y: Array, x: Array) -> Any:
    """Among equals, the first takes all."""
    return (x.argmax(0) == np.arange(len(x)).reshape(-1, *[1] * y.ndim)) * g


differentiate(reductions.MAX, _to_winner)
differentiate(sums.CUMSUM, lambda g, y, x, *, axis: np.flip(np.cumsum(np.flip(g, axis), axis), axis))
differentiate(rounding.ROUND, None)
