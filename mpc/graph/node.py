"""Operations on arrays of known shapes, traced instead of run."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from mpc.tensor.array import Array
from mpc.tensor.dispatch import evaluating_with
from mpc.tensor.operation import Operation, Spec

Item = TypeVar("Item")


class Node(Array):
    """The result of an operation or, without one, an input."""

    __slots__ = ("line", "operands", "operation", "public")

    def __init__(
        self,
        operation: Operation | None,
        operands: tuple["Node", ...],
        public: dict[str, Any],
        spec: Spec,
        line: str = "",
    ) -> None:
        self.operation, self.operands, self.public, self.line = operation, operands, public, line
        self.shape, self._kind = spec

    @classmethod
    def input(cls, spec: Spec) -> "Node":
        return cls(None, (), {}, spec)


def tracing(line: str) -> contextlib.AbstractContextManager[None]:
    """Within this, operations make nodes, which remember this line of the user's."""
    return evaluating_with(lambda operation, operands, public, spec: Node(operation, operands, public, spec, line))


def in_order(roots: Iterable[Item], inputs: Callable[[Item], Iterable[Item]]) -> list[Item]:
    """The roots and all that they depend on, each after its inputs. Graphs can be deeper than Python's stack."""
    ordered: list[Item] = []
    seen: set[Item] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        item, expanded = stack.pop()
        if expanded:
            ordered.append(item)
        elif item not in seen:
            seen.add(item)
            stack += [(item, True), *[(each, False) for each in reversed(list(inputs(item)))]]
    return ordered


def nodes_in_order(roots: Iterable[Node]) -> list[Node]:
    return in_order(roots, lambda node: node.operands)
