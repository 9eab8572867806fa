"""Checkpoints: what a Program needs to go on training where it stopped."""

import json
from typing import Any

from mpc.errors import InvalidTypeError, InvalidValueError
from mpc.graph.program import Program, value_now
from mpc.graph.variable import Parameter
from mpc.io.archive import Archive, Generation, damaged
from mpc.store.atomic import PathName


def save(program: Program, path: PathName, *, metadata: Any = None) -> None:
    """Make the parameters, the optimiser's state and the number of steps the checkpoint in the folder `path`.

    `metadata` is any JSON value, such as {"epoch": 3}. It is public, and must be the same at all parties.
    """
    parameters = _kept(program)
    try:
        json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidValueError(f"metadata must be JSON ({error}): use dicts, lists, text and finite numbers") from None
    tensors = {parameter.name: value_now(parameter) for parameter in parameters}
    Archive(path, "checkpoint").save(tensors, {"steps": program.clock.steps, "metadata": metadata})


def load(program: Program, path: PathName) -> int:
    """Restore the newest checkpoint that all three parties have, and return how many steps it had taken.

    A Program with an optimiser must match it exactly. One without takes just its own parameters.
    Raises a FileNotFoundError if no checkpoint was ever completed there.
    """
    parameters, checkpoint = _kept(program), _newest(path)
    for parameter in parameters:
        found = checkpoint.specs.get(parameter.name)
        if found != (parameter.shape, parameter._kind):
            raise _mismatch(path, f"{parameter.name!r} of shape {parameter.shape}", found and f"shape {found.shape}")
    if program.minimized and (surplus := checkpoint.specs.keys() - {parameter.name for parameter in parameters}):
        raise _mismatch(path, f"no {min(surplus)!r}", "one")
    tensors = checkpoint.tensors()
    for parameter in parameters:
        parameter.value = tensors[parameter.name]
    steps: int = checkpoint.fields["steps"]
    if program.minimized:
        program.clock.steps = steps
    return steps


def load_metadata(path: PathName) -> Any:
    """The `metadata` of the checkpoint that `load` would restore."""
    return _newest(path).fields["metadata"]


def _kept(program: Program) -> list[Parameter]:
    if not isinstance(program, Program):
        raise InvalidTypeError(
            f"expected a Program and then a path, not {type(program).__name__}: mpc.save is for Tensors"
        )
    kept = [x for x in program.stored() if x.use in ("weight", "statistic") or x in program.updates]
    if not kept:
        raise InvalidValueError("this Program has no parameters: pass the one that the layers were recorded into")
    return kept


def _newest(path: PathName) -> Generation:
    checkpoint = Archive(path, "checkpoint").newest()
    steps = checkpoint.fields.get("steps")
    if checkpoint.fields.keys() != {"steps", "metadata"} or type(steps) is not int or not 0 <= steps < 2**53:
        raise damaged(checkpoint.index_path, "it does not have the fields of a checkpoint")
    return checkpoint


def _mismatch(path: PathName, wanted: str, found: str | None) -> InvalidValueError:
    return InvalidValueError(
        f"this Program has {wanted}, but the checkpoint in {path} has {found or 'none'}: build the same layers and "
        "optimiser in the same order or, for the weights alone, load into program.clone(for_test=True)"
    )
