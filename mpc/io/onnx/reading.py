"""Reads an ONNX file into a graph of steps, and lists all that is unsupported. Only the owner imports this."""

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from mpc.encoding import as_plain
from mpc.errors import InvalidValueError
from mpc.io.onnx.architecture import Input
from mpc.io.onnx.lowering import FORMER_ATTRIBUTES, RULES, TYPES, Site
from mpc.io.onnx.operators import AS_IN_ONNX
from mpc.io.onnx.separation import secret_shapes
from mpc.io.onnx.values import Fed, Known, Unavailable, UnsupportedError, Value, step
from mpc.store.atomic import PathName, file_errors


class Reading:
    """A file's `inputs` and `outputs`, which are of use only if there are no `problems`."""

    def __init__(self, path: PathName, fraction_bits: int) -> None:
        self.problems: list[str] = []
        self.custom_names: set[str] = set()
        """Of operators and attributes outside the standard. They are text from the file, for the owner alone."""
        self._path, self._bits, model = path, fraction_bits, _load(path)
        self._opset = max((x.version for x in model.opset_import if x.domain in ("", "ai.onnx")), default=1)
        self._values: dict[str, Value] = {}
        with self._damage("a weight"):
            self._values |= {tensor.name: _known(tensor) for tensor in model.graph.initializer}
            self._values |= {x.values.name: Unavailable("sparse weights") for x in model.graph.sparse_initializer}
        with self._damage("an input"):
            fed = {x.name: _fed(x) for x in model.graph.input if x.name not in self._values}
        self._values |= fed
        self.inputs = [self._take(name) for name in fed]
        for number, node in enumerate(model.graph.node):
            with self._damage(f"node {number} ({node.op_type!r})"), np.errstate(all="ignore"):
                self._add(node)
        with self._damage("an output"):
            self.outputs = [self._take(x.name) for x in model.graph.output]
        self.problems = list(dict.fromkeys([*self.problems, *secret_shapes([*self._values.values()])]))

    @contextlib.contextmanager
    def _damage(self, place: str) -> Iterator[None]:
        try:
            yield
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, MemoryError) as error:
            raise InvalidValueError(f"{self._path}: {place} is not valid ({error}): export the model again") from error

    def _take(self, name: str) -> Any:
        if name not in self._values:
            raise ValueError(f"nothing before it defines {name!r}")
        value = self._values[name]
        if isinstance(value, Unavailable) and value.problem:
            self.problems.append(value.problem)
        return value

    def _add(self, node: onnx.NodeProto) -> None:
        inputs = [self._take(name) if name else None for name in node.input]
        results: list[Value] = [Unavailable()] * len(node.output)
        if (schema := _schema(node)) is None:
            self.problems.append("operators outside the ONNX standard")
            self.custom_names.add(node.op_type)
        else:
            try:
                results = self._lowered(node, schema, inputs)
            except UnsupportedError as error:
                self.problems += [f"{schema.name} {problem}".strip() for problem in error.args]
        for place, name in enumerate(node.output):
            further = Unavailable(f"{node.op_type} with more than its first output")
            self._values[name] = results[place] if place < len(results) else further

    def _lowered(self, node: onnx.NodeProto, schema: Any, inputs: list[Any]) -> list[Value]:
        name, site = schema.name, Site(self._opset, self._bits, len([name for name in node.output if name]))
        if name not in RULES and name not in AS_IN_ONNX:
            raise UnsupportedError("")
        former = FORMER_ATTRIBUTES.get(name, ())
        self._check_attributes(node, schema, {*former, *_keywords(RULES.get(name) or AS_IN_ONNX[name])})
        attributes = {each.name: _attribute(each) for each in node.attribute}
        if attributes.keys() & former:
            inputs += [
                Known(np.array(attributes.pop(each), np.int64)) if each in attributes else None for each in former
            ]
        if any(isinstance(x, Known) and x.texts for x in inputs) and name not in ("ArrayFeatureExtractor", "Identity"):
            raise UnsupportedError("on text")
        self.problems += [x.problem for x in attributes.values() if isinstance(x, Unavailable) and x.problem]
        if name == "Split":
            site = site._replace(outputs=len(node.output))
        result = RULES[name](site, *inputs, **attributes) if name in RULES else step(name, *inputs, **attributes)
        return result if isinstance(result, list) else [result]

    def _check_attributes(self, node: onnx.NodeProto, schema: Any, allowed: set[str]) -> None:
        if others := {each.name for each in node.attribute} - allowed:
            self.custom_names |= (custom := others - schema.attributes.keys())
            standard = [f"with the attribute {name}" for name in sorted(others - custom)]
            raise UnsupportedError(*standard, *["with an attribute outside the current standard"] * bool(custom))


def _load(path: PathName) -> onnx.ModelProto:
    try:
        with file_errors("read", path):
            model = onnx.load(os.fspath(path), "protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.output and model.opset_import):
        raise InvalidValueError(f"{path} is not an ONNX model, or is cut short: export it, or copy it again")
    try:
        onnx.load_external_data_for_model(model, os.path.dirname(os.path.abspath(path)))
    except (OSError, TypeError, ValueError, onnx.checker.ValidationError) as error:
        raise InvalidValueError(
            f"{path} keeps weights in another file, which cannot be read ({error}): put a whole copy beside it"
        ) from error
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def _schema(node: onnx.NodeProto) -> Any:
    """The standard's entry for the node's operator, if it has one."""
    domain = "" if node.domain == "ai.onnx" else node.domain
    return onnx.defs.get_schema(node.op_type, domain=domain) if onnx.defs.has(node.op_type, domain) else None


@functools.cache
def _keywords(function: Callable[..., Any]) -> list[str]:
    return inspect.getfullargspec(function).kwonlyargs


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _known(value)
    return value.decode() if isinstance(value, bytes) else tuple(value) if isinstance(value, list) else value


def _known(tensor: onnx.TensorProto) -> Value:
    if tensor.data_type == onnx.TensorProto.STRING:
        return Known(np.arange(len(tensor.string_data)).reshape(tuple(tensor.dims)), texts=True)
    array = onnx.numpy_helper.to_array(tensor)
    if tensor.data_type in TYPES:
        with np.errstate(invalid="ignore"):
            return Known(array.astype(TYPES[tensor.data_type]))
    return (
        Known(as_plain(array)) if array.dtype.kind in "iu" else Unavailable("weights of fewer than 16 bits or complex")
    )


def _fed(declaration: onnx.ValueInfoProto) -> Value:
    tensor = declaration.type.tensor_type
    kind: Any = "int64" if tensor.elem_type in (2, 3, 4, 5, 12, 13) else TYPES.get(tensor.elem_type)
    if kind is None:
        return Unavailable("inputs that are not arrays of numbers")
    shape = tuple(length.dim_value if length.dim_value > 0 else None for length in tensor.shape.dim)
    return Fed(Input(kind=kind, shape=shape if tensor.HasField("shape") else None))
