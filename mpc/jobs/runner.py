"""Runs a job in the current session: runner by runner, epoch by epoch, phase by phase."""

import itertools
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from mpc.errors import InvalidValueError
from mpc.io.model import save_inference_model
from mpc.jobs.batches import Batches
from mpc.jobs.job_file import read_job
from mpc.jobs.phase import RecordedPhase
from mpc.jobs.recording import exported, record_job
from mpc.jobs.report import Report
from mpc.jobs.schema import Job, Runner
from mpc.jobs.sources import Source, open_sources
from mpc.jobs.tally import Tally
from mpc.jobs.terms import check_agreement, training_digest
from mpc.jobs.weights import Weights
from mpc.progress import progress_bar
from mpc.session.session import current
from mpc.store.atomic import PathName


def run(path: PathName) -> list[dict[str, Any]]:
    """Run a job file in the current session, and return the records of what was opened to this party."""
    return run_job(read_job(Path(path), current().role))


def run_job(job: Job, unprinted: Collection[str] = ()) -> list[dict[str, Any]]:
    if job.fraction_bits != current().fraction_bits:
        raise InvalidValueError(f"this job needs another session: call mpc.init with fraction_bits={job.fraction_bits}")
    check_agreement(job)
    recorded, opened = record_job(job), dict[object, list[Source]]()
    batches = {phase: _batches(job, phase, opened) for phases in recorded.values() for phase in phases}
    weights, records = Weights(), []
    for runner in job.runners:
        records += _Run(job, runner, {x: batches[x] for x in recorded[runner.name]}, weights, unprinted).to_the_end()
    return records


def _batches(job: Job, phase: RecordedPhase, opened: dict[object, list[Source]]) -> Batches:
    sources = {}
    for dataset in phase.datasets:
        slots = phase.slots[dataset.name]
        if (dataset.name, slots) not in opened:
            opened[dataset.name, slots] = open_sources(job, dataset, slots, max(dataset.thread_num, phase.threads))
        sources[dataset.name] = opened[dataset.name, slots]
    return Batches(phase.datasets, phase.slots, sources)


class _Run:
    """One runner at work."""

    def __init__(
        self,
        job: Job,
        runner: Runner,
        batches: dict[RecordedPhase, Batches],
        weights: Weights,
        unprinted: Collection[str],
    ) -> None:
        self._job, self._runner, self._batches, self._weights = job, runner, batches, weights
        self._phases, self._role = list(batches), current().role
        self._digest = training_digest(job, runner, [each.identity for each in batches.values()])
        self._epochs_done = self._start()
        stem = self._locate(job.report_path) / f"{runner.name}.party{self._role}"
        self._report = Report(stem, self._epochs_done, unprinted)

    def to_the_end(self) -> list[dict[str, Any]]:
        for epoch in range(self._epochs_done + 1, self._runner.epochs + 1):
            for phase in self._phases:
                self._weights.lend(phase)
                self._pass(phase, epoch)
                self._weights.collect(phase)
            self._save(epoch)
        if self._epochs_done == self._runner.epochs:  # the job may have gained an inference model since
            self._export()
        if self._runner.kind == "train":
            self._report.draw()
        return self._report.records

    def _locate(self, path: str) -> Path:
        return self._job.locate(path, self._role)

    def _start(self) -> int:
        """Give the parameters their values, and return how many epochs are behind them."""
        runner, done = self._runner, 0
        for phase in self._phases:
            phase.initialize()
        if runner.save_checkpoint_path:
            folder = self._locate(runner.save_checkpoint_path)
            done = self._weights.resume(folder, self._phases, self._digest)
            if done > runner.epochs:
                raise InvalidValueError(f"the checkpoint in {folder} is after epoch {done}: remove it, or raise epochs")
            if done:
                print(f"{runner.name}: resuming from {folder}, after epoch {done} of {runner.epochs}", file=sys.stderr)
        if runner.init_model_path and not done:
            self._weights.load(self._locate(runner.init_model_path), self._phases, whole=runner.kind == "infer")
        return done

    def _pass(self, phase: RecordedPhase, epoch: int) -> None:
        runner, count = self._runner, len(self._batches[phase])
        interval, batches = runner.print_interval or count, self._batches[phase].of_epoch(epoch)
        place = {"runner": runner.name, "phase": phase.name, "epoch": epoch, "batches": count}
        whole = _Span(phase)
        for start in range(0, count, interval):
            stop, recent = min(start + interval, count), _Span(phase)
            reported = stop - start == interval < count
            with progress_bar(f"{phase.name}, epoch {epoch} of {runner.epochs}", count, unit="batches") as advance:
                advance(start)
                for rows, slots in itertools.islice(batches, interval):
                    fetched = phase.step(slots)
                    for span in (whole, recent) if reported else (whole,):
                        span.add(fetched, rows)
                    advance(1)
            if reported:
                self._report.add(place | {"batch": stop, "over": "interval", "rows": recent.rows}, recent.open())
        self._report.add(place | {"batch": count, "over": "epoch", "rows": whole.rows}, whole.open())

    def _save(self, epoch: int) -> None:
        """The checkpoint comes last, so that a resumed run repeats whatever a kill interrupted."""
        runner = self._runner
        if epoch % runner.save_inference_interval == 0 or epoch == runner.epochs:
            self._export()
        if runner.save_checkpoint_path and (epoch % runner.save_checkpoint_interval == 0 or epoch == runner.epochs):
            self._weights.save_checkpoint(self._locate(runner.save_checkpoint_path), self._phases, self._digest, epoch)

    def _export(self) -> None:
        if (runner := self._runner).exports:
            phase, fetches = exported(runner, self._phases)
            self._weights.lend(phase)
            folder = self._locate(str(runner.save_inference_path))
            save_inference_model(folder, runner.save_inference_feed_varnames, fetches, main_program=phase.program)


class _Span:
    """A phase's metrics over some of its batches."""

    def __init__(self, phase: RecordedPhase) -> None:
        self.rows, self._tallies = 0, {name: Tally(metric) for name, metric in phase.metrics.items()}

    def add(self, fetched: dict[Any, Any], rows: int) -> None:
        self.rows += rows
        for tally in self._tallies.values():
            tally.add(fetched, rows)

    def open(self) -> dict[str, Any]:
        return {name: tally.open() for name, tally in self._tallies.items()}
