"""Operations with the values in view, for `--check` and local sessions.

An element outside a domain is not an error yet: it is marked, and the mark follows it until it is revealed, saved
or reduced, or dropped by a selection.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mpc.encoding import Plain, value_limit
from mpc.errors import RangeError
from mpc.session.session import Session
from mpc.tensor.operation import Bound, Operation, Rule, Spec

_MARK = np.dtype([("cause", np.int32), ("value", np.float64)])  # cause 0 means none


@dataclass(frozen=True)
class Viewed:
    values: Plain
    marks: Plain | None = None


def on_grid(values: Plain, fraction_bits: int) -> Plain:
    """Plain values as they would be after sharing."""
    if values.dtype.kind != "f":
        return values.copy()
    return np.asarray(np.ldexp(np.rint(np.ldexp(values, fraction_bits)), -fraction_bits) + 0.0)


class Inspector:
    """One for each session that has its values in view."""

    def __init__(self, session: Session) -> None:
        self._fraction_bits = session.fraction_bits
        self._rounding = session.common_generator()
        self._causes: dict[str, int] = {}
        self._tightest = (math.inf, "")
        if session.network and session.role == 0:
            session.at_close.append(self._report)

    def release(self, x: Viewed) -> Plain:
        """The values, unless one of them is marked."""
        if x.marks is not None and (marked := x.marks[x.marks["cause"] != 0]).size:
            cause, value = marked[0].item()
            raise RangeError(list(self._causes)[cause - 1].replace("{}", f"{value:.10g}"))
        return x.values

    def evaluate(
        self, operation: Operation, operands: Sequence[Viewed], public: dict[str, Any], spec: Spec, line: str
    ) -> Viewed:
        arrays = [x.values for x in operands]
        marks = self._inherited(operation, operands, public, spec)
        with np.errstate(all="ignore"):
            rounded = operation.rounded(fraction_bits=self._fraction_bits, **public) if operation.rounded else {}
            values = np.asarray(operation.plain(*arrays, **(public | rounded))).astype(spec.kind, copy=False)
            assert values.shape == spec.shape, operation.name
            domain = list(operation.domain(values, *arrays, fraction_bits=self._fraction_bits, **public))
            if spec.kind == "float64" and operation.flow != "moves":
                domain.append(Bound(values, value_limit(self._fraction_bits), f"the result of {operation.name}"))
            marks = self._marked(marks, domain, spec, line)
        if marks is not None:
            values = np.where(marks["cause"] != 0, values.dtype.type(0), values)
        if spec.kind == "float64" and not operation.local:
            values = on_grid(values, self._fraction_bits) if operation.nearest else self._rounded(values)
        return Viewed(values, marks)

    def _rounded(self, values: Plain) -> Plain:
        """Up or down without bias, as a rescale does: small updates add up."""
        units = np.ldexp(values, self._fraction_bits)
        floor = np.floor(units)
        return np.asarray(np.ldexp(floor + (self._rounding.random(values.shape) < units - floor), -self._fraction_bits))

    def _inherited(
        self, operation: Operation, operands: Sequence[Viewed], public: dict[str, Any], spec: Spec
    ) -> Plain | None:
        if all(x.marks is None for x in operands):
            return None
        if operation.flow == "reduces":
            for x in operands:
                self.release(x)
            return None
        each = [np.zeros(x.values.shape, _MARK) if x.marks is None else x.marks for x in operands]
        if operation.flow == "moves":
            marks: Plain = np.asarray(operation.plain(*each, **public))
        else:
            matters = operation.flow(*operands) if callable(operation.flow) else [True] * len(each)
            marks = np.zeros(spec.shape, _MARK)
            for own, where in zip(each, matters, strict=True):
                marks = np.where((marks["cause"] == 0) & where, own, marks)
        return marks if marks["cause"].any() else None

    def _marked(self, marks: Plain | None, domain: Iterable[Rule | Bound], spec: Spec, line: str) -> Plain | None:
        for part in domain:
            rule = self._measured(part, line) if isinstance(part, Bound) else part
            broken, values = np.broadcast_arrays(~np.asarray(rule.holds), rule.values)
            if not broken.any():
                continue
            if broken.shape != spec.shape:
                broken, values = np.ones(spec.shape, bool), values[broken][0]
            new = np.zeros(spec.shape, _MARK)
            new["cause"] = broken * self._causes.setdefault(f"{line}: {rule.problem}", len(self._causes) + 1)
            new["value"] = values
            marks = new if marks is None else np.where(marks["cause"] == 0, new, marks)
        return marks

    def _measured(self, bound: Bound, line: str) -> Rule:
        sizes = np.abs(np.asarray(bound.values, np.float64))
        limit = int(bound.limit) if np.asarray(bound.values).dtype.kind == "i" else bound.limit  # to compare exactly
        holds = (-limit < bound.values) & (bound.values < limit)
        largest = float(np.max(sizes, where=holds, initial=0))
        terms = f"{bound.terms:,} term{'s' * (bound.terms != 1)} summed"
        if largest and bound.limit / largest < self._tightest[0]:
            where = f"{line}, where {bound.what} reached {largest:.3g} of {bound.limit:.3g}, with {terms}"
            self._tightest = bound.limit / largest, where
        problem = (
            f"{bound.what} is {{}}{f' with {terms}' * (bound.terms > 1)}, outside its range, which ends at "
            f"{bound.limit:.3g}: scale the inputs down or standardise them, or use fewer fraction bits"
        )
        return Rule(holds, bound.values, problem)

    def _report(self) -> None:
        headroom, where = self._tightest
        found = f"Least headroom: a factor of {headroom:,.1f} at {where}." if where else "No range was used."
        advice = " A dot product grows with its rows: allow for the size of the real data." * bool(where)
        print(f"--check passed. {found}{advice}", file=sys.stderr, flush=True)
