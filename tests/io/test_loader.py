import itertools
import threading

import pytest

import mpc
from mpc.io import DataLoader
from tests.net.wire import wait_for
from tests.parties import locally


def loader(reader, names=("x",), capacity=2):
    return DataLoader.from_generator(feed_list=list(names), capacity=capacity).set_batch_generator(reader)


def no_thread_is_left():
    return not any(thread.name == "mpc-loader" for thread in threading.enumerate())


def test_each_pass_yields_feeds_in_order():
    feeds = loader(lambda: zip(range(50), range(1, 51), strict=True), ("x", "y"))
    assert list(feeds()) == list(feeds) == [{"x": n, "y": n + 1} for n in range(50)]


@pytest.mark.parametrize("capacity", [1, 3])
def test_it_reads_just_so_far_ahead_and_stops_when_the_loop_is_left(capacity):
    read, closed = [], threading.Event()

    def reader():
        try:
            for n in itertools.count():
                read.append(n)
                yield n
        finally:
            closed.set()

    for _ in loader(reader, capacity=capacity)():
        wait_for(lambda: len(read) == capacity + 2, 10)
        break
    assert closed.wait(10)
    wait_for(no_thread_is_left, 10)
    assert len(read) == capacity + 2


def test_many_abandoned_passes_leave_no_thread():
    feeds = loader(lambda: range(3), capacity=1)
    for count in [0, 1, 2, 3] * 50:
        assert len(list(itertools.islice(feeds(), count))) == count
    wait_for(no_thread_is_left, 10)


def test_a_readers_error_comes_after_its_batches():
    feeds = loader(lambda: (1 / n for n in (1, 0)))()
    assert next(feeds) == {"x": 1}
    with pytest.raises(ZeroDivisionError):
        next(feeds)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: list(loader(lambda: [mpc.share(1.0)])), "thread of its own"),
        (lambda: list(loader(lambda: [(1, 2)])), "yields 2 at a time for the 1 feeds"),
        (lambda: loader([1]), "without calling it"),
        (lambda: loader(list, capacity=0), "capacity"),
        (lambda: DataLoader.from_generator(mpc.data("x", [1]), 1), "feed_list is a list"),
        (lambda: DataLoader.from_generator(["x"], 1)(), "set_batch_generator first"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(mpc.Error, match=message):
        locally(mistake)
