"""Optimisers: each adds to a Program the step that follows a loss's gradient."""

from mpc.errors import InvalidTypeError, InvalidValueError, StateError
from mpc.graph.gradients import gradient
from mpc.graph.program import program_guard
from mpc.graph.variable import Parameter, Variable, variables_in_order

__all__ = ["SGD"]


class SGD:
    """Gradient descent."""

    def __init__(self, learning_rate: float) -> None:
        self.learning_rate = learning_rate

    def minimize(self, loss: Variable) -> None:
        """Make each run of the loss's Program a training step."""
        if not isinstance(loss, Variable):
            raise InvalidTypeError(f"minimize takes a Program's variable, not {type(loss).__name__}")
        program = loss.program
        if program.minimized:
            raise StateError("this Program already has an optimiser: add the losses up and minimize once")
        weights = [x for x in variables_in_order([loss]) if isinstance(x, Parameter) and x.use == "weight"]
        if not weights:
            raise InvalidValueError("this loss depends on no parameter: build it from layers such as fc")
        with program_guard(program):
            for weight, g in zip(weights, gradient(loss, weights), strict=True):  # type: ignore
                program.updates[weight] = weight - self.learning_rate * g  # type: ignore
        program.minimized = True
