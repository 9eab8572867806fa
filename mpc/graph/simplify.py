"""What a plan saves before it runs: repeated operations, copies, and rescales by factors that follow a product."""

from collections import Counter
from collections.abc import Hashable, Sequence

from mpc.graph.node import Node, nodes_in_order
from mpc.session.agreement import describe
from mpc.tensor.arithmetic import SCALE, TAKE_FACTORS
from mpc.tensor.operation import Dial
from mpc.tensor.shapes import BROADCAST, RESHAPE


def simplify(outputs: Sequence[Node]) -> list[Node]:
    """The same outputs, for less. Changes the nodes in place."""
    outputs = _without_repeats(outputs)
    _merge_factors(outputs)
    return outputs


def _without_repeats(outputs: Sequence[Node]) -> list[Node]:
    stands_for: dict[Node, Node] = {}
    known: dict[Hashable, Node] = {}
    for node in nodes_in_order(outputs):
        node.operands = tuple(stands_for[x] for x in node.operands)
        if _changes_nothing(node):
            stands_for[node] = node.operands[0]
        elif node.operation is None or node.operation.random or dials_of(node):
            stands_for[node] = node
        else:
            key = node.operation, tuple(map(id, node.operands)), describe(node.public), node.shape, node._kind
            stands_for[node] = known.setdefault(key, node)
    return [stands_for[node] for node in outputs]


def _changes_nothing(node: Node) -> bool:
    if node.operation is SCALE:
        factor = node.public["factor"]
        return isinstance(factor, int | float) and factor == 1 and not node.public["excess"]
    return node.operation in (RESHAPE, BROADCAST) and node.shape == node.operands[0].shape


def _merge_factors(outputs: Sequence[Node]) -> None:
    """A factor never moves past a sum, so no range narrows."""
    order = nodes_in_order(outputs)
    uses = Counter([*outputs, *(x for node in order for x in node.operands)])
    for node in order:
        inner = node.operands[0] if node.operation is SCALE else None
        if inner is not None and inner.operation in TAKE_FACTORS and inner._kind == "float64" and uses[inner] == 1:
            factor = inner.public["factor"] * (node.public["factor"] * 1.0)
            node.operation, node.operands, node.line = inner.operation, inner.operands, inner.line
            node.public = inner.public | {"factor": factor}


def dials_of(node: Node) -> dict[str, Dial]:
    return {name: value for name, value in node.public.items() if isinstance(value, Dial)}
