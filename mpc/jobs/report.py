"""What a party is told of a runner's metrics: as text, as JSON lines and as a learning curve."""

import importlib.util
import io
import json
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from mpc.errors import InvalidValueError
from mpc.store.atomic import file_errors, write_atomically

VERSION = 1


class Report:
    """A party to which nothing is opened prints and writes nothing."""

    def __init__(self, stem: Path, epochs_done: int, unprinted: Collection[str]) -> None:
        """Records of the first `epochs_done` epochs are kept from an earlier run."""
        self._log, self._picture, self._unprinted = Path(f"{stem}.jsonl"), Path(f"{stem}.png"), unprinted
        earlier = read_records(self._log) if epochs_done and self._log.exists() else []
        self.records = [record for record in earlier if record["epoch"] <= epochs_done]
        if self._log.exists():
            write_atomically(self._log, "".join(map(_line, self.records)).encode())

    def add(self, place: dict[str, Any], metrics: dict[str, Any]) -> None:
        if not (metrics := {name: value for name, value in metrics.items() if value is not None}):
            return
        if not self.records:
            write_atomically(self._log, b"")
        self.records.append(record := {"version": VERSION, **place, "metrics": metrics})
        with file_errors("write", self._log), self._log.open("a", encoding="utf-8") as log:
            log.write(_line(record))
        shown = [f"{name}={_rounded(value)}" for name, value in metrics.items() if name not in self._unprinted]
        if shown:
            span = "end" if place["over"] == "epoch" else f"batch {place['batch']}"
            print(f"{place['runner']}/{place['phase']} epoch {place['epoch']} {span}: {' '.join(shown)}", flush=True)

    def draw(self) -> None:
        if not self.records:
            return
        if not importlib.util.find_spec("matplotlib"):
            print("No learning curve: that needs the `plot` extra, which installs matplotlib.", file=sys.stderr)
            return
        write_atomically(self._picture, _learning_curve(self.records))


def read_records(path: Path) -> list[dict[str, Any]]:
    """A last line that a kill cut short is left out."""
    with file_errors("read", path):
        *lines, _ = path.read_bytes().split(b"\n")
    try:
        records = [json.loads(line) for line in lines]
        if all(record["version"] <= VERSION and record["epoch"] >= 1 for record in records):
            return records
    except (ValueError, TypeError, KeyError):
        pass
    raise InvalidValueError(f"{path} is damaged or from a newer release: move it away, or upgrade")


def _line(record: dict[str, Any]) -> str:
    return json.dumps(record) + "\n"


def _rounded(value: Any) -> str:
    return f"[{','.join(map(_rounded, value))}]" if isinstance(value, list) else f"{value:.5f}"


def _learning_curve(records: list[dict[str, Any]]) -> bytes:
    from matplotlib.figure import Figure

    curves: dict[str, dict[tuple[str, str], list[tuple[float, Any]]]] = {}
    for record in records:
        epochs = record["epoch"] - 1 + record["batch"] / record["batches"]
        for name, value in record["metrics"].items():
            points = curves.setdefault(name, {}).setdefault((record["phase"], record["over"]), [])
            points.append((epochs, np.ravel(value)))
    figure = Figure(figsize=(4.5 * len(curves), 3.5), layout="constrained")
    for axes, (name, lines) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        handles, labels = [], []
        for (phase, over), points in lines.items():
            style = {"marker": "o"} if over == "epoch" else {"marker": ".", "markersize": 3, "linewidth": 0.6}
            handles.append(axes.plot(*zip(*points, strict=True), **style)[0])
            labels.append(f"{phase}, each {over}")
        axes.set_xlabel("epoch")
        for text in axes.set_title(name), *axes.legend(handles, labels).get_texts():
            text.set_parse_math(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
