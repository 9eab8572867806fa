"""Starts parties as processes, relays their output, and stops them all when one fails."""

from mpc.launcher.supervisor import run_local, run_party

__all__ = ["run_local", "run_party"]
