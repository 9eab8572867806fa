"""Tensors: secret arrays whose operations run at once."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from mpc.encoding import Plain, decode
from mpc.errors import InvalidTypeError, InvalidValueError, StateError
from mpc.protocols import sharing
from mpc.protocols.shares import Replicated
from mpc.session.agreement import describe, user_line
from mpc.session.session import Session, check_party, current
from mpc.tensor.array import Array
from mpc.tensor.dispatch import DEFAULTS, FUNCTIONS, evaluating_with
from mpc.tensor.operation import Dial, Operation, Spec, as_protocol
from mpc.tensor.view import Inspector, Viewed

_UNNAMED_REFERENCES = 3 if sys.version_info < (3, 14) else 0
"""What `__setitem__` counts for a Tensor that nothing else holds. From 3.14 on, a local variable counts the same."""


def _in_place(name: str) -> Callable[["Tensor", Any], Any]:
    def method(self: "Tensor", other: Any) -> Any:
        result = FUNCTIONS[name](self, other)
        if not isinstance(result, Tensor):
            return result
        if result.shape != self.shape:
            raise InvalidValueError(f"a result of shape {result.shape} does not fit in place into {self.shape}")
        if result._kind != self._kind:
            raise InvalidTypeError(f"a {result._kind} result does not fit in place into {self._kind}: use astype first")
        self._value, self._serial = result._value, result._serial
        return self

    return method


class Tensor(Array):
    """A secret array, made by `mpc.share`, `mpc.load` or an operation. It takes NumPy's operators and functions.

    Indexing and reshaping give copies, never views: assigning to one leaves the original as it was.
    """

    __slots__ = ("_serial", "_session", "_value")

    def __init__(self, session: Session, value: Replicated | Viewed, spec: Spec, serial: object) -> None:
        self._session, self._value, self._serial = session, value, serial
        self.shape, self._kind = spec

    def reveal(self, to: int | None = None) -> Any:
        """The values as an ndarray: at every party, or at party `to` alone while the others get None."""
        to = None if to is None else check_party(to, "to")
        session, spec = current(), Spec(self.shape, self._kind)
        value = value_of(self, session)
        session.note(f"reveal({label(self)}, to={to})")
        session.confirm()
        if isinstance(value, Viewed):
            session.owe(("reveal", spec, to), lambda party: sharing.reveal(party, spec.zeros(), to))
            values = session.state(Inspector).release(value)
            return values.copy() if to in (None, session.role) or session.network is None else None
        words = session.run(sharing.reveal(session.party, value, to))
        if words is None:
            return None
        return words.astype(bool) if self._kind == "bool" else decode(words, self._kind, session.fraction_bits)

    def __setitem__(self, index: Any, value: Any) -> None:
        if sys.getrefcount(self) <= _UNNAMED_REFERENCES:
            raise InvalidTypeError(
                "indexing a secret gives a copy, so this assignment would be lost: write x[i, j] = value, "
                "not x[i][j] = value, and for a Table t[name] = np.where(mask, value, t[name])"
            )
        result = FUNCTIONS["replace"](self, index, value)
        if not isinstance(result, Tensor):
            raise InvalidTypeError("a Program's variable cannot be stored in a Tensor: use np.where or np.concatenate")
        self._value, self._serial = result._value, result._serial

    __iadd__, __isub__, __imul__, __imatmul__ = map(_in_place, ("add", "subtract", "multiply", "matmul"))
    __itruediv__, __ifloordiv__, __imod__, __ipow__ = map(_in_place, ("divide", "floor_divide", "remainder", "power"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("bitwise_and", "bitwise_or", "bitwise_xor"))


def value_of(x: Array, session: Session) -> Any:
    """A Tensor's share, or its `Viewed` values where the session has them in view."""
    if not isinstance(x, Tensor):
        raise InvalidTypeError(f"expected a Tensor, not {type(x).__name__}: use mpc.share, or fetch it from a Program")
    if x._session is not session:
        raise StateError("this Tensor belongs to another session: carry it over with mpc.save and mpc.load")
    return x._value


def snapshot(x: Tensor) -> Tensor:
    """The Tensor as it is now, whatever is later assigned to it."""
    return Tensor(x._session, x._value, Spec(x.shape, x._kind), x._serial)


def label(x: Tensor) -> str:
    """Which Tensor this is, in words that are the same at every party."""
    return f"{x._kind}{x.shape} #{x._serial}"


def _read_dials(public: dict[str, Any]) -> dict[str, Any]:
    return {name: value.read({}) if isinstance(value, Dial) else value for name, value in public.items()}


def _evaluate_now(operation: Operation, operands: tuple[Tensor, ...], public: dict[str, Any], spec: Spec) -> Tensor:
    session, line, public = current(), user_line(), _read_dials(public)
    values, bits, arguments = [value_of(x, session) for x in operands], session.fraction_bits, describe(public)
    serial = session.note(f"{operation.name}({', '.join(filter(None, [*map(label, operands), arguments]))})", line)
    if not session.in_view:
        step = operation.secure(session.party, *values, fraction_bits=bits, **public)
        return Tensor(session, step if isinstance(step, Replicated) else session.run(step), spec, serial)
    if not operation.local:
        specs = tuple(Spec(x.shape, x._kind) for x in operands)
        session.owe(
            (operation, specs, arguments),
            lambda party: as_protocol(
                operation.secure(party, *[s.zeros() for s in specs], fraction_bits=bits, **public)
            ),
        )
    return Tensor(session, session.state(Inspector).evaluate(operation, values, public, spec, line), spec, serial)


class _Known(Array):
    """A plain array on its way through a function that was called without any secret."""

    __slots__ = ("values",)

    def __init__(
        self, operation: Operation, operands: tuple["_Known", ...], public: dict[str, Any], spec: Spec
    ) -> None:
        self.shape, self._kind = spec
        result = operation.plain(*[x.values for x in operands], **_read_dials(public))
        self.values: Plain = np.asarray(result).astype(spec.kind, copy=False)


def _call_on_plain(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def unwrap(result: Any) -> Any:
        if isinstance(result, tuple | list):
            return type(result)(map(unwrap, result))
        return result.values if isinstance(result, _Known) else result

    with evaluating_with(_Known):
        return unwrap(function(*args, **kwargs))


DEFAULTS.update(eager=_evaluate_now, plain=_call_on_plain)
