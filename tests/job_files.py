"""Copies of the sample job, with changes."""

import shutil
from pathlib import Path

import yaml

from mpc.jobs.document import read_document

SAMPLE = Path(__file__).parent / "samples/job_v1"
LINES = (SAMPLE / "clicks.txt").read_text().splitlines()
DATASET, (TRAIN, TEST), PHASE = (read_document(SAMPLE / "job.yaml")[key] for key in ("dataset", "runner", "phase"))
(DATASET,), (PHASE,) = DATASET, PHASE


def write_job(folder, *, name="job.yaml", data=None, train=None, **sections):
    """`data` and `train` change keys of the dataset and of the training runner; `sections` replace top-level keys."""
    if not (folder / "model.py").exists():
        shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)
    changes = {"dataset": [DATASET | (data or {})], "runner": [TRAIN | (train or {}), TEST]}
    document = read_document(SAMPLE / "job.yaml") | changes | sections
    (folder / name).write_text(yaml.safe_dump(document, sort_keys=False))
    return folder / name


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def series(records, metric):
    return [record["metrics"][metric] for record in records]
