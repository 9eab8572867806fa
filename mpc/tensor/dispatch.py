"""The table of array functions, and how a call reaches the operations beneath it.

A function is array code that ends in `apply`. Called on a Program's variables it is not run but recorded by name.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from mpc.encoding import Kind, Shape
from mpc.errors import Error, InvalidIndexError, InvalidTypeError, InvalidValueError
from mpc.tensor.operation import Operation, Spec

if TYPE_CHECKING:
    from mpc.tensor.array import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Evaluator: TypeAlias = "Callable[[Operation, tuple[Any, ...], dict[str, Any], Spec], Array]"

FUNCTIONS: dict[str, Callable[..., Any]] = {}
NUMPY_FUNCTIONS: dict[object, Callable[..., Any]] = {}
_EVALUATOR: contextvars.ContextVar[Evaluator] = contextvars.ContextVar("evaluator")


class Operand:
    """What functions dispatch on. The operand of the highest `_rank` may take a call over."""

    __slots__ = ()
    _rank = 0

    def _intercept(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError


def operands_in(value: object) -> Iterator[Operand]:
    if isinstance(value, Operand):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from operands_in(item)


def array_function(name: str, *numpy_functions: object) -> Callable[[Function], Function]:
    """Register a function under a name, which stored programs hold, and as the meaning of these NumPy functions."""

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def dispatch(*args: Any, **kwargs: Any) -> Any:
            leader = max(operands_in((args, tuple(kwargs.values()))), key=lambda x: x._rank, default=None)
            try:
                if leader is None:
                    return DEFAULTS["plain"](function, args, kwargs)
                return leader._intercept(name, args, kwargs) if leader._rank else function(*args, **kwargs)
            except Error:
                raise
            except ValueError as error:  # NumPy's own checks of shapes, axes and arguments
                raise InvalidValueError(f"{name}: {error}") from error
            except IndexError as error:
                raise InvalidIndexError(f"{name}: {error}") from error
            except TypeError as error:
                raise InvalidTypeError(f"{name} does not take these arguments on secrets: {error}") from error

        assert name not in FUNCTIONS, name
        FUNCTIONS[name] = dispatch
        NUMPY_FUNCTIONS.update(dict.fromkeys(numpy_functions, dispatch))
        return cast(Function, dispatch)

    return register


def implements(*numpy_functions: Any) -> Callable[[Function], Function]:
    """`array_function`, under the name of the first NumPy function."""
    first = numpy_functions[0]
    prefix = "linalg." if getattr(first, "__module__", "") == "numpy.linalg" else ""
    return array_function(prefix + first.__name__, *numpy_functions)


DEFAULTS: dict[str, Callable[..., Any]] = {}
"""Filled by `mpc.tensor.tensor`: "eager" evaluates an operation now, and "plain" calls a function on plain arrays."""


def apply(operation: Operation, operands: "tuple[Array, ...]", shape: Shape, kind: Kind, /, **public: Any) -> "Array":
    """The result of an operation, whose shape and dtype the caller has worked out."""
    return _EVALUATOR.get(DEFAULTS["eager"])(operation, operands, public, Spec(tuple(shape), kind))


@contextlib.contextmanager
def evaluating_with(evaluator: Evaluator) -> Iterator[None]:
    token = _EVALUATOR.set(evaluator)
    try:
        yield
    finally:
        _EVALUATOR.reset(token)
