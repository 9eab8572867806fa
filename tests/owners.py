"""Runs `mpc share` and `mpc reconstruct` in this process, in the current folder."""

import contextlib
import resource
import signal
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mpc.cli.main import app
from mpc.errors import Error

SAMPLES = Path(__file__).parent / "samples"
DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not beside the repository")


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write(content, name="table.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def round_trip(file, *options, out="out/t"):
    command("share", file, "--out", out, *options)
    return command("reconstruct", out)


def refusal(file, *options):
    """The message with which `mpc share` refuses, having left nothing behind."""
    with pytest.raises(Error) as refused:
        command("share", file, "--out", "refused/t", *options)
    assert not list(Path("refused").glob("*"))
    return str(refused.value)


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@contextlib.contextmanager
def disk_full_at(size):
    """Makes the kernel fail writes that take a file beyond `size` bytes, part-way as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
