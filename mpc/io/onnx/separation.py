"""Splits a model's graph into its public architecture and its weights.

An array is public only if it holds integers from which a shape follows. Class labels, chosen columns and quantised
weights are integers too, but no shape follows from them. Exporters store equal arrays once, so each use of an array
gets a number of its own: otherwise the numbering would tell which weights are equal.
"""

import json
from collections.abc import Sequence
from typing import Any

from mpc.encoding import Plain, kind_of
from mpc.graph.node import in_order
from mpc.io.onnx.architecture import VERSION
from mpc.io.onnx.operators import STRUCTURAL
from mpc.io.onnx.values import Computed, Fed, Known, Value, inputs_of


def _steps(outputs: Sequence[Value]) -> list[Computed]:
    return [value for value in in_order(outputs, inputs_of) if isinstance(value, Computed)]


def _structural_inputs(step: Computed) -> list[Value]:
    return [x for place, x in enumerate(step.inputs) if x and place in STRUCTURAL.get(step.operator, ())]


def _sources(shapes: Sequence[Value]) -> list[Value]:
    """All whose elements go into these values."""
    return in_order(shapes, lambda x: [] if isinstance(x, Computed) and x.operator == "Shape" else inputs_of(x))


def secret_shapes(outputs: Sequence[Value]) -> list[str]:
    """The steps whose shape would tell something of an input or of a float."""
    return [
        f"{step.operator} with a shape that depends on an input's values or on a float"
        for step in _steps(outputs)
        for source in _sources(_structural_inputs(step))
        if isinstance(source, Fed) or (isinstance(source, Known) and source.array.dtype.kind == "f")
    ]


def separate(inputs: Sequence[Fed], outputs: Sequence[Value]) -> tuple[str, list[Plain]]:
    """The architecture as JSON, and the weights in its order. There must be no `secret_shapes`."""
    steps = _steps(outputs)
    public = set(_sources([x for step in steps for x in _structural_inputs(step)]))
    weights: list[Known] = []
    constants: list[Known] = []

    def use(x: Value | None, *, is_public: bool) -> Value | None:
        if isinstance(x, Known):
            x = Known(x.array)
            (constants if is_public else weights).append(x)
        return x

    def uses(step: Computed) -> list[Value | None]:
        places = STRUCTURAL.get(step.operator, ())
        return [use(x, is_public=step in public or place in places) for place, x in enumerate(step.inputs)]

    operands, results = [uses(step) for step in steps], [use(x, is_public=False) for x in outputs]
    ordered: list[Value | None] = [*inputs, *weights, *constants, *steps]
    numbers = {x: number for number, x in enumerate(ordered)}
    architecture = {
        "version": VERSION,
        "inputs": [x.declared.model_dump() for x in inputs],
        "weights": [_outline(x.array) for x in weights],
        "constants": [_outline(x.array) | {"values": x.array.astype("int64").ravel().tolist()} for x in constants],
        "steps": [
            {"operator": step.operator, "inputs": [x and numbers[x] for x in used], "attributes": step.attributes}
            for step, used in zip(steps, operands, strict=True)
        ],
        "outputs": [numbers[x] for x in results],
    }
    return json.dumps(architecture, separators=(",", ":"), sort_keys=True), [x.array for x in weights]


def _outline(array: Plain) -> dict[str, Any]:
    return {"shape": array.shape, "kind": kind_of(array)}
