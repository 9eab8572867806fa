import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "private_inference"


def test_only_the_client_learns_the_digit():
    result = subprocess.run([sys.executable, EXAMPLE / "run.py"], capture_output=True, text=True, check=True)
    assert "labelled 8, and in the clear the model says 8" in result.stdout
    assert result.stdout.splitlines()[-1] == "digit=8"
    assert (result.stdout + result.stderr).count("digit=") == 1
