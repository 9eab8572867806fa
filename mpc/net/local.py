"""How parties on one machine get their cluster and keys: from the launcher, or from party 0."""

import contextlib
import os
import secrets
import shutil
import socket
import stat
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mpc.errors import InvalidValueError, NetworkError
from mpc.net.address import Address
from mpc.net.cluster import Cluster, FilePath, Key, Party, check_role
from mpc.net.network import ROLES, check_timeout
from mpc.net.sockets import listen_error

_LOOPBACK = "127.0.0.1"
_PORT_BLOCKS = range(20000, 32000, 8)  # below the ports that systems hand to outgoing connections
_POLL_SECONDS = 0.02
_LINE_BYTES = 4096
_READY = "ready"


@dataclass(frozen=True)
class Seat:
    """All that a party needs in order to connect."""

    role: int
    cluster: Cluster
    key: Key
    check: bool = False


def seat_variables(role: int, cluster: FilePath, key: FilePath, *, check: bool) -> dict[str, str]:
    """The environment that `from_launcher` reads."""
    return {
        "MPC_ROLE": str(role),
        "MPC_CLUSTER": os.path.abspath(cluster),
        "MPC_KEY_FILE": os.path.abspath(key),
        "MPC_CHECK": "1" if check else "",
    }


def is_launched() -> bool:
    return all(os.environ.get(name) for name in ("MPC_ROLE", "MPC_CLUSTER", "MPC_KEY_FILE"))


def from_launcher() -> Seat | None:
    """The seat that `mpc run` gave this process, or None if it was started another way."""
    if not is_launched():
        return None
    role, cluster, key = os.environ["MPC_ROLE"], os.environ["MPC_CLUSTER"], os.environ["MPC_KEY_FILE"]
    if role not in map(str, ROLES):
        raise InvalidValueError(f"MPC_ROLE is {role!r}: unset it, and let `mpc run` supply the role")
    return Seat(int(role), Cluster.read(cluster), Key.read(key), os.environ.get("MPC_CHECK") == "1")


def cluster_path(folder: Path) -> Path:
    return folder / "cluster.toml"


def key_path(folder: Path, role: int) -> Path:
    return folder / f"party{role}.key"


@contextlib.contextmanager
def free_ports() -> Iterator[list[int]]:
    """Three ports that are free, each with its successor. Meanwhile no other caller gets them."""
    for _ in range(100):
        first = secrets.choice(_PORT_BLOCKS)
        try:
            claim = socket.create_server((_LOOPBACK, first))  # stands for the whole block
        except OSError:
            continue
        with claim:
            if all(map(_is_free, range(first + 1, first + 7))):
                yield [first + 1 + 2 * role for role in ROLES]
                return
    raise NetworkError(f"found no free ports from {_PORT_BLOCKS.start} to {_PORT_BLOCKS.stop} on {_LOOPBACK}")


def _is_free(port: int) -> bool:
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def throwaway_cluster(prefix: str = "mpc-run-") -> Iterator[Path]:
    """A folder that only this user can open, with a cluster on loopback and its three keys."""
    with free_ports() as ports, tempfile.TemporaryDirectory(prefix=prefix) as name:
        folder, keys = Path(name), [Key.generate() for _ in ROLES]
        cluster = Cluster.of(Party(role, Address(_LOOPBACK, ports[role]), keys[role].public) for role in ROLES)
        cluster_path(folder).write_text(cluster.text(), encoding="utf-8")
        for role in ROLES:
            keys[role].write(key_path(folder, role))
        yield folder


def rendezvous(role: int, port: int, timeout: float) -> Seat:
    """Find the two other processes of this user that give the same `port`.

    Party 0 listens there and tells any caller the name of a throwaway folder, which only this user can open.
    A party takes its seat by removing its key from the folder.
    """
    check_role(role)
    check_timeout(timeout)
    if not str(port).isdecimal() or not 0 < int(port) < 1 << 16:
        raise InvalidValueError(f"the port must be a number from 1 to 65535, not {port!r}")
    return _host(int(port), timeout) if role == 0 else _visit(role, int(port), timeout)


def _prefix(port: int) -> str:
    return f"mpc-port-{port}-"


def _is_private(folder: Path) -> bool:
    try:
        status = folder.lstat()
    except (OSError, ValueError):
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def _take_seat(folder: Path, role: int) -> Seat:
    seat = Seat(role, Cluster.read(cluster_path(folder)), Key.read(key_path(folder, role)))
    key_path(folder, role).unlink()
    return seat


def _absence(roles: list[int], port: int, timeout: float) -> str:
    names = " and ".join(f"party {role}" for role in roles)
    return f"{names} did not come to port {port} within {timeout:g} s: start all three, as one user, with that port"


def _host(port: int, timeout: float) -> Seat:
    deadline = time.monotonic() + timeout
    try:
        server = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise listen_error(Address(_LOOPBACK, port), error.errno or 0) from None
    with contextlib.ExitStack() as open_callers:
        callers = []
        with server:
            for stale in filter(_is_private, Path(tempfile.gettempdir()).glob(f"{_prefix(port)}*")):
                shutil.rmtree(stale, ignore_errors=True)  # we hold the port, so whoever made it has crashed
            with throwaway_cluster(_prefix(port)) as folder:
                seat = _take_seat(folder, 0)
                server.settimeout(_POLL_SECONDS)
                while (absent := [r for r in ROLES if key_path(folder, r).exists()]) and time.monotonic() < deadline:
                    with contextlib.suppress(OSError):
                        callers.append(open_callers.enter_context(server.accept()[0]))
                        callers[-1].sendall(os.fsencode(folder) + b"\n")
        verdict = _absence(absent, port, timeout) if absent else _READY
        for caller in callers:
            with contextlib.suppress(OSError):
                caller.sendall(f"{verdict}\n".encode())
    if absent:
        raise NetworkError(verdict)
    return seat


def _visit(role: int, port: int, timeout: float) -> Seat:
    with _call(port, timeout) as host, host.makefile("rb") as lines:
        folder = Path(_read_line(lines) or "")
        if not (folder.name.startswith(_prefix(port)) and _is_private(folder)):
            raise NetworkError(f"port {port} is busy with something other than this user's party 0: choose another")
        if not key_path(folder, role).exists():
            raise NetworkError(f"another process is already party {role} on port {port}: give each its own role")
        seat = _take_seat(folder, role)
        verdict = _read_line(lines)
    if verdict is None:
        raise NetworkError(_absence([3 - role], port, timeout))
    if verdict != _READY:
        raise NetworkError(verdict or f"party 0 left port {port} before all three had come: start it again")
    return seat


def _read_line(lines: BinaryIO) -> str | None:
    """Empty if the other side has gone, and None if it stays silent."""
    try:
        return os.fsdecode(lines.readline(_LINE_BYTES).removesuffix(b"\n"))
    except TimeoutError:
        return None
    except OSError:
        return ""


def _call(port: int, timeout: float) -> socket.socket:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            return socket.create_connection((_LOOPBACK, port), timeout)
        time.sleep(_POLL_SECONDS)
    raise NetworkError(_absence([0], port, timeout))
