import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("uci_housing/train.py", "required: role, server, port"),
        ("uci_housing/run.py --epochs", "unrecognized arguments"),
        ("uci_housing/run.py --out file", "cannot make the folder file"),
        ("mnist/run.py --data absent", "absent has no file t10k-images"),
        ("wide_deep/run.py --out file", "cannot make the folder file"),
    ],
)
def test_a_mistake_ends_in_one_message(tmp_path, command, message):
    (tmp_path / "file").touch()
    script, *arguments = command.split()
    result = subprocess.run(
        [sys.executable, EXAMPLES / script, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode != 0
    assert message in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
