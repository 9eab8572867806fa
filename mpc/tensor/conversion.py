"""Between the three dtypes, and from public values to operands."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mpc.encoding import Kind, Plain, as_plain, at_first, decode, encode, kind_of
from mpc.errors import InvalidTypeError, RangeError
from mpc.protocols.party import Party
from mpc.protocols.selection import to_words
from mpc.protocols.shares import Replicated, Share
from mpc.tensor.array import Array
from mpc.tensor.dispatch import FUNCTIONS, apply, implements, operands_in
from mpc.tensor.operation import Operation, exact

_BY_WIDTH: tuple[Kind, ...] = ("bool", "int64", "float64")


def _constant(party: Party, *, value: Plain, fraction_bits: int) -> Replicated:
    return party.constant_bits(value) if value.dtype == bool else party.constant(encode(value, fraction_bits))


def _constant_in_view(*, value: Plain, fraction_bits: int) -> dict[str, Plain]:
    """Out of range it is an error at once, as on shares, even if no element of it is selected."""
    return {"value": decode(encode(value, fraction_bits), kind_of(value), fraction_bits)}


def _integer_to_real(party: Party, x: Share, *, fraction_bits: int) -> Share:
    return x * (1 << fraction_bits)


CONSTANT = Operation("constant", lambda *, value: value, _constant, local=True, rounded=_constant_in_view)
BOOL_TO_INTEGER = Operation("bool_to_integer", lambda x: x.astype(np.int64), exact(to_words), "elementwise")
INTEGER_TO_REAL = Operation("integer_to_real", lambda x: x.astype(float), _integer_to_real, "elementwise", local=True)


def operand(value: Any) -> Array | Plain:
    """A secret as it is, a list that holds secrets stacked, and anything else as a plain array."""
    if isinstance(value, Array):
        return value
    if isinstance(value, tuple | list) and next(operands_in(value), None) is not None:
        stacked: Array = FUNCTIONS["stack"](value)
        return stacked
    return as_plain(value)


def kind(x: Array | Plain) -> Kind:
    return x._kind if isinstance(x, Array) else kind_of(x)


def common_kind(operands: Iterable[Array | Plain], at_least: Kind = "bool") -> Kind:
    """NumPy's promotion, among three dtypes."""
    return max([at_least, *map(kind, operands)], key=_BY_WIDTH.index)


def lift(value: Any, at_least: Kind = "bool") -> Array:
    """Any argument as an operand of an operation, promoted to `at_least` if its dtype is narrower."""
    x = operand(value)
    wanted = common_kind([x], at_least)
    if not isinstance(x, Array):
        if wanted == "float64":
            finite(x)
        return apply(CONSTANT, (), x.shape, wanted, value=x.astype(wanted))
    if x._kind == "bool" != wanted:
        x = apply(BOOL_TO_INTEGER, (x,), x.shape, "int64")
    return apply(INTEGER_TO_REAL, (x,), x.shape, wanted) if x._kind != wanted else x


def lift_all(*values: Any, at_least: Kind = "bool") -> list[Array]:
    """The arguments as operands of one dtype."""
    operands = [operand(value) for value in values]
    wanted = common_kind(operands, at_least)
    return [lift(x, wanted) for x in operands]


def finite(public: Plain) -> Plain:
    if not (usable := np.isfinite(public)).all():
        raise RangeError(f"the plain operand{at_first(~usable)} is NaN or infinite, which no secret can be: replace it")
    return public


def kind_named(dtype: Any) -> Kind:
    """The one of the three dtypes that stands for `dtype`."""
    named = np.dtype(dtype)
    if named.kind == "f" or named in (np.int64, np.bool_):
        return kind_of(np.empty(0, named))
    raise InvalidTypeError(f"secrets are float64, int64 or bool, not {named}: use one of those")


@implements(np.astype)
def astype(x: Array, dtype: Any, *, copy: bool = True) -> Array:
    x, wanted = lift(x), kind_named(dtype)
    if wanted == x._kind:
        return x.copy()
    if wanted == "bool":
        return x != 0
    if (x._kind, wanted) == ("float64", "int64"):
        truncated: Array = FUNCTIONS["real_to_integer"](x)
        return truncated
    return lift(x, wanted)
