"""The ways to start a session."""

import atexit
import contextlib
import ctypes
import functools
import ipaddress
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from mpc.encoding import DEFAULT_FRACTION_BITS, check_fraction_bits
from mpc.errors import Error, InvalidValueError
from mpc.net import memory, tcp
from mpc.net.cluster import Cluster, FilePath, Key
from mpc.net.local import Seat, from_launcher, is_launched, rendezvous
from mpc.net.network import Network
from mpc.session.session import CURRENT, Session, check_party
from mpc_kernels import threads as kernel_threads

Result = TypeVar("Result")


def init(
    protocol: str = "aby3",
    role: int | None = None,
    host: str | None = None,
    server: str | None = None,
    port: int | None = None,
    *,
    cluster: FilePath | None = None,
    key: FilePath | None = None,
    local: bool = False,
    fraction_bits: int = DEFAULT_FRACTION_BITS,
    timeout: float = 60.0,
) -> None:
    """Start this party's session, in place of any earlier one. It closes by itself at exit.

    `init()` under `mpc run`; `init(role=, cluster=, key=)` for one party of a deployment; PaddleFL's
    `init("aby3", role, "localhost", server, port)` for three processes on this machine; `init(local=True)` for a
    single process with the values in view, which protects nothing.
    """
    if protocol != "aby3":
        raise InvalidValueError(f"the only protocol is 'aby3', not {protocol!r}: pass the other arguments by name")
    fraction_bits = check_fraction_bits(fraction_bits)
    if local and any(argument is not None for argument in (role, host, server, port, cluster, key)):
        raise InvalidValueError("a local session has no role, address or key: drop them, or drop local=True")
    if (earlier := CURRENT.get(None)) is not None:
        earlier.close()
    _prepare_process()
    if local:
        session = Session(None, fraction_bits)
    else:
        seat = _seat(role, (host, server), port, cluster, key, timeout)
        terms = {"fraction bits": fraction_bits, "mode": "--check" if seat.check else "secure"}
        network = tcp.connect(seat.cluster, seat.role, seat.key, terms=terms, timeout=timeout)
        if is_launched():  # its hook has the launcher stop this party
            network.report_unnoticed_failure(lambda error: sys.excepthook(type(error), error, None))
        session = Session(network, fraction_bits, in_view=seat.check)
    if session.in_view and session.role == 0:
        what = "A local session" if local else "--check"
        print(f"{what} has every value in view and protects nothing: use sample data only.", file=sys.stderr)
    CURRENT.set(session)
    atexit.register(_close_at_exit, session, getattr(sys, "last_value", None))


def _seat(
    role: int | None,
    hosts: Sequence[str | None],
    port: int | None,
    cluster: FilePath | None,
    key: FilePath | None,
    timeout: float,
) -> Seat:
    role, launched = None if role is None else check_party(role, "role"), from_launcher()
    if cluster is not None or key is not None:
        if role is None or cluster is None or key is None or port is not None:
            raise InvalidValueError("to join a cluster, give just these three: mpc.init(role=, cluster=, key=)")
        if launched and launched.check:
            raise InvalidValueError("--check would show real parties each other's values: call mpc.init() instead")
        return Seat(role, Cluster.read(cluster), Key.read(key))
    if launched:
        if role not in (None, launched.role):
            raise InvalidValueError(
                f"`mpc run` started this process as party {launched.role}, but the script says {role}: "
                "pass {role} among the script's arguments"
            )
        return launched
    if role is None or port is None:
        raise InvalidValueError(
            "mpc.init() needs three parties: start the script with `mpc run`, or give role=, cluster= and key=. "
            "To try things in one process, call mpc.init(local=True)"
        )
    for host in hosts:
        if not _is_this_machine(host):
            raise InvalidValueError(
                f"this form of init joins processes on one machine, and {host!r} is not localhost: "
                "make a cluster file with `mpc keygen`, and call mpc.init(role=, cluster=, key=)"
            )
    return rendezvous(role, port, timeout)


def _is_this_machine(host: str | None) -> bool:
    with contextlib.suppress(ValueError):
        return host in (None, "localhost") or ipaddress.ip_address(str(host)).is_loopback
    return False


def _close_at_exit(session: Session, earlier_exception: BaseException | None) -> None:
    uncaught = getattr(sys, "last_value", None)
    if session.network and uncaught is not None and uncaught is not earlier_exception:
        session.abort(uncaught)
    try:
        session.close()
    except Error as error:
        sys.stdout.flush()
        if is_launched():
            sys.excepthook(type(error), error, None)  # the launcher's, which shows causes before consequences
        else:
            print(f"error: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # the only way for an exit handler to set the status


def _prepare_process() -> None:
    try:
        kernel_threads.count()
    except ValueError as error:
        raise InvalidValueError(str(error)) from None
    _keep_freed_memory()


@functools.cache
def _keep_freed_memory() -> None:
    """Tell glibc to reuse the memory of freed arrays. Faulting in fresh pages costs more than a protocol does."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, most_mappings = -1, -4
        mallopt(most_mappings, 0)
        mallopt(trim_threshold, 1 << 30)


def simulate(function: Callable[..., Result], *args: Any, fraction_bits: int = DEFAULT_FRACTION_BITS) -> list[Result]:
    """Run `function(*args)` as three real parties, in threads of this process, and return their results by role."""
    return run_parties(memory.networks(), lambda: function(*args), check_fraction_bits(fraction_bits))


def run_parties(
    networks: Sequence[Network], function: Callable[[], Result], fraction_bits: int, *, in_view: bool = False
) -> list[Result]:
    """A thread for each network. Raises the first error that is not a mere consequence of another."""
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    sessions = [Session(network, fraction_bits, in_view=in_view) for network in networks]

    def be(session: Session) -> None:
        try:
            with session.as_current():
                results[session.role] = function()
                session.close()
        except BaseException as error:
            failures.append(error)
            session.abort(error)

    _prepare_process()
    threads = [threading.Thread(target=be, args=(session,), daemon=True) for session in sessions]
    for thread in threads:
        thread.start()
    try:
        for thread in threads:
            thread.join()
    except BaseException as interruption:
        for session in sessions:
            session.abort(interruption)
        raise
    if failures:
        raise min(failures, key=lambda error: isinstance(error, Error) and error.second_hand)
    return [results[session.role] for session in sessions]
