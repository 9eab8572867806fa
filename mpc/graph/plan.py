"""A traced computation made ready to run many times: on shares, with the values in view, or in floating point."""

from __future__ import annotations  # or inner functions evaluate theirs at every call

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mpc.encoding import Plain
from mpc.graph.node import Node, nodes_in_order
from mpc.graph.simplify import dials_of, simplify
from mpc.protocols.party import Party
from mpc.protocols.rounds import Fork, Protocol, Started
from mpc.protocols.shares import Replicated
from mpc.session.agreement import describe
from mpc.tensor.operation import Dial, Operation, Spec

Readings: TypeAlias = dict[Any, float | Plain]


@dataclass(frozen=True, slots=True)
class Step:
    operation: Operation
    operands: tuple[int, ...]
    """Slots. The inputs come first, and then one for each step."""
    public: dict[str, Any]
    dials: dict[str, Dial]
    spec: Spec
    line: str

    def arguments(self, readings: Readings) -> dict[str, Any]:
        if not self.dials:
            return self.public
        return self.public | {name: dial.read(readings) for name, dial in self.dials.items()}

    def __str__(self) -> str:
        return (
            f"{self.operation.name}({describe(self.public)}) of {self.operands} into {self.spec.kind}{self.spec.shape}"
        )


class Plan:
    """Only what the outputs need is kept, and a value is freed after its last use."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        outputs = simplify(outputs)
        nodes = [node for node in nodes_in_order(outputs) if node.operation]
        slots = {node: slot for slot, node in enumerate([*inputs, *nodes])}
        self.inputs = [Spec(x.shape, x._kind) for x in inputs]
        self.outputs = [slots[node] for node in outputs]
        self.specs = [Spec(node.shape, node._kind) for node in slots]
        self.steps = {
            slots[node]: Step(
                node.operation,
                tuple(slots[x] for x in node.operands),
                node.public,
                dials_of(node),
                self.specs[slots[node]],
                node.line,
            )
            for node in nodes
            if node.operation
        }
        self._dials = [dial for step in self.steps.values() for dial in step.dials.values()]
        self._consumers: list[list[int]] = [[] for _ in slots]
        for slot, step in self.steps.items():
            for operand in step.operands:
                self._consumers[operand].append(slot)
        self._uses = [len(consumers) + (slot in self.outputs) for slot, consumers in enumerate(self._consumers)]
        self._missing = [0] * len(inputs) + [sum(x >= len(inputs) for x in s.operands) for s in self.steps.values()]
        self._first = [slot for slot in reversed(self.steps) if not self._missing[slot]]

    def read_dials(self) -> Readings:
        readings: Readings = {}
        for dial in self._dials:
            dial.read(readings)
        return readings

    def protocol(
        self, party: Party, fraction_bits: int, inputs: Sequence[Replicated], readings: Readings
    ) -> Protocol[list[Any]]:
        """Each step starts as soon as its operands exist, so independent ones share their rounds."""
        values: list[Any] = [*inputs, *[None] * len(self.steps)]
        uses, missing, steps, consumers = self._uses.copy(), self._missing.copy(), self.steps, self._consumers
        ready = self._first.copy()

        def store(slot: int, result: Replicated) -> None:
            values[slot] = result
            for consumer in consumers[slot]:
                missing[consumer] -= 1
                if not missing[consumer]:
                    ready.append(consumer)

        def start_ready() -> Started:
            started = []
            while ready:
                step = steps[slot := ready.pop()]
                operands = _take(values, uses, step.operands)
                result = step.operation.secure(
                    party, *operands, fraction_bits=fraction_bits, **step.arguments(readings)
                )
                if isinstance(result, Replicated):
                    store(slot, result)
                else:
                    started.append((slot, result))
            return started

        def finished(slot: int, result: Replicated) -> Started:
            store(slot, result)
            return start_ready()

        yield Fork(start_ready(), finished)
        return [values[slot] for slot in self.outputs]

    def run_in_order(self, inputs: Sequence[Any], evaluate: Callable[[Step, list[Any]], Any]) -> list[Any]:
        values, uses = [*inputs, *[None] * len(self.steps)], self._uses.copy()
        for slot, step in self.steps.items():
            values[slot] = evaluate(step, _take(values, uses, step.operands))
        return [values[slot] for slot in self.outputs]

    def run_plain(self, inputs: Sequence[Plain]) -> list[Plain]:
        """In floating point, with no session, rounding or range."""
        return self.run_in_order(inputs, functools.partial(_in_floating_point, self.read_dials()))


def _take(values: list[Any], uses: list[int], slots: tuple[int, ...]) -> list[Any]:
    taken = [values[slot] for slot in slots]
    for slot in slots:
        uses[slot] -= 1
        if not uses[slot]:
            values[slot] = None
    return taken


def _in_floating_point(readings: Readings, step: Step, operands: list[Plain]) -> Plain:
    return np.asarray(step.operation.plain(*operands, **step.arguments(readings))).astype(step.spec.kind, copy=False)
