"""Shuffling, filtering and joining the rows of several Tensors alike. The number of rows that remain is public."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mpc.encoding import Plain
from mpc.errors import InvalidValueError
from mpc.protocols import matching
from mpc.protocols.rounds import Protocol
from mpc.protocols.shuffle import shuffle
from mpc.session.session import current
from mpc.tensor.dispatch import apply
from mpc.tensor.operation import Operation, Spec, exact
from mpc.tensor.tensor import Tensor, label, value_of
from mpc.tensor.view import Inspector, Viewed


def _plain_match(left: Plain, right: Plain) -> Plain:
    distinct, keys = np.unique(np.concatenate([left, right]), axis=0, return_inverse=True)
    counts = np.stack([np.bincount(side, minlength=len(distinct)) for side in np.split(keys.ravel(), [len(left)])])
    common, numbers = counts.all(axis=0), np.zeros(len(distinct), np.int64)
    numbers[common] = 1 + current().common_generator().permutation(np.count_nonzero(common))
    return np.append(numbers[keys], (counts > 1).any())


NUMBER = Operation("number_rows", lambda chosen: np.cumsum(chosen) * chosen, exact(matching.number))
MATCH = Operation("match", _plain_match, exact(matching.match), random=True)


def shuffled(columns: Sequence[Tensor]) -> list[Tensor]:
    def places(first: Viewed, *_: Viewed) -> Plain:
        return current().common_generator().permutation(len(first.values))

    return _rearranged("shuffle", columns, shuffle, places)


def filtered(columns: Sequence[Tensor], chosen: Tensor) -> list[Tensor]:
    """The chosen rows, in their order."""
    return _compacted(columns, apply(NUMBER, (chosen,), chosen.shape, "int64"))


def joined(
    left: Sequence[Tensor], left_keys: Any, right: Sequence[Tensor], right_keys: Any
) -> tuple[list[Tensor], list[Tensor]]:
    """The rows of each side whose keys, of shape (rows, words), occur on the other, in the same unknown order."""
    numbers: Any = apply(MATCH, (left_keys, right_keys), (len(left_keys) + len(right_keys) + 1,), "int64")
    if numbers[-1].reveal():
        raise InvalidValueError(
            "an id occurs more than once in one of the two tables, so its match would be ambiguous: "
            "if that table was stacked from several, their owners must remove the ids that they have in common"
        )
    return _compacted(left, numbers[: len(left_keys)]), _compacted(right, numbers[len(left_keys) : -1])


def _compacted(columns: Sequence[Tensor], numbers: Any) -> list[Tensor]:
    def places(numbers: Viewed, *_: Viewed) -> Plain:
        values = current().state(Inspector).release(numbers)
        return np.argsort(values)[np.count_nonzero(values == 0) :]

    return _rearranged("compact", [numbers, *columns], lambda party, x: matching.compact(party, x[0], x[1:]), places, 1)


def _rearranged(
    name: str,
    operands: Sequence[Tensor],
    protocol: Callable[..., Protocol[list[Any]]],
    places: Callable[..., Plain],
    opened: int = 0,
) -> list[Tensor]:
    """Like an operation with a result for each operand but the first `opened`, and a length known only afterwards.

    `places` says which rows the results have, where values are in view.
    """
    session = current()
    values, specs = [value_of(x, session) for x in operands], tuple(Spec(x.shape, x._kind) for x in operands)
    serial = session.note(f"{name}({', '.join(map(label, operands))})")
    if opened:
        session.confirm()
    if session.in_view:
        session.owe((name, specs), lambda party: protocol(party, [spec.zeros() for spec in specs]))
        rows = places(*values)
        results: list[Any] = [
            Viewed(x.values[rows], None if x.marks is None else x.marks[rows]) for x in values[opened:]
        ]
        count = len(rows)
    else:
        results = session.run(protocol(session.party, values))
        count = len(results[0])
    return [
        Tensor(session, value, Spec((count, *spec.shape[1:]), spec.kind), f"{serial}.{place}")
        for place, (value, spec) in enumerate(zip(results, specs[opened:], strict=True))
    ]
