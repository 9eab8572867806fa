"""Norms, and positive definite systems."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from mpc.encoding import Plain
from mpc.errors import InvalidValueError, RangeError
from mpc.fixed import linear_systems, moments
from mpc.fixed.linear_systems import LARGEST_CONDITION, MOST_UNKNOWNS
from mpc.tensor.array import Array
from mpc.tensor.conversion import finite, lift, operand
from mpc.tensor.dispatch import apply, implements
from mpc.tensor.operation import Operation, Rule
from mpc.tensor.statistics import along_lines, integers_in_range
from mpc.tensor.sums import lines_of, on_lines, reduced_axes, reduced_shape


def _eigenvalue_ends(a: Plain) -> tuple[Plain, Plain]:
    """Of each matrix's symmetric part, once its rows and columns are scaled to a diagonal of ones."""
    scales = np.sqrt(abs(a.diagonal(0, -2, -1)))
    scales[scales == 0] = 1
    balanced = a / scales[..., None] / scales[..., None, :]
    eigenvalues = np.linalg.eigvalsh((balanced + balanced.mT) / 2)
    return eigenvalues[..., :1, None], eigenvalues[..., -1:, None]


def _matrix_rules(a: Plain, unit: float) -> Iterable[Rule]:
    """For each matrix of a stack. A product on shares is symmetric only to a unit or two."""
    gaps = (abs(a - a.mT) - 1e-9 * abs(a)).max((-2, -1), keepdims=True)
    yield Rule(gaps <= 2 * unit, gaps, "the matrix differs from its transpose by {}: solve a.T @ a and a.T @ b instead")
    least, largest = _eigenvalue_ends(a)
    cure = "drop columns that depend on others, centre them, or add a small multiple of np.eye"
    yield Rule(least > 0, least, f"the matrix is not positive definite, with a scaled eigenvalue of {{}}: {cure}")
    condition = largest / np.where(least > 0, least, np.inf)
    problem = f"the matrix has the condition number {{}}, and solve takes {LARGEST_CONDITION:,.0f} at most: {cure}"
    yield Rule(condition <= LARGEST_CONDITION, condition, problem)


def _solve_domain(result: Plain, a: Plain, b: Plain, *, fraction_bits: int) -> Iterable[Rule]:
    for holds, values, problem in _matrix_rules(a, 2.0**-fraction_bits):
        yield Rule(np.broadcast_to(holds, result.shape), values, problem)


def _plain_solve(a: Plain, b: Plain) -> Plain:
    """A singular matrix gives NaN, not an exception, so that its domain's rule reports it."""
    singular = (np.linalg.slogdet(a).sign == 0)[..., None, None]
    return np.where(singular, np.nan, np.linalg.solve(np.where(singular, np.eye(a.shape[-1]), a), b))


NORM = Operation("norm", lambda x, **_: np.linalg.norm(x, axis=-1), on_lines(moments.norm), domain=integers_in_range)
SOLVE = Operation("solve", _plain_solve, linear_systems.solve, domain=_solve_domain)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    x = lift(x, "int64")
    axes = reduced_axes(x, None) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise InvalidValueError(f"a norm is taken over one axis or two, not {len(axes)}: give an axis, or ravel first")
    if ord in (None, 2 if len(axes) == 1 else "fro"):
        result = along_lines(NORM, lines_of(x, axes))
    elif len(axes) == 1 and ord in (0, 1):
        result = (abs(x) if ord else x != 0).sum(axes)
    elif len(axes) == 1 and ord in (np.inf, -np.inf):
        result = abs(x).max(axes, initial=0) if ord > 0 else abs(x).min(axes)
    elif len(axes) == 2 and ord in (1, -1, np.inf, -np.inf):
        sums = abs(x).sum(axes[0 if abs(ord) == 1 else 1], keepdims=True)
        result = sums.max(axes, initial=0) if ord > 0 else sums.min(axes)
    else:
        raise InvalidValueError(
            f"secrets have the norms 0, 1, 2 and inf of vectors, and 1, inf and 'fro' of matrices, not ord={ord!r} here"
        )
    return lift(result, "float64").reshape(reduced_shape(x.shape, axes, keepdims))


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Array:
    matrix, right = operand(a), lift(b, "float64")
    if (
        matrix.ndim < 2
        or not right.ndim
        or not matrix.shape[-1] == matrix.shape[-2] == right.shape[-min(2, right.ndim)]
    ):
        raise InvalidValueError(
            f"solve needs a square matrix and a right side with as many rows, not {matrix.shape} and {right.shape}"
        )
    if right.ndim == 1:
        return solve(matrix, right[:, None])[..., 0]
    if (size := matrix.shape[-1]) > MOST_UNKNOWNS:
        raise InvalidValueError(f"solve takes up to {MOST_UNKNOWNS} unknowns, not {size}: fit more with an optimizer")
    shape = (*np.broadcast_shapes(matrix.shape[:-2], right.shape[:-2]), *right.shape[-2:])
    if 0 in shape:
        return lift(np.zeros(shape))
    if not isinstance(matrix, Array):
        for holds, values, problem in _matrix_rules(finite(matrix.astype(float)), 0):
            if not holds.all():
                raise RangeError(problem.replace("{}", f"{values[~holds][0]:.10g}"))
    return apply(SOLVE, (lift(matrix, "float64"), right), shape, "float64")
