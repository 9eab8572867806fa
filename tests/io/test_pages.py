"""The code of docs/programs.md and docs/paddlefl.md, run as it is written there."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.parties import seeded

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_programs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "".join(blocks("programs.md", "python")).replace("mpc.init()", "")

    def party():
        exec(script, names := {})
        return names["first_epoch"], names["answer"].reveal().item()

    for first_epoch in (0, 12):
        assert seeded(party)[0] == (first_epoch, pytest.approx(3, abs=0.05))
        with np.load("weights.npz") as weights:
            np.testing.assert_allclose(weights["fc_0.w_0"].ravel(), [1, -2, 0.5], atol=0.05)


def test_moving_from_paddlefl(tmp_path):
    for script in blocks("paddlefl.md", "python")[:2]:
        (tmp_path / script.split()[1]).write_text(script)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in blocks("paddlefl.md", "sh")[0].splitlines():
        done = subprocess.run(command.split(), cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    losses = [float(line) for line in done.stdout.split()]
    assert len(losses) == 5
    assert losses[-1] < min(0.2, losses[0])
