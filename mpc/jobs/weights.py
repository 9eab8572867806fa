"""The weights that phases share by name, and the checkpoints that keep them."""

import sys
from collections.abc import Mapping
from pathlib import Path

from mpc.errors import InvalidValueError, MissingFileError
from mpc.graph.program import value_now
from mpc.io.archive import Archive
from mpc.jobs.phase import RecordedPhase
from mpc.tensor.tensor import Tensor


class Weights:
    def __init__(self) -> None:
        self._values: dict[str, Tensor] = {}

    def lend(self, phase: RecordedPhase) -> None:
        """Give the phase the latest values. It supplies those that nobody had yet."""
        for name, parameter in phase.weights.items():
            parameter.value = self._values.setdefault(name, value_now(parameter))

    def collect(self, phase: RecordedPhase) -> None:
        self._values |= {name: value_now(parameter) for name, parameter in phase.weights.items()}

    def load(self, folder: Path, phases: list[RecordedPhase], *, whole: bool) -> None:
        """Start from a checkpoint or an inference model. Unless it must be `whole`, new layers may be missing."""
        try:
            saved = Archive(folder, "checkpoint").newest()
        except MissingFileError:
            try:
                saved = Archive(folder, "model").newest()
            except MissingFileError:
                raise MissingFileError(
                    f"{folder} has no checkpoint or inference model: check init_model_path"
                ) from None
        shapes = {name: x.shape for phase in phases for name, x in phase.weights.items()}
        missing = [name for name in shapes if name not in saved.specs]
        unfit = [name for name, shape in shapes.items() if name in saved.specs and saved.specs[name].shape != shape]
        if wrong := unfit or (missing if whole or len(missing) == len(shapes) else []):
            raise InvalidValueError(
                f"{folder} has no {wrong[0]!r} of shape {shapes[wrong[0]]}: it is from another model, "
                "so check init_model_path and the layers' names"
            )
        if missing:
            print(f"warning: {folder} lacks {missing}, which start afresh", file=sys.stderr)
        self._values = {name: x for name, x in saved.tensors().items() if name in shapes}

    def save_checkpoint(self, folder: Path, phases: list[RecordedPhase], digest: str, epochs: int) -> None:
        """As `mpc.io.save` would, but with an optimiser's state and a count of steps for each phase."""
        state = {name: value_now(x) for phase in phases for name, x in phase.optimizer_state.items()}
        steps = [phase.program.clock.steps for phase in phases]
        metadata = {"job": digest, "epochs": epochs, "steps": steps}
        Archive(folder, "checkpoint").save(self._values | state, {"steps": sum(steps), "metadata": metadata})

    def resume(self, folder: Path, phases: list[RecordedPhase], digest: str) -> int:
        """How many epochs the folder's checkpoint has behind it, or 0 if there is none."""
        try:
            saved = Archive(folder, "checkpoint").newest()
        except MissingFileError:
            return 0
        match saved.fields.get("metadata"):
            case {"job": job, "epochs": int(epochs), "steps": list(steps)} if job == digest:
                self._restore(saved.tensors(), phases, steps, folder)
                return epochs
        raise _foreign(folder)

    def _restore(
        self, saved: Mapping[str, Tensor], phases: list[RecordedPhase], steps: list[int], folder: Path
    ) -> None:
        self._values = dict(saved)
        for phase, count in zip(phases, steps, strict=True):
            for name, parameter in (phase.weights | phase.optimizer_state).items():
                if name not in saved or saved[name].shape != parameter.shape:  # a file that the model imports changed
                    raise _foreign(folder)
            for name, parameter in phase.optimizer_state.items():
                parameter.value = self._values.pop(name)
            phase.program.clock.steps = count


def _foreign(folder: Path) -> InvalidValueError:
    return InvalidValueError(
        f"the checkpoint in {folder} is from other data, model code or settings, so it cannot be resumed: "
        "remove it to start afresh, or make it the init_model_path and choose another save_checkpoint_path"
    )
