"""Comparisons, booleans and selection. All are exact."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mpc.encoding import RANGE_BITS, Plain, encode, value_limit
from mpc.errors import InvalidTypeError, InvalidValueError
from mpc.protocols.boolean import and_bits
from mpc.protocols.comparison import is_negative, is_zero
from mpc.protocols.party import Party
from mpc.protocols.rounds import Protocol
from mpc.protocols.selection import keep
from mpc.protocols.shares import Bits, Share
from mpc.tensor.arithmetic import elementwise
from mpc.tensor.array import Array
from mpc.tensor.conversion import common_kind, finite, kind, lift, lift_all, operand
from mpc.tensor.dispatch import FUNCTIONS, apply, implements
from mpc.tensor.operation import Bound, Operation, exact, linear
from mpc.tensor.shapes import stack
from mpc.tensor.view import Viewed, on_grid


def ordered_domain(result: Plain, *arrays: Plain, **_: Any) -> Iterable[Bound]:
    return [Bound(x, 2.0**RANGE_BITS, "an integer that is compared") for x in arrays if x.dtype.kind == "i"]


def _threshold(party: Party, x: Share, bound: Plain, fraction_bits: int) -> Share:
    """x less a public bound. A real one beyond the range, even an infinite one, compares as the range's end."""
    if not bound.shape and bound == 0:
        return x
    if bound.dtype.kind == "f":
        beyond = np.abs(bound) >= value_limit(fraction_bits)
        words = encode(np.where(beyond, 0.0, bound), fraction_bits).view(np.int64)
        bound = np.where(beyond, np.sign(bound).astype(np.int64) << RANGE_BITS, words)
    return party.add(x, np.asarray(np.negative(bound)).view(np.uint64))


def _zero_kept_apart(bound: Plain, relation: str, fraction_bits: int) -> Plain:
    """A bound that 0 passes must not round to 0, or `abs(x) < 1e-8` would never hold. It becomes one unit."""
    if bound.dtype.kind != "f" or relation == "equal":
        return bound
    unit = 2.0**-fraction_bits
    return np.where(getattr(np, relation)(0, bound) & (np.abs(bound) < unit), np.sign(bound) * unit, bound)


def _bound_in_view(*, bound: Plain, relation: str, fraction_bits: int) -> dict[str, Plain]:
    return {"bound": on_grid(_zero_kept_apart(bound, relation, fraction_bits), fraction_bits)}


def _against(party: Party, x: Share, *, bound: Plain, relation: str, fraction_bits: int) -> Protocol[Bits]:
    difference = _threshold(party, x, _zero_kept_apart(bound, relation, fraction_bits), fraction_bits)
    if relation == "equal":
        return is_zero(party, difference)
    return is_negative(party, difference if relation == "less" else -difference)


def _where(party: Party, condition: Bits, x: Share, y: Share) -> Protocol[Share]:
    return (yield from keep(party, condition, x - y)) + y


def _and_flow(x: Viewed, y: Viewed) -> list[Plain]:
    """An operand matters unless the other is soundly false."""
    return [other.values | (other.marks is not None and other.marks["cause"] != 0) for other in (y, x)]


LESS = Operation("less", np.less, exact(lambda party, x, y: is_negative(party, x - y)), "elementwise", ordered_domain)
EQUAL = Operation("equal", np.equal, exact(lambda party, x, y: is_zero(party, x - y)), "elementwise")
COMPARE = Operation(
    "compare",
    lambda x, *, bound, relation: getattr(np, relation)(x, bound),
    _against,
    "elementwise",
    lambda result, x, *, relation, **_: () if relation == "equal" else ordered_domain(result, x),
    rounded=_bound_in_view,
)
AND = Operation("and", np.logical_and, exact(and_bits), _and_flow)
XOR = linear("xor", np.bitwise_xor, "elementwise")
NOT = Operation("not", np.logical_not, exact(Party.invert), "elementwise", local=True)
WHERE = Operation("where", np.where, exact(_where), lambda condition, x, y: (True, condition.values, ~condition.values))


def _compare(x: Array, relation: str, bound: Plain) -> Array:
    """x against a public bound. Integers stay integers, and so keep their whole range."""
    x = lift(x, "int64")
    finite(np.where(np.isinf(bound), 0, bound))
    if x._kind == "float64":
        bound = bound.astype(float)
    elif kind(bound) == "float64" and relation == "equal":
        possible = (bound == np.rint(bound)) & (np.abs(bound) < 2.0**63)
        return _compare(x, relation, np.where(possible, bound, 0).astype(np.int64)) & lift(possible)
    elif relation != "equal":
        whole = (
            bound.astype(np.int64) if kind(bound) == "bool" else (np.ceil if relation == "less" else np.floor)(bound)
        )
        bound = np.asarray(np.clip(whole, -(2**RANGE_BITS), 2**RANGE_BITS))
    shape = np.broadcast_shapes(x.shape, bound.shape)
    return apply(COMPARE, (x,), shape, "bool", bound=bound.astype(x._kind), relation=relation)


@implements(np.less)
def less(x1: Any, x2: Any) -> Array:
    x, y = operand(x1), operand(x2)
    if common_kind([x, y]) == "bool":
        return ~lift(x) & y
    if not isinstance(y, Array):
        return _compare(lift(x), "less", y)
    if not isinstance(x, Array):
        return _compare(y, "greater", x)
    return elementwise(LESS, lift_all(x, y), "bool")


@implements(np.greater)
def greater(x1: Any, x2: Any) -> Array:
    return less(x2, x1)


@implements(np.less_equal)
def less_equal(x1: Any, x2: Any) -> Array:
    return ~less(x2, x1)


@implements(np.greater_equal)
def greater_equal(x1: Any, x2: Any) -> Array:
    return ~less(x1, x2)


@implements(np.equal)
def equal(x1: Any, x2: Any) -> Array:
    x, y = sorted([operand(x1), operand(x2)], key=lambda each: not isinstance(each, Array))
    if common_kind([x, y]) == "bool":
        return ~logical_xor(x, y)
    return elementwise(EQUAL, lift_all(x, y), "bool") if isinstance(y, Array) else _compare(lift(x), "equal", y)


@implements(np.not_equal)
def not_equal(x1: Any, x2: Any) -> Array:
    return ~equal(x1, x2)


def truth(value: Any) -> Array:
    """Whether each element is nonzero."""
    x = operand(value)
    return lift(x if kind(x) == "bool" else x != 0)


@implements(np.logical_not)
def logical_not(x: Any) -> Array:
    return elementwise(NOT, [truth(x)])


@implements(np.logical_and)
def logical_and(x1: Any, x2: Any) -> Array:
    return elementwise(AND, (truth(x1), truth(x2)))


@implements(np.logical_or)
def logical_or(x1: Any, x2: Any) -> Array:
    return ~(~truth(x1) & ~truth(x2))


@implements(np.logical_xor)
def logical_xor(x1: Any, x2: Any) -> Array:
    return elementwise(XOR, (truth(x1), truth(x2)))


def _bitwise(name: str, x1: Any, x2: Any) -> Array:
    x, y = operand(x1), operand(x2)
    if common_kind([x, y]) == "float64":
        raise InvalidTypeError(f"bitwise {name} is not defined for reals: put comparisons in brackets, as in (x > 0)")
    result: Array = FUNCTIONS[f"logical_{name}" if common_kind([x, y]) == "bool" else f"integer_{name}"](x, y)
    return result


@implements(np.bitwise_and)
def bitwise_and(x1: Any, x2: Any) -> Array:
    return _bitwise("and", x1, x2)


@implements(np.bitwise_or)
def bitwise_or(x1: Any, x2: Any) -> Array:
    return _bitwise("or", x1, x2)


@implements(np.bitwise_xor)
def bitwise_xor(x1: Any, x2: Any) -> Array:
    return _bitwise("xor", x1, x2)


@implements(np.invert)
def invert(x: Array) -> Array:
    if x._kind == "float64":
        raise InvalidTypeError("~ is not defined for reals: put comparisons in brackets, as in ~(x > 0)")
    return logical_not(x) if x._kind == "bool" else -1 - x


@implements(np.where)
def where(condition: Any, x: Any = None, y: Any = None) -> Array:
    if x is None or y is None:
        raise InvalidTypeError("the positions of a secret condition would reveal it: give np.where all three arguments")
    x, y = lift_all(x, y)
    if not isinstance(condition := operand(condition), Array):
        both = stack(np.broadcast_arrays(x, y, lift(condition != 0))[:2])
        chosen = np.broadcast_to(condition == 0, both.shape[1:]).astype(np.intp)
        return both[chosen, *np.indices(chosen.shape, sparse=True)]
    condition = truth(condition)
    return (condition & x) ^ (~condition & y) if x._kind == "bool" else elementwise(WHERE, (condition, x, y))


def _extreme(x1: Any, x2: Any, *, larger: bool) -> Array:
    """Where the two are equal, the result and so the gradient are those of the public one, or else of x2."""
    x, y = sorted([operand(x1), operand(x2)], key=lambda each: not isinstance(each, Array))
    wins = x > y if larger else x < y
    if not isinstance(y, Array) and kind(y) == "float64":
        y = np.where((-y if larger else y) >= 2.0**RANGE_BITS, 0.0, y)  # it never wins
    if not isinstance(y, Array) and not y.any() and kind(x) != "bool":
        return lift(wins * x, kind(y))
    return where(wins, x, y)


@implements(np.maximum, np.fmax)
def maximum(x1: Any, x2: Any) -> Array:
    return _extreme(x1, x2, larger=True)


@implements(np.minimum, np.fmin)
def minimum(x1: Any, x2: Any) -> Array:
    return _extreme(x1, x2, larger=False)


@implements(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Array:
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise InvalidValueError("clip: give each bound once")
    lower, upper = a_min if min is None else min, a_max if max is None else max
    raised = lift(a).copy() if lower is None else maximum(a, lower)
    return raised if upper is None else minimum(raised, upper)


@implements(np.absolute)
def absolute(x: Array) -> Array:
    if x._kind == "bool":
        return x.copy()
    negative = (x < 0) * x
    return x - negative - negative  # twice it could leave the range


@implements(np.fabs)
def fabs(x: Array) -> Array:
    return lift(absolute(x), "float64")


@implements(np.sign)
def sign(x: Array) -> Array:
    sides = lift(np.stack([-x, x]) < 0, x._kind)
    return sides[0] - sides[1]
