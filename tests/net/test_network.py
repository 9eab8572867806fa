"""What both networks promise."""

import numpy as np
import pytest

from mpc.errors import NetworkError
from mpc.net import memory
from mpc.net.frames import CHUNK_BYTES
from tests.net.wire import TAG, exchange, outcomes, start, take, together


@pytest.fixture(params=["memory", "tcp"])
def parties(request, deployment):
    return memory.networks() if request.param == "memory" else deployment.join_all()


def test_parts_arrive_joined_writable_and_aligned(parties):
    rng = np.random.default_rng(0)
    edges = [1 << 16, CHUNK_BYTES, 2 * CHUNK_BYTES]
    for size in [0, 1, 7, 4096, *(edge + step for edge in edges for step in (-1, 0, 1))]:
        content = rng.integers(0, 256, size, np.uint8)
        parties[0].send(1, TAG, np.split(content, np.sort(rng.integers(0, size + 1, 3))))
        tag, received = parties[1].receive(0, 20)
        assert tag == TAG and received.dtype == np.uint8 and np.array_equal(received, content)
        assert received.flags.writeable and (size == 0 or received.ctypes.data % 8 == 0)


@pytest.mark.parametrize("rows", [2, 100_000])
def test_parts_may_have_any_dtype_and_shape(parties, rows):
    parts = [np.ones((rows, 3), np.uint64), np.zeros((0, 4)), np.array(5), np.ones(3, bool), np.ones(2, np.uint16)]
    parts[0].flags.writeable = False
    parties[2].send(0, TAG, parts)
    parties[2].send(0, TAG, [])
    assert take(parties[0], 2).tobytes() == b"".join(part.tobytes() for part in parts)
    assert take(parties[0], 2).size == 0


@pytest.mark.parametrize("words", [10, 50_000, 400_000])
def test_a_part_may_be_overwritten_once_sent(parties, words):
    part = np.empty(words, np.int64)
    for value in range(5):
        part[:] = value
        parties[0].send(1, TAG, [part])
    assert [set(np.unique(take(parties[1], 0).view(np.int64))) for _ in range(5)] == [{value} for value in range(5)]


@pytest.mark.parametrize("patience", [0, 0.05])
def test_receive_gives_up_and_can_be_repeated(parties, patience):
    assert parties[0].receive(1, patience) is None
    together(exchange, parties)


def test_each_pair_has_its_own_key(parties):
    pairs = [(0, 1), (0, 2), (1, 2)]
    assert all(parties[a].pair_keys[b] == parties[b].pair_keys[a] for a, b in pairs)
    keys = {parties[a].pair_keys[b] for a, b in pairs} | {party.common_key for party in parties}
    assert len(keys) == 4 and {len(key) for key in keys} == {16}
    assert parties[0].link == parties[1].link == parties[2].link


def test_ask_returns_the_status_of_a_party_that_is_not_receiving(parties):
    parties[1].status = lambda: bytes(range(256)) * 4096
    assert parties[0].ask(1) == bytes(range(256)) * 4096
    assert parties[0].ask(2) == b""


def test_abort_wakes_the_peers_with_its_cause(parties):
    waiting = [start(take, parties[0], 1), start(take, parties[1], 0)]
    parties[2].abort("it ran out of café")
    parties[2].abort("harmless")
    assert [(type(error), str(error)) for error in outcomes(waiting)] == [
        (NetworkError, "party 2 stopped: it ran out of café")
    ] * 2
    with pytest.raises(NetworkError, match="café"):
        parties[0].send(1, TAG, [])
    with pytest.raises(NetworkError, match="closed"):
        parties[2].send(1, TAG, [])


def test_a_closed_peer_delivers_what_it_sent_and_then_raises(parties):
    parties[0].send(1, TAG, [np.arange(500_000)])
    closing = start(parties[0].close)
    assert take(parties[1], 0).view(np.int64)[-1] == 499_999
    with pytest.raises(NetworkError, match="party 0 has finished"):
        take(parties[1], 0)
    outcomes([closing])


def test_close_discards_unread_messages_and_is_final(parties):
    parties[0].send(1, TAG, [np.arange(500_000)])
    together(lambda party: party.close(), parties)
    parties[0].close()
    parties[0].abort("harmless")
    with pytest.raises(NetworkError, match="closed"):
        parties[0].receive(1, 1)


def test_a_seed_fixes_the_keys_in_memory():
    keys = [memory.networks(seed)[0].common_key for seed in (0, 0, 1, None, None)]
    assert keys[0] == keys[1] and len(set(keys)) == 4
