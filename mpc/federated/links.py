"""A trainer's three outward connections, and what each party last said of the round."""

import socket as system_socket
import time
from collections.abc import Iterator

import zmq

from mpc.errors import InvalidValueError, NetworkError
from mpc.federated.messages import MAX_FRAME_BYTES, Kind, Message, decode
from mpc.net.cluster import Cluster, Key, Party
from mpc.net.network import ROLES
from mpc.net.sockets import Socket, Sockets, dial

_HELLO_SECONDS = 0.5


class Links:
    """ZeroMQ reconnects by itself and may lose messages in doing so, so the trainer keeps saying hello."""

    def __init__(self, cluster: Cluster, key: Key, timeout: float) -> None:
        self._parties, self._public, self.timeout = cluster.parties, key.public.hex(), timeout
        self._sockets, self._poller = Sockets(), zmq.Poller()
        self._lines: list[Socket] = []
        self._refusals: list[Socket] = []
        self.status = [Message(Kind.IDLE) for _ in ROLES]
        """Each party's latest OPEN, IDLE or FINISHED."""
        try:
            for party in self._parties:
                self._call(party, key)
        except BaseException:
            self.close()
            raise

    @property
    def finished(self) -> bool:
        """One party alone cannot end the federation."""
        return sum(status.kind == Kind.FINISHED for status in self.status) >= 2

    def send(self, role: int, message: Message) -> None:
        self._lines[role].send(message.encode())

    def listen(self) -> Iterator[list[tuple[int, Message]]]:
        """Again and again, what has come from which role, or nothing after a short wait. Ends when `finished`."""
        heard, greeted, patience = [time.monotonic()] * len(ROLES), 0.0, 0.0
        while not self.finished:
            if time.monotonic() >= greeted + _HELLO_SECONDS:
                greeted = time.monotonic()
                for role in ROLES:
                    self.send(role, Message(Kind.HELLO))
            arrived, patience = list(self._receive(patience)), _HELLO_SECONDS
            for role, _ in arrived:
                heard[role] = time.monotonic()
            yield arrived
            if time.monotonic() > min(heard) + self.timeout and not self.finished:
                raise NetworkError(
                    f"{self._parties[heard.index(min(heard))]} did not answer within {self.timeout:g} s: "
                    "check that it is running rounds, and that this is the cluster file from its federation's folder"
                )

    def close(self) -> None:
        self._sockets.close()

    def _call(self, party: Party, key: Key) -> None:
        try:
            address = party.address.resolved()
        except system_socket.gaierror as error:
            raise NetworkError(f"the host of {party} is not known ({error.strerror}): check its name") from None
        line = self._sockets.curve_client(
            zmq.DEALER, key, party.public_key, sndhwm=0, rcvhwm=0, maxmsgsize=MAX_FRAME_BYTES, tcp_keepalive=1
        )
        self._lines.append(line)
        self._refusals.append(self._sockets.watch(line, zmq.EVENT_HANDSHAKE_FAILED_AUTH))
        dial(line, address)
        for socket in (line, self._refusals[-1]):
            self._poller.register(socket, zmq.POLLIN)

    def _receive(self, patience: float) -> Iterator[tuple[int, Message]]:
        ready = dict(self._poller.poll(round(1000 * patience)))
        for party, line, refusal in zip(self._parties, self._lines, self._refusals, strict=True):
            if refusal in ready:
                raise NetworkError(f"{party} does not know the key {self._public}: have all three parties list it")
            while line in ready and line.poll(0):
                try:
                    message = decode(line.recv())
                except InvalidValueError as error:
                    raise NetworkError(f"{party} cannot be understood: {error}") from None
                if message.kind in (Kind.OPEN, Kind.IDLE, Kind.FINISHED):
                    self.status[party.role] = message._replace(body=b"")
                yield party.role, message
