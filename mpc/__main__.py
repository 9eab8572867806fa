"""`python -m mpc`, the same as `mpc`."""

from mpc.cli.main import main

main()
