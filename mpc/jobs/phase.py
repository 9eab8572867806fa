"""A phase as one runner runs it: its model recorded into a Program, with the slots to feed and the metrics to open."""

import functools
import hashlib
import math
from typing import Any

import numpy as np

from mpc.encoding import Shape
from mpc.errors import InvalidValueError
from mpc.graph.executor import Executor
from mpc.graph.program import Initializer, Program, is_placeholder, program_guard
from mpc.graph.variable import Parameter, Variable, variables_in_order
from mpc.jobs.model import Model
from mpc.jobs.schema import Dataset, Job, Phase, Runner, nearest
from mpc.jobs.slots import Slot
from mpc.jobs.tally import Metric
from mpc.jobs.user_code import load_class
from mpc.session.session import current

_MOVES = (
    *("copy", "reshape", "reshape_keeping", "ravel", "squeeze", "expand_dims", "transpose", "astype"),
    *("concatenate", "stack", "hstack", "column_stack", "split", "hsplit"),
)


class RecordedPhase:
    def __init__(self, job: Job, runner: Runner, phase: Phase) -> None:
        self.name, self.threads, self.datasets = phase.name, phase.thread_num, job.datasets_of(phase)
        self._path, self._seed = job.locate(phase.model, current().role), job.seed
        self.program, self._startup = Program(), Program()
        with program_guard(self.program, self._startup):
            self.results = self._record(job, is_infer=runner.kind == "infer")
        if runner.kind == "infer":
            self.program = self.program.clone(for_test=True)
        self.metrics = {name: self._metric(name, job.reveal[name]) for name in self.results if job.reveal.get(name)}
        self.fetches = list({x: None for metric in self.metrics.values() for x in metric.fetches})
        self.inputs = {x.name: x for x in self.program.variables.values() if is_placeholder(x)}
        self.slots = {dataset.name: self._slots(dataset) for dataset in self.datasets}
        self._check_inputs()

    @property
    def weights(self) -> dict[str, Parameter]:
        """The parameters that phases share by name."""
        return {x.name: x for x in self.program.stored() if x.use in ("weight", "statistic")}

    @property
    def optimizer_state(self) -> dict[str, Parameter]:
        """Under names that no other phase has."""
        return {f"{self.name}/{x.name}": x for x in self.program.updates if x.use == "optimizer"}

    def initialize(self) -> None:
        """A parameter's first value follows from the job's seed and its name."""
        for parameter, initializer in self._startup.initializers.items():
            seed = [self._seed, *hashlib.sha256(parameter.name.encode()).digest()]
            self._startup.initializers[parameter] = functools.partial(_seeded, initializer, seed)
        Executor().run(self._startup)

    def step(self, slots: dict[str, Any]) -> dict[Variable, Any]:
        feed = {name: _shaped(slots[name], x.shape) for name, x in self.inputs.items() if name in slots}
        fetched = Executor().run(self.program, feed, self.fetches, return_numpy=False)
        return dict(zip(self.fetches, fetched, strict=True))

    def find(self, name: str) -> Variable | None:
        return self.results.get(name, self.program.variables.get(name))

    def _record(self, job: Job, *, is_infer: bool) -> dict[str, Variable]:
        model = load_class(self._path, Model)(job.settings(current().role), self.datasets)
        inputs = model.input_data(is_infer=is_infer)
        model.slots = {x.name: x for x in self.program.variables.values() if is_placeholder(x)}
        if not model.slots:
            raise self._refusal("it has no inputs: give its dataset slots, or its Model an input_data")
        model.net(inputs, is_infer=is_infer)
        if not is_infer:
            if not isinstance(model._cost, Variable) or -1 in model._cost.shape or model._cost.size != 1:
                raise self._refusal("net must set self._cost to one number, such as mpc.layers.mean(losses)")
            model.optimizer().minimize(model._cost)
        loss = {} if model._cost is None else {"loss": model._cost}
        return loss | model._metrics | model._infer_results

    def _metric(self, name: str, audience: list[int]) -> Metric:
        if not isinstance(variable := self.results[name], Variable) or -1 in variable.shape:
            raise self._refusal(f"reveal lists {name!r}, which must be a variable about a whole batch: take its mean")
        return Metric(variable, audience)

    def _slots(self, dataset: Dataset) -> tuple[Slot, ...]:
        """The dataset's own or, if it lists none, one for each of the model's inputs."""
        tables, slots = self._tables(), []
        widths = dataset.widths or {name: self._width(x) for name, x in self.inputs.items()}
        for name, width in widths.items():
            sparse = name in (dataset.sparse_slots if dataset.widths else tables)
            rows = self._table_rows(dataset, name, tables.get(name, set())) if sparse and dataset.owner else None
            slots.append(Slot(name, width, sparse, rows))
        return tuple(slots)

    def _width(self, placeholder: Variable) -> int:
        if not placeholder.shape or -1 in placeholder.shape[1:]:
            raise self._refusal(f"the input {placeholder.name!r} needs a shape such as [-1, 13]")
        return math.prod(placeholder.shape[1:])

    def _tables(self) -> dict[str, set[int]]:
        """For each input that reaches embeddings unchanged, their numbers of rows."""
        tables: dict[str, set[int]] = {}
        for call in [x.call for x in self.program.variables.values() if x.call and x.call.function == "embedding"]:
            waiting = [x for x in call.args[:1] if isinstance(x, Variable)]
            while waiting:
                if is_placeholder(ids := waiting.pop()):
                    tables.setdefault(ids.name, set()).add(call.args[1].shape[0])
                elif ids.call and (ids.call.function in _MOVES or _is_slice(ids)):
                    waiting += ids.call.variables()
        return tables

    def _table_rows(self, dataset: Dataset, slot: str, tables: set[int]) -> int | None:
        rows = dataset.hash_size.get(slot, max(tables, default=None))
        if rows is not None and rows > min(tables, default=rows):
            raise self._refusal(f"the slot {slot!r} has a table of {min(tables)} rows: set its hash_size to that")
        if rows is not None and not (0 <= dataset.padding < rows and rows > 1):
            raise self._refusal(f"the slot {slot!r} needs a table of 2 rows or more, of which the padding is one")
        return rows

    def _check_inputs(self) -> None:
        widths = {slot.name: slot.width for slots in self.slots.values() for slot in slots}
        needed = {x.name for x in variables_in_order([*self.fetches, *self.program.updates.values()])}
        for name, placeholder in self.inputs.items():
            if name in needed and name not in widths:
                raise self._refusal(f"the input {name!r} is no slot of its dataset: {nearest(name, widths)}")
            if name in widths and self._width(placeholder) != widths[name]:
                raise self._refusal(f"the input {name!r} has shape {placeholder.shape}, but the dim {widths[name]}")

    def _refusal(self, problem: str) -> InvalidValueError:
        return InvalidValueError(f"phase {self.name!r}, {self._path}: {problem}")


def _is_slice(variable: Variable) -> bool:
    return variable.call is not None and variable.call.function == "getitem" and len(variable.call.variables()) == 1


def _seeded(initializer: Initializer, seed: list[int], shape: Shape, _: np.random.Generator) -> Any:
    return initializer(shape, np.random.default_rng(seed))


def _shaped(columns: Any, shape: Shape) -> Any:
    return columns if len(shape) == 2 else columns.reshape(-1, *shape[1:])
