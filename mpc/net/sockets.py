"""ZeroMQ sockets that admit known peers only, through CURVE and ZAP (ZeroMQ RFCs 26 and 27)."""

import errno
import os
import socket as system_socket

import zmq

from mpc.errors import NetworkError
from mpc.net.address import Address
from mpc.net.cluster import Key

Socket = zmq.Socket[bytes]


class Sockets:
    """A ZeroMQ context, its sockets, and the gate that every incoming connection must pass.

    The owner polls `gate` and calls `answer_gate`. Each listener has a domain, with its own list of guests.
    """

    def __init__(self) -> None:
        self._context: zmq.Context[Socket] = zmq.Context()
        self._opened: list[Socket] = []
        self._guests: dict[tuple[bytes, bytes], tuple[bytes, bool]] = {}
        self.refusals = 0
        self.gate = self.open(zmq.REP)
        self.gate.bind("inproc://zeromq.zap.01")

    def open(self, kind: int, **options: int | bytes) -> Socket:
        socket = self._context.socket(kind)
        self._opened.append(socket)
        socket.linger = 0
        for name, value in options.items():
            setattr(socket, name, value)
        return socket

    def curve_server(self, kind: int, key: Key, domain: bytes, **options: int | bytes) -> Socket:
        return self.open(kind, curve_server=True, curve_secretkey=key.secret, zap_domain=domain, **options)

    def curve_client(self, kind: int, key: Key, server: bytes, **options: int | bytes) -> Socket:
        return self.open(
            kind, curve_secretkey=key.secret, curve_publickey=key.public, curve_serverkey=server, **options
        )

    def watch(self, socket: Socket, events: int) -> Socket:
        """A socket from which `next_event` reads what happens to the connections of `socket`."""
        endpoint = f"inproc://events.{len(self._opened)}"
        monitor = self.open(zmq.PAIR, rcvhwm=0)
        socket.monitor(endpoint, events)
        monitor.connect(endpoint)
        return monitor

    def admit(self, domain: bytes, credential: bytes, name: str, *, once: bool = False) -> None:
        """Let in the holder of a CURVE public key or a PLAIN password."""
        self._guests[domain, credential] = name.encode(), once

    def answer_gate(self) -> None:
        version, request, domain, *_, credential = self.gate.recv_multipart()
        name, once = self._guests.get((domain, credential), (b"", False))
        if once:
            del self._guests[domain, credential]
        self.refusals += not name
        self.gate.send_multipart([version, request, b"200" if name else b"400", b"", name, b""])

    def close(self) -> None:
        """Returns once the ports are free. No other thread may be using a socket."""
        for socket in reversed(self._opened):
            if not socket.closed:
                socket.monitor(None)  # an event for a closed monitor would block ZeroMQ's thread for good
        for socket in self._opened:
            socket.close()
        self._context.term()


def sender_of(frame: zmq.Frame) -> str:
    """The name under which the frame's sender was admitted."""
    return str(frame.get("User-Id"))


def next_event(monitor: Socket) -> int:
    return int(memoryview(monitor.recv_multipart()[0][:2]).cast("H")[0])


def listen(socket: Socket, address: Address) -> None:
    try:
        numeric = address.resolved()
        socket.ipv6 = ":" in numeric.host
        socket.bind(f"tcp://{numeric}")
    except system_socket.gaierror:
        raise listen_error(address, errno.EADDRNOTAVAIL) from None
    except zmq.ZMQError as error:
        raise listen_error(address, error.errno or errno.EINVAL) from None


def listen_error(address: Address, code: int) -> NetworkError:
    if code == errno.EADDRINUSE:
        return NetworkError(
            f"port {address.port} on {address.host} is busy: stop the program that uses it, or choose another port"
        )
    return NetworkError(
        f"cannot listen on {address} ({os.strerror(code)}): set `listen` in this party's block of the cluster file "
        "to an address and port of this machine"
    )


def dial(socket: Socket, numeric: Address) -> None:
    """Connect in the background, and keep trying until somebody listens."""
    socket.ipv6 = ":" in numeric.host
    socket.reconnect_ivl = 5
    socket.reconnect_ivl_max = 80
    socket.connect(f"tcp://{numeric}")
