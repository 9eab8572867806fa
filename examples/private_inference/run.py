"""Classify party 0's secret digit with party 1's secret model, as three local processes."""

import argparse
import sys
import tempfile
from pathlib import Path

from prepare import prepare

from mpc.launcher import run_local

if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, image = Path(folder, "model.onnx"), Path(folder, "image.npy")
        prepare(model, image)
        sys.exit(run_local(Path(__file__).with_name("infer.py"), [str(model), str(image)]))
