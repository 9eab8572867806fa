import argparse
import gzip
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mpc
from examples.digits import load_digits, split
from tests.parties import seeded

ROOT = Path(__file__).parents[2]


def write_idx(folder, pixels, labels, suffix=""):
    for name, values in {"t10k-images-idx3-ubyte": pixels, "t10k-labels-idx1-ubyte": labels}.items():
        content = np.array([0x800 + values.ndim, *values.shape], ">u4").tobytes() + values.astype(np.uint8).tobytes()
        (folder / f"{name}{suffix}").write_bytes(gzip.compress(content) if suffix else content)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    images, labels = load_digits().rows(slice(800))
    write_idx(path := tmp_path_factory.mktemp("digits"), np.rint(images[:, 0] * 255), labels, ".gz")
    return path


@pytest.fixture
def benchmark(monkeypatch):
    """Its names, with the example's modules importable for this test only."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield runpy.run_path(ROOT / "benchmarks/mnist.py")
    for name in "train", "networks", "digits":
        del sys.modules[name]


def test_three_processes_learn_the_digits(folder):
    output = subprocess.check_output([sys.executable, ROOT / "examples/mnist/run.py", "--data", folder], text=True)
    assert float(output.splitlines()[-1].removeprefix("test_accuracy=")) > 0.7


@pytest.mark.parametrize("network", ["mlp", "lenet"])
def test_an_epoch_on_shares_is_within_a_point_of_plaintext(benchmark, folder, network):
    train, options = benchmark["train"], argparse.Namespace(data=folder, rows=None, epochs=1, seed=1)
    train.BATCH = 48  # more steps for the same work
    digits = [{"image": images, "label": labels} for images, labels in train.chosen_digits(options)]

    def on_shares():
        shared = [{name: mpc.share(column) for name, column in part.items()} for part in digits]
        return train.fit(train.build(network, 1), mpc.Executor().run, *shared, options, print).reveal()

    plain = train.fit(train.build(network, 1), benchmark["PlainExecutor"]().run, *digits, options, print)
    assert plain > 0.3  # guessing scores 0.1
    assert seeded(on_shares)[0] == pytest.approx(plain, abs=0.01)


def test_idx_files_load_as_they_were_written(tmp_path):
    pixels, labels = np.random.default_rng(0).integers(0, 256, (10, 28, 28)), np.arange(10)
    write_idx(tmp_path, pixels, labels)
    training, testing = split(load_digits(tmp_path))
    np.testing.assert_array_equal(testing.images[:, 0], pixels[::5] / 255)
    assert training.labels.tolist() == [1, 2, 3, 4, 6, 7, 8, 9]


@pytest.mark.parametrize(("suffix", "message"), [("", "not a whole idx file"), (".gz", "cannot be read")])
def test_missing_and_cut_files_are_named(tmp_path, suffix, message):
    with pytest.raises(SystemExit, match="has no file t10k-images"):
        load_digits(tmp_path)
    write_idx(tmp_path, np.ones((2, 28, 28)), np.ones(2), suffix)
    path = tmp_path / f"t10k-images-idx3-ubyte{suffix}"
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(SystemExit, match=message):
        load_digits(tmp_path)
