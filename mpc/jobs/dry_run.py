"""What a job would compute, send and open, found with no peers and no data."""

from collections.abc import Iterator

import numpy as np

from mpc.graph.program import Program, data, program_guard
from mpc.jobs.phase import RecordedPhase
from mpc.jobs.recording import record_job
from mpc.jobs.schema import Dataset, Job, Runner
from mpc.jobs.tally import Metric
from mpc.protocols import sharing
from mpc.protocols.rehearsal import rehearse
from mpc.session.session import Session

_QUOTED_ROWS = 1000


def dry_run(job: Job) -> Iterator[str]:
    with Session(None, job.fraction_bits).as_current():
        recorded, reveals = record_job(job), []
        for runner in job.runners:
            for phase in recorded[runner.name]:
                yield from _plan(runner, phase)
                reveals += [_reveal(runner, phase, name) for name in phase.metrics]
    yield "Reveals:" if reveals else "Reveals: no metric."
    yield from reveals
    yield "All parties learn the job, the models' code and each source's number of rows. No other value is opened."


def _plan(runner: Runner, phase: RecordedPhase) -> Iterator[str]:
    weights = sum(x.size for x in phase.weights.values())
    epochs = f"{runner.epochs} epoch{'s' * (runner.epochs > 1)}"
    yield f"Runner {runner.name} ({runner.kind}, {epochs}), phase {phase.name}: {weights:,} weights"
    yield from (_source(dataset, phase) for dataset in phase.datasets)
    table, _, notes = phase.program.explain(
        fetch_list=phase.fetches, batch_size=phase.datasets[0].batch_size
    ).partition("\nReveals")
    yield table
    yield from (note for note in notes.splitlines() if " opens " in note)
    for name, metric in phase.metrics.items():
        if metric.call:
            yield f"A report of {name} on {_QUOTED_ROWS:,} rows adds {_cost(metric)}"
    yield ""


def _source(dataset: Dataset, phase: RecordedPhase) -> str:
    slots = phase.slots[dataset.name]
    listing = ", ".join(f"{x.name}:{x.width}" + f" into {x.table_rows} rows" * bool(x.table_rows) for x in slots)
    if dataset.shares:
        return f"Dataset {dataset.name}, from files of shares: {listing}"
    shape = dataset.batch_size, sum(slot.width for slot in slots)
    sent = sum(rehearse(lambda party: sharing.share(party, 0, np.zeros(shape, "u8"), shape)).bytes_sent)
    return f"Dataset {dataset.name}, shared by {_parties(dataset.owner)} at {sent:,} bytes a batch: {listing}"


def _cost(metric: Metric) -> str:
    with program_guard(program := Program(), Program()):
        result = metric.over([data(f"x{i}", [_QUOTED_ROWS, *x.shape[1:]]) for i, x in enumerate(metric.fetches)])
    return program.explain(fetch_list=[result]).partition("\nTotal: ")[2].partition("\n")[0]


def _reveal(runner: Runner, phase: RecordedPhase, name: str) -> str:
    every = runner.print_interval
    intervals = f"every {every * phase.datasets[0].batch_size:,} rows and " if every else ""
    audience = _parties(phase.metrics[name].audience)
    return f"  {name} of {runner.name}/{phase.name} to {audience}, over {intervals}each epoch"


def _parties(roles: list[int]) -> str:
    return " and ".join(f"party {role}" for role in roles)
