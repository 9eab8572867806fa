"""How a layer names and makes its parameters."""

import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from mpc.encoding import Shape
from mpc.errors import InvalidTypeError, InvalidValueError
from mpc.graph.program import Initializer, create_parameter, default_main_program, default_startup_program
from mpc.graph.variable import Parameter
from mpc.initializer import Constant
from mpc.tensor.array import Array

Attribute: TypeAlias = "ParamAttr | str | Initializer | bool | None"


@dataclass(frozen=True)
class ParamAttr:
    """A parameter's name and first value. Layers that give the same name share the parameter."""

    name: str | None = None
    _: KW_ONLY
    initializer: Initializer | None = None

    def __post_init__(self) -> None:
        usable = self.initializer is None or (callable(self.initializer) and not isinstance(self.initializer, type))
        if not (usable and isinstance(self.name, str | None)):
            raise InvalidTypeError(
                "ParamAttr takes a string as name and an initializer such as mpc.initializer.Xavier(): "
                "for an array, use mpc.initializer.NumpyArrayInitializer(array)"
            )


def _free_stem(layer: str) -> str:
    """A loaded model brings parameters that the startup Program has not counted."""
    taken = {x.name.partition(".")[0] for x in default_main_program().stored()}
    while (stem := default_startup_program().new_name(layer)) in taken:
        pass
    return stem


class Parameters:
    """Those of one layer, named as PaddlePaddle names them: fc_0.w_0, fc_0.b_0."""

    def __init__(self, layer: str, name: str | None) -> None:
        self._stem, self._named = name or _free_stem(layer), name is not None

    def create(
        self, suffix: str, shape: Shape, given: Attribute, default: Initializer, use: str = "weight"
    ) -> Parameter:
        if given is None or given is True:
            given = ParamAttr()
        elif not isinstance(given, ParamAttr):
            given = ParamAttr(given) if isinstance(given, str) else ParamAttr(initializer=given)  # type: ignore[arg-type]
        name = given.name or f"{self._stem}.{suffix}"
        if given.name is None and self._named and name in default_startup_program().variables:
            raise InvalidValueError(
                f"there is a layer named {self._stem!r} already: choose another name or, to share weights, "
                "give both layers one ParamAttr(name=...)"
            )
        return create_parameter(name, shape, given.initializer or default, use=use, shared=given.name is not None)

    def bias(self, shape: Shape, given: Attribute) -> Parameter | None:
        return None if given is False else self.create("b_0", shape, given, Constant())


def positive(value: Any, what: str) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise InvalidValueError(f"{what} must be a whole number from 1 up, not {value!r}")
    return int(value)


def fixed_lengths(x: Array, axes: slice, layer: str) -> Shape:
    """The lengths that the shape of a layer's parameters follows from."""
    if not isinstance(x, Array):
        raise InvalidTypeError(f"{layer} takes a variable, from mpc.data or another layer, not {type(x).__name__}")
    if -1 in x.shape[axes] or 0 in x.shape[axes]:
        raise InvalidValueError(
            f"{layer} cannot size its parameters for shape {x.shape}: leave only the batch size open"
        )
    return x.shape[axes]
