import pytest

from mpc.federated import desk


@pytest.fixture(autouse=True)
def watchful(monkeypatch):
    """Parties in this process notice sooner that a trainer has gone."""
    monkeypatch.setattr(desk, "_PROBE_SECONDS", 0.05)
    monkeypatch.setattr(desk, "_AWAY_SECONDS", 0.15)
