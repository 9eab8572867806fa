"""An operation, defined once: its NumPy meaning, its secure form and its domain. Gradients are in `mpc.graph`.

Operands are secret; whatever is public is a keyword parameter. The NumPy-facing function above an operation checks
its arguments, promotes types and works out the result's shape.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from mpc.encoding import Kind, Plain, Shape
from mpc.protocols.party import Party
from mpc.protocols.rounds import Protocol
from mpc.protocols.shares import Bits, Replicated, Share
from mpc.session.agreement import describe


class Spec(NamedTuple):
    shape: Shape
    kind: Kind

    def zeros(self) -> Replicated:
        """A stand-in for a share, for counting costs."""
        kind, dtype = (Bits, np.uint8) if self.kind == "bool" else (Share, np.uint64)
        return kind(np.zeros(self.shape, dtype), np.zeros(self.shape, dtype))


class Rule(NamedTuple):
    """Part of a domain. Where `holds` is false, the error is `problem` with the element of `values` in its `{}`.

    An array of the result's shape spoils just those elements; any other spoils the whole result.
    """

    holds: Plain
    values: Plain
    problem: str


class Bound(NamedTuple):
    """Part of a domain: `values`, which are `what`, stay below `limit` in size. `--check` reports the tightest."""

    values: Plain
    limit: float
    what: str
    terms: int = 1


def _everywhere(*_: Any, **__: Any) -> Iterable[Rule | Bound]:
    return ()


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    plain: Callable[..., Any]
    """(*arrays, **parameters) -> array, in floating point."""
    secure: Callable[..., Replicated | Protocol[Any]]
    """(party, *shares, fraction_bits, **parameters) -> a share, or a protocol that returns one."""
    flow: Literal["elementwise", "moves", "reduces"] | Callable[..., Iterable[Plain | bool]] = "reduces"
    """What becomes of an operand's element that is outside a domain: it spoils its place in the result, moves as
    `plain` moves it, or raises now. A function of the `Viewed` operands gives where each one matters."""
    domain: Callable[..., Iterable[Rule | Bound]] = _everywhere
    """(result, *arrays, fraction_bits, **parameters). That a real result is in range is checked for all."""
    local: bool = False
    """Exact, and without communication."""
    rounded: Callable[..., dict[str, Plain]] | None = None
    """(fraction_bits, **parameters) -> those that the secure form rounds, rounded. `domain` gets them as given."""
    random: bool = False
    """Gives another result each time, so a plan must not merge two."""
    nearest: bool = False
    """A real result is the nearest one that the fraction bits hold, not one of the two around it."""


def linear(name: str, function: Callable[..., Any], flow: Literal["elementwise", "moves", "reduces"]) -> Operation:
    """An operation that means the same on each component as on the value."""

    def secure(party: Party, *shares: Replicated, fraction_bits: int, **parameters: Any) -> Replicated:
        first = function(*[x.first for x in shares], **parameters)
        second = function(*[x.second for x in shares], **parameters)
        return type(shares[0])(np.asarray(first), np.asarray(second))

    return Operation(name, function, secure, flow, local=True)


def passing_on(name: str, **fields: Any) -> Operation:
    """An operation whose result is its first operand. It is there for its domain or its gradient rule."""
    return Operation(name, lambda x, *_, **public: x, lambda party, x, *_, **public: x, local=True, **fields)


def exact(protocol: Callable[..., Replicated | Protocol[Any]]) -> Callable[..., Replicated | Protocol[Any]]:
    """The secure form made of a protocol to which the fraction bits mean nothing."""
    return lambda party, *shares, fraction_bits, **parameters: protocol(party, *shares, **parameters)


def as_protocol(step: Replicated | Protocol[Any]) -> Protocol[Any]:
    return step if isinstance(step, Replicated) else (yield from step)


class Dial:
    """A public factor that is read anew for each run of a plan, such as a learning rate or a dropout mask.

    It multiplies arrays to whose shape it broadcasts. Each source is read once in a run.
    """

    __array_ufunc__ = None

    def __init__(self, *sources: Callable[[], float | Plain], constant: float | Plain = 1.0) -> None:
        self.sources, self.constant = sources, constant

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Dial):
            return Dial(*self.sources, *other.sources, constant=self.constant * other.constant)
        if isinstance(other, int | float | np.ndarray):
            return Dial(*self.sources, constant=self.constant * other)
        return NotImplemented

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"<{describe(self.constant)} times what is read at each run>"

    def read(self, readings: dict[Any, float | Plain]) -> float | Plain:
        for source in self.sources:
            if source not in readings:
                readings[source] = source()
        return math.prod([readings[source] for source in self.sources], start=self.constant)
