"""The data channel: sealed frames, sent and received by the script's own thread.

A party sends through the socket that listens on its data port, and receives through one connection to each peer's.
So a receive reads from the wanted peer alone, the other's frames wait in bounded queues, and full queues hold their
sender back. Only where that would deadlock does a party read ahead: see `DataChannel._stall`.
"""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import zmq
from numpy.typing import NDArray

from mpc.errors import NetworkError
from mpc.net.address import Address
from mpc.net.control import Control, Peer
from mpc.net.frames import MAX_FRAME_BYTES, DamagedError, EndedError, Frame, Opener, Sealer
from mpc.net.network import Message, left_error
from mpc.net.sockets import Socket, Sockets, dial, listen, sender_of

_DOMAIN = b"data"
_QUEUE_FRAMES = 32  # at each end; the kernel's buffers, which size themselves, keep a long link full
_TICK_MS = 20  # how long a socket blocks before failures and deadlocks are looked for
_HANDSHAKE_BYTES = 1024
_CAUSE_SECONDS = 2.0  # for the control channel to learn why a data connection has gone
_MORE, _NO_WAIT = int(zmq.SNDMORE), int(zmq.NOBLOCK)
# The compiled methods, without the Python wrappers that `zmq.Socket` puts round them.
_send: Any = zmq.backend.Socket.send
_receive: Any = zmq.backend.Socket.recv


class Lane:
    """The frames to and from one peer."""

    sealer: Sealer
    opener: Opener

    def __init__(self, peer: Peer, inbox: Socket) -> None:
        self.peer = peer
        self.inbox = inbox
        self.route = b""
        self.read_ahead: deque[Frame] = deque()
        self.overdue: tuple[int, float] = (-1, 0.0)
        """The number of frames that had arrived when more were known to be on the way, and since when."""


class DataChannel:
    def __init__(self, sockets: Sockets, control: Control, listener: Address) -> None:
        self._control = control
        self._outbox = sockets.open(
            zmq.ROUTER,
            plain_server=True,
            zap_domain=_DOMAIN,
            router_mandatory=True,
            maxmsgsize=_HANDSHAKE_BYTES,
            sndhwm=_QUEUE_FRAMES,
            sndtimeo=_TICK_MS,
            rcvtimeo=_TICK_MS,
        )
        listen(self._outbox, listener)
        self.lanes: dict[int, Lane] = {}
        for role, peer in control.peers.items():
            # A token crosses the data port in the clear, so it is good for one connection.
            sockets.admit(_DOMAIN, peer.token.encode(), str(role), once=True)
            inbox = sockets.open(zmq.DEALER, maxmsgsize=MAX_FRAME_BYTES, rcvhwm=_QUEUE_FRAMES, rcvtimeo=_TICK_MS)
            self.lanes[role] = Lane(peer, inbox)

    def open(self, role: int, address: Address, sending_key: bytes, receiving_key: bytes) -> None:
        lane = self.lanes[role]
        lane.sealer = Sealer(sending_key)
        lane.opener = Opener(receiving_key, partial(self._next_frame, lane))
        lane.peer.frames_sent = lambda: lane.sealer.count
        lane.inbox.plain_username = b"party"
        lane.inbox.plain_password = lane.peer.hello["token"].encode()
        dial(lane.inbox, address)
        lane.inbox.send(b"")  # tells the peer which of its connections is ours

    def accept(self, seconds: float) -> list[int]:
        """Wait for both peers to connect to our data port, and return the roles of those that did not."""
        deadline = time.monotonic() + seconds
        while (missing := [r for r, lane in self.lanes.items() if not lane.route]) and time.monotonic() < deadline:
            self._raise_failure()
            if self._outbox.poll(_TICK_MS):
                route, *_, greeting = self._outbox.recv_multipart(copy=False)
                self.lanes[int(sender_of(greeting))].route = route.bytes
        return missing

    def send(self, peer: int, tag: bytes, parts: Sequence[NDArray[Any]]) -> None:
        if self._control.failure is not None:
            self._raise_failure()
        lane = self.lanes[peer]
        for frame in lane.sealer.seal(tag, parts):
            try:
                _send(self._outbox, lane.route, _MORE | _NO_WAIT)
            except zmq.ZMQError:
                self._wait_for_room(lane)
            _send(self._outbox, frame)

    def receive(self, peer: int, patience: float) -> Message | None:
        if self._control.failure is not None:
            self._raise_failure()
        lane = self.lanes[peer]
        frame = self._wait_for_frame(lane, patience)
        if frame is None:
            return None
        try:
            return lane.opener.open(frame)
        except DamagedError:
            raise self._damaged(lane) from None
        except EndedError:
            raise self._control.fail(str(left_error(peer))) from None

    def finish(self) -> None:
        """Mark the end of our messages, and discard the peers' up to their ends."""
        for lane in self.lanes.values():
            self._wait_for_room(lane)
            _send(self._outbox, lane.sealer.end())
        for lane in self.lanes.values():
            try:
                while True:
                    lane.opener.open(self._next_frame(lane))
            except DamagedError:
                raise self._damaged(lane) from None
            except EndedError:
                continue

    def _wait_for_room(self, lane: Lane) -> None:
        """Start a frame for the peer as soon as its queue has room. The peer may be waiting to send to us as well."""
        self._read_ahead(lane)
        if self._start_frame(lane, 0):
            return
        with self._stall(lane) as third:
            while not self._start_frame(lane, _NO_WAIT if self._read_ahead(lane) | self._unblock(lane, third) else 0):
                self._raise_failure()

    def _start_frame(self, lane: Lane, flags: int) -> bool:
        try:
            _send(self._outbox, lane.route, _MORE | flags)
        except zmq.Again:
            return False
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            self._control.wait(lambda: False, _CAUSE_SECONDS)
            raise self._control.fail(f"the data connection to {lane.peer.party} was lost: run again") from None
        return True

    def _next_frame(self, lane: Lane) -> Frame:
        frame = self._wait_for_frame(lane, math.inf)
        assert frame is not None
        return frame

    def _wait_for_frame(self, lane: Lane, patience: float) -> Frame | None:
        if lane.read_ahead:
            return lane.read_ahead.popleft()
        try:
            return memoryview(_receive(lane.inbox, 0 if patience else _NO_WAIT, False))
        except zmq.Again:
            deadline = time.monotonic() + patience - _TICK_MS / 1000
        with self._stall(lane) as third:
            while True:
                self._raise_failure()
                flags = _NO_WAIT if self._unblock(lane, third) or time.monotonic() >= deadline else 0
                try:
                    return memoryview(_receive(lane.inbox, flags, False))
                except zmq.Again:
                    self._check_progress(lane)
                if time.monotonic() >= deadline:
                    return None

    @contextmanager
    def _stall(self, lane: Lane) -> Iterator[Lane]:
        """Tell the third party, whose lane this yields, that we wait for the peer of `lane`.

        If the third party is waiting for us, it then takes in what that peer sends, which breaks a circle of three.
        """
        (third,) = (other for other in self.lanes.values() if other is not lane)
        self._control.tell(third.peer, "stalled", on_third=True)
        try:
            yield third
        finally:
            self._control.tell(third.peer, "stalled", on_third=False)

    def _unblock(self, awaited: Lane, third: Lane) -> bool:
        return awaited.peer.stalled_on_third and self._read_ahead(third)

    def _read_ahead(self, lane: Lane) -> bool:
        """Empty the lane's queue into memory, and return whether there was anything."""
        before = len(lane.read_ahead)
        while len(lane.read_ahead) < before + _QUEUE_FRAMES and lane.inbox.poll(0):
            lane.read_ahead.append(memoryview(_receive(lane.inbox, 0, False)))
        self._check_progress(lane)
        return len(lane.read_ahead) > before

    def _check_progress(self, lane: Lane) -> None:
        """Fail if frames that the peer has announced on the control channel stay away."""
        arrived, timeout = lane.opener.count + len(lane.read_ahead), self._control.timeout
        if lane.peer.frames_announced <= arrived:
            return
        if lane.overdue[0] != arrived:
            lane.overdue = arrived, time.monotonic()
        elif time.monotonic() > lane.overdue[1] + timeout:
            raise self._control.fail(
                f"the data port of {lane.peer.party} was silent for {timeout:g} s although that party has sent more: "
                "check the network and any firewall"
            )

    def _damaged(self, lane: Lane) -> NetworkError:
        return self._control.fail(
            f"a message from {lane.peer.party} was altered, repeated or cut on the way: "
            "check what lies between the parties, and run again"
        )

    def _raise_failure(self) -> None:
        if self._control.failure is not None:
            raise NetworkError(self._control.failure)
