"""Pool the census rows as three local processes. Takes the options of pool.py."""

import sys
from pathlib import Path

from pool import load_census, parse_options

from mpc.launcher import run_local

if __name__ == "__main__":
    load_census(parse_options().data)  # so that a mistake is reported once, and before any party starts
    sys.exit(run_local(Path(__file__).with_name("pool.py"), sys.argv[1:]))
