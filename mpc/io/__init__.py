"""Feeds, checkpoints and models, in and out of Programs."""

from mpc.io.loader import DataLoader

__all__ = ["DataLoader"]
