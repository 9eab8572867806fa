"""The scripts and commands of docs/federated.md, run as they are written there."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "federated.md").read_text()


@pytest.fixture
def folder(tmp_path):
    for script, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(script)
    return tmp_path


@pytest.mark.parametrize("library", ["sklearn", "torch"])
def test_a_loop_of_another_library_learns(folder, library):
    pytest.importorskip(library)
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).replace("with_sklearn", f"with_{library}")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-c", commands], cwd=folder, env=environment, capture_output=True, text=True, timeout=120
    )
    accuracies = [float(text) for text in re.findall(r"accuracy=(\d\.\d+)", done.stdout)]
    assert len(accuracies) == 3 and min(accuracies) > 0.95, done.stderr
    assert "round 10: 3 trainers" in done.stdout


def test_the_program_trains(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    runpy.run_path("with_program.py")
    assert capsys.readouterr().out == "loss=0.0000\n"
