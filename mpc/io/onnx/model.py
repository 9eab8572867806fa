"""An imported model at all three parties: how it gets there, and how it runs."""

import functools
import importlib.util
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from mpc.encoding import Plain, Shape, check_range
from mpc.errors import DisagreementError, InvalidTypeError, InvalidValueError, MissingExtraError, RangeError
from mpc.graph.executor import Executor
from mpc.graph.program import Program, data, program_guard
from mpc.graph.variable import Variable
from mpc.io.onnx.architecture import Architecture, parse
from mpc.io.onnx.operators import OPERATORS
from mpc.io.onnx.separation import separate
from mpc.session.session import check_party, current
from mpc.store.atomic import PathName
from mpc.tensor.array import Array
from mpc.tensor.conversion import lift
from mpc.tensor.dispatch import array_function
from mpc.tensor.tensor import Tensor
from mpc.tensor.transfer import share

_KEPT_PROGRAMS = 8


@array_function("onnx_model")
def run_model(architecture: str, inputs: Sequence[Array], weights: Sequence[Array]) -> list[Array]:
    """The outputs. It is only ever traced, so a mistake shows before any work, and the plan frees what is used up."""
    model = parse(architecture)
    values: list[Any] = [*_checked(model, inputs), *weights]
    values += [np.array(each.values, each.kind).reshape(each.shape) for each in model.constants]
    for step in model.steps:
        operands = [None if number is None else values[number] for number in step.inputs]
        try:
            with np.errstate(all="raise"):
                result = OPERATORS[step.operator](*operands, **step.attributes)
        except (ArithmeticError, LookupError, MemoryError, TypeError, ValueError) as error:
            shapes = ", ".join(str(x.shape) for x in operands if x is not None)
            raise InvalidValueError(
                f"the model's {step.operator} cannot take arrays of shapes {shapes} ({error}): check the input's shape"
            ) from error
        values.append(result if isinstance(result, Array) else np.asarray(result))
    return [lift(values[number]) for number in model.outputs]


def _checked(model: Architecture, inputs: Sequence[Array]) -> list[Array]:
    if len(inputs) != len(model.inputs):
        raise InvalidTypeError(f"the model takes {len(model.inputs)} input(s), in its file's order, not {len(inputs)}")
    for x, declared in zip(inputs, model.inputs, strict=True):
        wanted = x.shape if declared.shape is None else tuple(-1 if n is None else n for n in declared.shape)
        if len(wanted) != x.ndim or any(n not in (-1, given) for n, given in zip(wanted, x.shape, strict=True)):
            raise InvalidValueError(
                f"the model takes an input of shape {wanted}, not {x.shape}: reshape it or, "
                "for batches of any size, export the model with that length left open"
            )
    return [x.astype(declared.kind) for x, declared in zip(inputs, model.inputs, strict=True)]


class Model:
    """A function of Tensors or of a Program's variables. With several outputs, it returns a tuple."""

    def __init__(self, architecture: str, weights: Sequence[Tensor]) -> None:
        self._architecture, self._weights = architecture, weights
        self._program = functools.lru_cache(_KEPT_PROGRAMS)(self._record)

    def __call__(self, *inputs: Array) -> Any:
        if not inputs or not all(isinstance(x, Tensor | Variable) for x in inputs):
            raise InvalidTypeError(
                "a model takes a Tensor for each of its inputs: make plain ones secret with mpc.share"
            )
        if any(isinstance(x, Variable) for x in inputs):
            outputs = run_model(self._architecture, inputs, self._weights)
        else:
            program, fetches = self._program(tuple(x.shape for x in inputs))
            feed = {f"input_{number}": x for number, x in enumerate(inputs)}
            outputs = Executor().run(program, feed, fetches, return_numpy=False)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _record(self, shapes: tuple[Shape, ...]) -> tuple[Program, list[Any]]:
        with program_guard(program := Program(), Program()):
            inputs = [data(f"input_{number}", shape) for number, shape in enumerate(shapes)]
            return program, run_model(self._architecture, inputs, self._weights)


def import_onnx(path: PathName | None, owner: int = 0) -> Model:
    """The model in the owner's ONNX file, as a function from Tensors to Tensors. The others' `path` is ignored.

    They learn its operators and shapes, and no weight.
    """
    session, owner = current(), check_party(owner, "owner")
    session.note(f"import_onnx(owner={owner})")
    arrays: list[Plain] = []
    custom_names: set[str] = set()
    read = functools.partial(_read, path, session.fraction_bits, arrays, custom_names)
    notice = session.announce(owner, "read its ONNX model", read)
    if isinstance(notice, list):
        listed = "; ".join(map(str, notice)) + (f" (named {sorted(custom_names)})" if custom_names else "")
        raise InvalidValueError(
            f"party {owner}'s model uses what cannot be imported: {listed}. Export it with what docs/onnx.md lists"
        )
    weights = []
    for declared in parse(notice).weights:
        weights.append(share(arrays.pop(0) if arrays else None, owner))
        if (weights[-1].shape, weights[-1]._kind) != (declared.shape, declared.kind):
            raise DisagreementError(f"party {owner}'s weights do not fit its architecture: all need the same release")
    return Model(notice, weights)


def _read(path: PathName | None, bits: int, arrays: list[Plain], custom_names: set[str]) -> str | list[str]:
    """What all may know: the architecture, or else what is unsupported. The last two arguments get the rest."""
    if importlib.util.find_spec("onnx") is None:
        raise MissingExtraError("the owner of a model needs the onnx package: install this one with its `onnx` extra")
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"the owner passes the path of an ONNX file, not {type(path).__name__}: save it first")
    from mpc.io.onnx.reading import Reading

    reading = Reading(path, bits)
    if reading.problems:
        custom_names |= reading.custom_names
        return reading.problems
    architecture, weights = separate(reading.inputs, reading.outputs)
    parse(architecture)  # so that nothing leaves that the types do not allow, such as a float in an attribute
    try:
        for array in weights:
            if array.dtype.kind == "f":
                check_range(array, bits)
    except RangeError as error:
        raise RangeError(f"{path}: in weights of shape {array.shape}, after folding, {error}") from None
    arrays += weights
    return architecture
