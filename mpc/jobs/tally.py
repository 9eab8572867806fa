"""A metric over several batches, kept secret until it is opened to those whom the job lists."""

from typing import Any

import numpy as np

from mpc.graph.variable import Call, Variable, map_leaves
from mpc.net.network import ROLES
from mpc.tensor.dispatch import FUNCTIONS

_OVER_ROWS = ("auc", "precision_recall")


class Metric:
    """Most are means of the batches, weighted by their rows. Some are not, and are computed anew from all the rows."""

    def __init__(self, variable: Variable, audience: list[int]) -> None:
        while variable.call and variable.call.function == "copy":
            variable = variable.call.args[0]
        self.audience = audience
        self.call: Call | None = variable.call if variable.call and variable.call.function in _OVER_ROWS else None
        self.fetches = self.call.variables() if self.call else [variable]

    def over(self, columns: list[Any]) -> Any:
        """The recorded call, on these values in place of one batch's."""
        assert self.call
        given = dict(zip(self.fetches, columns, strict=True))
        args, kwargs = map_leaves(
            lambda x: given[x] if isinstance(x, Variable) else x, (self.call.args, self.call.kwargs)
        )
        return FUNCTIONS[self.call.function](*args, **kwargs)


class Tally:
    def __init__(self, metric: Metric) -> None:
        self._metric, self._rows = metric, 0
        self._total: Any = 0
        self._batches: list[list[Any]] = []

    def add(self, fetched: dict[Variable, Any], rows: int) -> None:
        values = [fetched[x] for x in self._metric.fetches]
        self._rows += rows
        if self._metric.call:
            self._batches.append(values)
        else:
            self._total = self._total + values[0] * rows

    def open(self) -> Any:
        """A number or a list of them, and None at a party that is not listed."""
        metric = self._metric
        if metric.call:
            secret = metric.over([np.concatenate(each) for each in zip(*self._batches, strict=True)])
        else:  # on shares: the total modulo the batch size would tell of a short last batch alone
            secret = self._total / self._rows
        copies = [secret.reveal(to) for to in ([None] if len(metric.audience) == len(ROLES) else metric.audience)]
        return next((x.squeeze().tolist() for x in copies if x is not None), None)
