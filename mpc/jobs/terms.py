"""What of a job must be the same at all parties, and from one run to the run that resumes it."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from mpc.errors import DisagreementError
from mpc.jobs.schema import Dataset, Job, Phase, Runner
from mpc.jobs.user_code import code_digest
from mpc.session.session import current

_OWN_BUSINESS = {"thread_num", "type", "data_path", "data_converter", "shares"}


def check_agreement(job: Job) -> None:
    session = current()
    session.note("compare the jobs")
    first, *others = session.all_or_none(lambda: dict(_flattened(_terms(job))))
    for role, other in enumerate(others, 1):
        for key in first | other:
            if first.get(key) != other.get(key):
                raise DisagreementError(
                    f"the parties' jobs differ in {key}: party 0 has {first.get(key, 'nothing')}, and party {role} "
                    f"{other.get(key, 'nothing')}. Only paths and the ways of reading data may differ"
                )


def training_digest(job: Job, runner: Runner, data: list[object]) -> str:
    """Of all that the weights after an epoch depend on, as far as it is public."""
    phases = [[_phase(job, x), *map(_dataset, job.datasets_of(x))] for x in job.phases_of(runner)]
    before = [x for x in job.runners[: job.runners.index(runner)] if x.kind == "train"]
    earlier = [(x.epochs, training_digest(job, x, [])) for x in before]
    terms = [earlier, job.seed, _hyper_parameters(job), phases, data]
    return hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()[:32]


def _terms(job: Job) -> dict[str, Any]:
    terms = job.model_dump(include={"mode", "seed", "reveal"}) | {"hyper_parameters": _hyper_parameters(job)}
    for runner in job.runners:
        fields = runner.model_dump(by_alias=True) | {"phases": [phase.name for phase in job.phases_of(runner)]}
        terms[f"runner.{runner.name}"] = {
            key: value and "a path" if key.endswith("_path") else value for key, value in fields.items()
        }
        for phase in job.phases_of(runner):
            terms[f"phase.{phase.name}"] = _phase(job, phase)
            terms |= {f"dataset.{dataset.name}": _dataset(dataset) for dataset in job.datasets_of(phase)}
    return terms


def _hyper_parameters(job: Job) -> dict[str, Any]:
    """Mappings become lists, since a model that loops over one depends on its order."""
    optimizer, own = job.hyper_parameters.optimizer, job.hyper_parameters.model_extra or {}
    known = {"optimizer": optimizer and optimizer.model_dump(by_alias=True, exclude_none=True)}
    return known | {key: _as_pairs(value) for key, value in own.items()}


def _as_pairs(value: Any) -> Any:
    if isinstance(value, dict):
        return [[key, _as_pairs(item)] for key, item in value.items()]
    return list(map(_as_pairs, value)) if isinstance(value, list) else value


def _phase(job: Job, phase: Phase) -> dict[str, Any]:
    code = code_digest(job.locate(phase.model, current().role))
    return phase.model_dump(exclude=_OWN_BUSINESS) | {"model": f"code with the digest {code}"}


def _dataset(dataset: Dataset) -> dict[str, Any]:
    slots = {key: _as_pairs(getattr(dataset, key)) for key in ("dense_slots", "sparse_slots")}
    return dataset.model_dump(exclude=_OWN_BUSINESS) | slots


def _flattened(terms: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in terms.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", json.dumps(value, ensure_ascii=False)
