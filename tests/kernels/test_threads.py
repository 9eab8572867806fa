import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mpc_kernels import threads
from mpc_kernels.convolution import cross_convolve, cross_filter_gradient, cross_input_gradient
from mpc_kernels.matmul import cross_matmul
from tests.kernels.products import shares_of, words


@pytest.fixture(autouse=True)
def count_not_chosen(monkeypatch):
    monkeypatch.setattr(threads, "_count", 0)
    monkeypatch.delenv("MPC_THREADS", raising=False)


def test_the_count_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("MPC_THREADS", "5")
    assert threads.count() == 5


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="this system has no CPU affinity")
def test_the_default_is_every_available_core():
    assert threads.count() == len(os.sched_getaffinity(0))


@pytest.mark.parametrize("setting", ["0", "-2", "many", "1.5"])
def test_a_bad_setting_is_named(monkeypatch, setting):
    monkeypatch.setenv("MPC_THREADS", setting)
    with pytest.raises(ValueError, match="MPC_THREADS"):
        threads.count()


def test_only_large_products_use_threads():
    threads.set_count(4)
    assert [threads.worth_using(side**3) for side in (100, 1000)] == [1, 4]


def test_parts_run_side_by_side_and_their_errors_reach_the_caller():
    threads.set_count(3)
    barrier = threading.Barrier(3, timeout=60)

    def task(part):
        barrier.wait()
        if part == 2:
            raise MemoryError

    with pytest.raises(MemoryError):
        threads.spread(task, 3)


@pytest.mark.parametrize(
    ("product", "x", "y", "arguments"),
    [
        (cross_matmul, (41, 30), (30, 40), ()),
        (cross_matmul, (40, 30), (30, 41), ()),
        (cross_matmul, (9, 301), (301, 9), ()),
        (cross_matmul, (1, 301), (301, 1), ()),
        (cross_matmul, (50, 1, 4, 9), (2, 9, 7), ()),
        (cross_convolve, (2, 3, 15, 9), (4, 3, 3, 3), ((2, 1), (1, 1))),
        (cross_input_gradient, (2, 20, 7, 7), (20, 3, 3, 3), ((9, 9), (1, 1), (0, 0))),
        (cross_input_gradient, (1, 20, 7, 7), (20, 1, 3, 3), ((9, 9), (1, 1), (0, 0))),
        (cross_filter_gradient, (11, 3, 9, 9), (11, 4, 7, 7), ((3, 3), (1, 1), (0, 0))),
    ],
)
def test_shares_do_not_depend_on_threads_even_with_three_callers_at_once(monkeypatch, product, x, y, arguments):
    rng = np.random.default_rng(0)
    x, y = words(rng, 3, *x), words(rng, 3, *y)
    expected = shares_of(product, x, y, *arguments)
    monkeypatch.setattr(threads, "_WORK_PER_THREAD", 1)
    threads.set_count(4)
    with ThreadPoolExecutor(3) as callers:
        for shares in callers.map(lambda _: shares_of(product, x, y, *arguments), range(3)):
            np.testing.assert_array_equal(shares, expected)
