"""Parties may run on different CPUs, so every tile must give the very same shares."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from mpc_kernels import tiles
from tests.kernels.products import words

# Importing the tiles alone keeps each compilation short.
PROGRAM = """
import sys
import numpy as np
from mpc_kernels import tiles
from tests.kernels.test_tiles import every_form
np.savez(sys.argv[1], side=tiles.SIDE, results=every_form())
"""
M, K, N = 35, 261, 19


def operands():
    rng = np.random.default_rng(0)
    return *words(rng, 2, M, K), *words(rng, 2, K, N)


def every_form():
    results = []
    for form in (tiles.PLAIN, tiles.DIFFERENCES, tiles.HALVES_AND_SUM, tiles.HALVES_AND_SECOND):
        for order in "CF":
            p, q, r, s = (np.asarray(array, order=order) for array in operands())
            result = np.zeros((M, N), np.uint64, order)
            x, y, z = (np.array(array.strides) // 8 for array in (p, r, result))
            axes = np.array([[[1, 0, 0, 0]], [[M, x[0], 0, z[0]]], [[N, 0, y[1], z[1]]], [[K, x[1], y[0], 0]]])
            tiles.accumulate(form, axes, p[0], q[0], r[0], s[0], result[0])
            results.append(result)
    return results


def by_numpy():
    p, q, r, s = operands()
    halves = ((p >> 1) + q) @ (r + 2 * s)
    return np.repeat([p @ r, (p - q) @ (r - s), halves + (p & 1) @ (r + s), halves + (p & 1) @ s], 2, axis=0)


def test_the_tile_of_this_cpu():
    np.testing.assert_array_equal(every_form(), by_numpy())


@pytest.mark.parametrize(
    ("features", "side"),
    # Asking for AVX-512DQ chooses the wide tile. Withdrawing AVX-512 then makes LLVM split it for any x86 CPU.
    [("", 4), ("+avx512dq,-avx512f,-sse3", 8)],
    ids=["generic", "wide"],
)
def test_the_tiles_of_other_cpus(tmp_path, pytestconfig, features, side):
    if features and platform.machine() != "x86_64":
        pytest.skip("the wide tile is only for x86")
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-c", PROGRAM, tmp_path / "out.npz"]
    subprocess.run(command, env=environment, cwd=pytestconfig.rootpath, check=True)
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["side"] == side
        np.testing.assert_array_equal(saved["results"], by_numpy())
