"""The network between three processes: joins the control and data channels into one `Network`."""

import socket
import threading
import time
from collections.abc import Callable, Mapping

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from mpc.errors import DisagreementError, NetworkError
from mpc.net import survey
from mpc.net.address import Address
from mpc.net.cluster import Cluster, Key, Party
from mpc.net.control import Control, Peer
from mpc.net.data import DataChannel
from mpc.net.network import KEY_BYTES, LAN, check_timeout, closed_error, stopped_error
from mpc.net.sockets import Sockets
from mpc.version import __version__

_NOTICE_SECONDS = 1.0


def connect(cluster: Cluster, role: int, key: Key, *, terms: Mapping[str, object], timeout: float) -> "TcpNetwork":
    """Meet the two peers. All must have the same release, cluster file and `terms`, which are compared as text.

    `timeout` is how many seconds a peer may take to start, and how long it may later be silent.
    """
    cluster.check_key(role, key)
    check_timeout(timeout)
    sockets = Sockets()
    try:
        network = TcpNetwork(sockets, cluster, role, key, _all_terms(cluster, terms), timeout)
    except BaseException:
        sockets.close()
        raise
    try:
        network.meet()
    except BaseException as error:
        network.abort(str(error) or type(error).__name__)
        raise
    return network


class TcpNetwork:
    def __init__(
        self, sockets: Sockets, cluster: Cluster, role: int, key: Key, terms: dict[str, str], timeout: float
    ) -> None:
        self.role = role
        self.link = LAN
        self.pair_keys: dict[int, bytes] = {}
        self.common_key = b""
        self.status: Callable[[], bytes] = bytes
        self._party = cluster.parties[role]
        self._terms = terms
        self._closed = False
        self._sockets = sockets
        self._control = Control(sockets, cluster, role, key, terms, timeout)
        self._control.status = lambda: self.status()
        self._data = DataChannel(sockets, self._control, self._party.listener.next_port)
        self.send = self._data.send
        self.receive = self._data.receive

    def meet(self) -> None:
        control, timeout = self._control, self._control.timeout
        deadline = time.monotonic() + timeout
        addresses = {role: _resolve(peer.party, deadline) for role, peer in control.peers.items()}
        control.start(addresses, {role: lane.inbox for role, lane in self._data.lanes.items()})
        control.wait(lambda: all(peer.joined for peer in control.peers.values()), deadline - time.monotonic())
        if control.failure is None or all(peer.hello for peer in control.peers.values()):
            self._compare_terms()
        if absent := [self._absence(peer) for peer in control.peers.values() if not peer.joined]:
            raise control.fail("\n".join(absent))
        self._open_data(addresses)
        self.link = survey.profile(self)

    def report_unnoticed_failure(self, report: Callable[[NetworkError], object]) -> None:
        """Call `report` from another thread if the network has failed and the script is too busy to find out."""

        def look(cause: str) -> None:
            if not self._closed:
                report(NetworkError(cause))

        def look_later(cause: str) -> None:
            timer = threading.Timer(_NOTICE_SECONDS, look, [cause])
            timer.daemon = True
            timer.start()

        self._control.on_failure = look_later

    def ask(self, peer: int) -> bytes | None:
        return self._control.ask(self._control.peers[peer])

    def abort(self, cause: str) -> None:
        if not self._closed:
            self._control.fail(str(closed_error()), for_peers=str(stopped_error(self.role, cause)))
            self._release()

    def close(self) -> None:
        try:
            if self._control.failure is None:
                self._data.finish()
                self._control.say_goodbye()
        finally:
            self._release()

    def _release(self) -> None:
        if not self._closed:
            self._closed = True
            self._control.stop()
            self._control.failure = self._control.failure or str(closed_error())
            self._sockets.close()

    def _compare_terms(self) -> None:
        terms = {role: peer.hello["terms"] for role, peer in self._control.peers.items() if peer.hello}
        terms[self.role] = self._terms
        for name in (*self._terms, *(name for theirs in terms.values() for name in theirs)):
            values = {role: str(terms[role].get(name, "none")) for role in sorted(terms)}
            if len(set(values.values())) > 1:
                sides = ", ".join(f"party {role} has {value}" for role, value in values.items())
                raise DisagreementError(f"the parties differ in {name} ({sides}): make it the same at all three")

    def _absence(self, peer: Peer) -> str:
        if peer.reached:
            cure = f"it is running, so check that it can reach {self._party.address} through the firewalls"
        elif peer.hello:
            cure = "it reaches this party, so check its address and its firewall"
        elif peer.answered:
            cure = "something answers there without that party's key, so check its address and its cluster file"
        elif self._sockets.refusals:
            cure = "somebody with an unknown key was refused, so check that it has this cluster file"
        else:
            cure = "check that it is running and has this cluster file"
        return f"{peer.party} did not connect within {self._control.timeout:g} s: {cure}"

    def _open_data(self, addresses: Mapping[int, Address]) -> None:
        control, me = self._control, self.role
        commons = {role: peer.hello["common"] for role, peer in control.peers.items()}
        self.common_key = _derive({me: control.common, **commons}, "common")
        for role, peer in control.peers.items():
            halves = {me: peer.pair, role: peer.hello["pair"]}
            self.pair_keys[role] = _derive(halves, "pair")
            sending, receiving = _derive(halves, f"from {me}"), _derive(halves, f"from {role}")
            self._data.open(role, addresses[role].next_port, sending, receiving)
        if missing := self._data.accept(control.timeout):
            raise control.fail(
                f"{control.peers[missing[0]].party} did not reach the data port {self._party.address.next_port} "
                f"within {control.timeout:g} s: open that port too"
            )


def _all_terms(cluster: Cluster, terms: Mapping[str, object]) -> dict[str, str]:
    """Where a party listens is its own business, so that is left out."""
    combined = {"the release of mpc": __version__}
    for party in cluster.parties:
        combined[f"the cluster file's address for party {party.role}"] = str(party.address)
        combined[f"the cluster file's key for party {party.role}"] = party.public_key.hex()
    return combined | {name: str(value) for name, value in terms.items()}


def _resolve(party: Party, deadline: float) -> Address:
    """Keeps trying, since a container's name exists only once it has started."""
    while True:
        try:
            return party.address.resolved()
        except socket.gaierror as error:
            if time.monotonic() >= deadline:
                raise NetworkError(f"the host of {party} is not known ({error.strerror}): check its name") from None
            time.sleep(0.2)


def _derive(secrets: Mapping[int, str], purpose: str) -> bytes:
    joined = " ".join(secrets[role] for role in sorted(secrets))
    return HKDF(SHA256(), KEY_BYTES, salt=None, info=purpose.encode()).derive(joined.encode())
