"""Runs Programs: feeds in, a cached plan, parameters updated, fetches out."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mpc.errors import DisagreementError, InvalidTypeError, InvalidValueError
from mpc.graph.plan import Plan, Readings
from mpc.graph.program import Program, default_main_program, value_now
from mpc.graph.variable import Parameter, Variable
from mpc.protocols.rounds import together
from mpc.protocols.shares import Share
from mpc.protocols.sharing import check_replicas
from mpc.session.agreement import describe
from mpc.session.session import Session, current
from mpc.store.share_array import ShareArray
from mpc.tensor.conversion import lift
from mpc.tensor.tensor import Tensor, label, value_of
from mpc.tensor.transfer import disguised, from_words, sample_shares
from mpc.tensor.view import Inspector

_CACHED_PLANS = 32


class CPUPlace:
    """Where Programs run."""


class CUDAPlace:
    """A GPU, which this release cannot use."""

    def __init__(self, device: int = 0) -> None:
        raise InvalidValueError(
            "there are no GPU kernels in this release: use mpc.CPUPlace(), or `device: cpu` in a job"
        )


class _Prepared(NamedTuple):
    inputs: list[Variable]
    plan: Plan
    serial: int


class _Plans(dict[Hashable, _Prepared]):
    """A session's plans, the one used last at the end."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def prepared(self, program: Program, feeds: Mapping[str, Tensor | Share], fetches: list[Variable]) -> _Prepared:
        shapes = {name: x.shape for name, x in feeds.items()}
        key = program, len(program.updates), tuple(shapes.items()), tuple(map(_identity, fetches))
        if (prepared := self.pop(key, None)) is None:
            inputs, plan = program.plan(shapes, fetches)
            for step in plan.steps.values():
                self._session.note(str(step), step.line)
            serial = self._session.note(f"a plan from {[x.name for x in inputs]} to slots {plan.outputs}")
            prepared = _Prepared(inputs, plan, serial)
            if len(self) == _CACHED_PLANS:
                del self[next(iter(self))]
        self[key] = prepared
        return prepared


def _identity(variable: Variable) -> frozenset[Variable]:
    """A key that never calls the variable's own `==`."""
    return frozenset([variable])


class Executor:
    """Runs Programs in the current session."""

    def __init__(self, place: CPUPlace | None = None) -> None:
        if not isinstance(place, CPUPlace | None):
            raise InvalidTypeError(f"the place is mpc.CPUPlace(), not {type(place).__name__}")

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Sequence[Variable | str] | None = None,
        return_numpy: bool = True,
    ) -> list[Any]:
        """Run a Program once, by default the main one, and return what `fetch_list` names.

        `feed` maps names to Tensors, or to int64 arrays of shape (2, *shape) that hold this party's shares. Results are
        such arrays too or, with `return_numpy=False`, Tensors. A fetched parameter has its value after the run.
        """
        session, program = current(), default_main_program() if program is None else program
        if not (isinstance(program, Program) and isinstance(feed, Mapping | None)):
            raise InvalidTypeError("Executor.run takes a Program, then a dict of feeds by name, then a list to fetch")
        if program.initializers:
            _initialize(session, program)
        single = isinstance(fetch_list, Variable | str) or not isinstance(fetch_list, Iterable | None)
        listed: Any = [fetch_list] if single else fetch_list or ()
        fetches = [program.find(x) for x in listed]
        feed = feed or {}
        feeds = {name: _checked_feed(session, program, name, feed[name]) for name in sorted(feed, key=str)}
        results = _run(session, session.state(_Plans).prepared(program, feeds, fetches), feeds)
        for parameter, value in zip(program.updates, results[len(fetches) :], strict=True):
            parameter.value = value
        program.clock.steps += program.minimized
        return [_as_array(session, x) if return_numpy else x for x in results[: len(fetches)]]


def _initialize(session: Session, startup: Program) -> None:
    generator = session.common_generator()
    for parameter, initializer in startup.initializers.items():
        value = lift(initializer(parameter.shape, generator), "float64")
        if value.shape != parameter.shape or not isinstance(value, Tensor):
            raise InvalidValueError(
                f"{parameter.name!r} has shape {parameter.shape}, but its initial value {value.shape}"
            )
        parameter.value = value.copy()  # type: ignore[assignment]
        parameter.program.clock.steps = 0


def _checked_feed(session: Session, program: Program, name: str, value: Any) -> Any:
    if not isinstance(name, str) or isinstance(program.variables.get(name), Parameter):
        raise InvalidValueError(f"feeds go by the names given to mpc.data, and {name!r} is not one")
    if isinstance(value, Tensor):
        return value if value._kind == "float64" else lift(value, "float64")
    if not (isinstance(value, np.ndarray) and value.dtype == np.int64 and value.shape[:1] == (2,)):
        found = f"{value.dtype} of shape {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
        raise InvalidTypeError(
            f"the feed {name!r} is {found}, but must be a Tensor or int64 shares of shape (2, ...): "
            "make plain values secret with mpc.share"
        )
    if session.network is None:
        raise InvalidValueError(
            f"a local session lacks the other parties' shares of {name!r}: feed a Tensor from mpc.load"
        )
    bits = value.fraction_bits if isinstance(value, ShareArray) else session.fraction_bits
    if bits not in (None, session.fraction_bits):
        raise InvalidValueError(
            f"the feed {name!r}, from {getattr(value, 'source', None) or 'mpc.aby3'}, has {bits} fraction bits and "
            f"this session {session.fraction_bits}: call mpc.init with fraction_bits={bits}, or share the data again"
        )
    words = np.array(value, order="C").view(np.uint64)
    share = Share(words[0, ...], words[1, ...])
    return share * (1 << session.fraction_bits) if bits is None else share


def _run(session: Session, prepared: _Prepared, feeds: dict[str, Any]) -> list[Tensor]:
    inputs, plan, bits = prepared.inputs, prepared.plan, session.fraction_bits
    arrays = {name: x for name, x in feeds.items() if isinstance(x, Share)}
    values = {name: x if name in arrays else value_of(x, session) for name, x in feeds.items()}
    stored: dict[Variable, Any] = {x: value_of(value_now(x), session) for x in inputs if isinstance(x, Parameter)}
    readings = plan.read_dials()
    fed = ", ".join([f"{name}={x.shape if name in arrays else label(x)}" for name, x in feeds.items()])
    serial = session.note(f"run(plan #{prepared.serial}, factors {describe(list(readings.values()))}, {fed})")
    check = [check_replicas(session.party, list(arrays.values()))] if arrays else []
    if session.in_view:
        _refuse_mismatches(arrays, [session.run(each, counted=False) for each in check])
        values |= {name: from_words(session, x, "float64") for name, x in arrays.items()}
    operands = [stored[x] if x in stored else values[x.name] for x in inputs]
    if session.in_view:
        results = _run_in_view(session, plan, operands, readings, len(arrays))
    else:
        results, *verdicts = session.run(together(plan.protocol(session.party, bits, operands, readings), *check))
        _refuse_mismatches(arrays, verdicts)
    return [
        Tensor(session, x, plan.specs[slot], f"{serial}.{slot}") for x, slot in zip(results, plan.outputs, strict=True)
    ]


def _refuse_mismatches(arrays: Mapping[str, Share], verdicts: list[list[bool]]) -> None:
    if verdicts and (failed := [name for name, passed in zip(arrays, verdicts[0], strict=True) if not passed]):
        raise DisagreementError(
            f"the parties' shares of the feed{'s' * (len(failed) > 1)} {', '.join(map(repr, failed))} do not belong "
            "together: each must read its own part of one sharing, with the right shape and in the same order"
        )


def _run_in_view(session: Session, plan: Plan, operands: list[Any], readings: Readings, checked: int) -> list[Any]:
    inspector, bits = session.state(Inspector), session.fraction_bits
    session.owe(
        (plan, checked),
        lambda party: together(
            plan.protocol(party, bits, [spec.zeros() for spec in plan.inputs], readings),
            *([check_replicas(party, [party.constant(0)] * checked)] if checked else []),
        ),
    )
    return plan.run_in_order(
        operands,
        lambda step, values: inspector.evaluate(step.operation, values, step.arguments(readings), step.spec, step.line),
    )


def _as_array(session: Session, x: Tensor) -> ShareArray:
    """Fetched arrays are reals, as feeds and files without a description are."""
    value = value_of(x if x._kind == "float64" else lift(x, "float64"), session)
    session.note(f"fetch({label(x)})")  # it draws common randomness, so all must do it
    share = sample_shares(session, value)[session.role] if session.in_view else disguised(session, value)
    return ShareArray(np.array([share.first, share.second]), session.fraction_bits)
