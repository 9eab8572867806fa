"""Train on secret digits as three local processes. Takes the options of train.py."""

import sys
from pathlib import Path

from train import chosen_digits, parse_options

from mpc.launcher import run_local

if __name__ == "__main__":
    chosen_digits(parse_options())  # so that a mistake is reported once, and before any party starts
    sys.exit(run_local(Path(__file__).with_name("train.py"), sys.argv[1:]))
