"""One party's session: its protocols on the network, their cost, and its agreement with the others."""

import contextlib
import contextvars
import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from mpc import errors
from mpc.encoding import Plain
from mpc.errors import DisagreementError, Error, InvalidValueError, NetworkError, StateError
from mpc.net.network import KEY_BYTES, LAN, ROLES, Network, peers_of
from mpc.protocols.party import CONTEXT_BYTES, Party
from mpc.protocols.rehearsal import fresh_parties, rehearse
from mpc.protocols.rounds import Protocol, Result, Schedule
from mpc.session.agreement import History, user_line
from mpc.session.wire import NetworkWire

MAX_NOTICE_BYTES = 64 << 20
_MAX_OWED = 4096
_LONGEST_PATIENCE = 4.0

State = TypeVar("State")
CURRENT: contextvars.ContextVar["Session"] = contextvars.ContextVar("session")


@dataclass(frozen=True)
class Stats:
    """What a party's session has cost so far. Bytes are payload, before framing and encryption."""

    rounds: int
    bytes_sent: int


class Session:
    """With `in_view`, Tensors hold plain values and the cost of protocols is only counted. No network implies that."""

    def __init__(self, network: Network | None, fraction_bits: int, *, in_view: bool = False) -> None:
        self.network, self.fraction_bits = network, fraction_bits
        self.in_view = in_view or network is None
        self.party = Party(network.role, network.pair_keys, network.link) if network else fresh_parties(LAN)[0]
        self.role = self.party.role
        self.history = History()
        self.closed = False
        self.at_close: list[Callable[[], None]] = []
        self._common_key = network.common_key if network else os.urandom(KEY_BYTES)
        self._common_draws = 0
        self._rounds = self._bytes = 0
        self._states: dict[Callable[[Session], Any], Any] = {}
        self._owed: Counter[Hashable] = Counter()
        self._debts: dict[Hashable, Callable[[Party], Protocol[Any]] | tuple[int, int]] = {}
        if network:
            network.status = self.history.status
            self._wire = NetworkWire(network, self._next_message)

    def state(self, create: "Callable[[Session], State]") -> State:
        """What an upper layer keeps for each session, such as its default programs."""
        if create not in self._states:
            self._states[create] = create(self)
        state: State = self._states[create]
        return state

    def note(self, operation: str, line: str | None = None) -> int:
        """Add an operation, with all its public arguments, to what the parties must agree on. Returns its number."""
        if self.closed:
            raise StateError("the session has ended: call mpc.init again")
        self.history.add(operation, line or user_line())
        return self.history.steps

    def run(self, protocol: Protocol[Result], *, counted: bool = True) -> Result:
        """Drive a protocol of `self.party` to its end. Note the operation first."""
        wire = self._wire
        wire.tag, wire.bytes_sent, rounds = self.history.digest, 0, 0
        self.party.context = wire.tag[:CONTEXT_BYTES]
        schedule = Schedule(protocol, wire)
        try:
            while schedule.advance():
                wire.flush()
                rounds += 1
        except BaseException as error:
            self.abort(error)
            raise
        if counted:
            self._rounds, self._bytes = self._rounds + rounds, self._bytes + wire.bytes_sent
        result: Result = schedule.result
        return result

    def owe(self, key: Hashable, protocol: Callable[[Party], Protocol[Any]]) -> None:
        """Count a protocol that was not run. It is rehearsed, once for each key, only if the count is asked for."""
        if len(self._debts) > _MAX_OWED:
            self._settle()
            self._debts.clear()
        self._owed[key] += 1
        self._debts.setdefault(key, protocol)

    def stats(self) -> Stats:
        self._settle()
        return Stats(self._rounds, self._bytes)

    def _settle(self) -> None:
        for key, times in self._owed.items():
            cost = self._debts[key]
            if not isinstance(cost, tuple):
                rehearsal = rehearse(cost, fresh_parties(self.party.link))
                cost = self._debts[key] = rehearsal.rounds, rehearsal.bytes_sent[self.role]
            self._rounds, self._bytes = self._rounds + times * cost[0], self._bytes + times * cost[1]
        self._owed.clear()

    def common_bytes(self, count: int = 16) -> bytes:
        """Fresh randomness that all three parties know, and nobody else."""
        self._common_draws += 1
        return hashlib.shake_128(self._common_key + self._common_draws.to_bytes(8)).digest(count)

    def common_generator(self) -> np.random.Generator:
        """The same public random numbers at all three parties. Never for masks."""
        return np.random.default_rng(int.from_bytes(self.common_bytes()))

    def confirm(self) -> None:
        """Return only if both peers have come the same way. One round."""
        self._swap(b"", ROLES, rounds=1)

    def gather(self, public: object) -> list[Any]:
        """Each party's JSON value, by role. One round, which also confirms."""
        return [json.loads(text) for text in self._swap(json.dumps(public).encode(), ROLES, rounds=1)]

    def announce(self, owner: int, task: str, attempt: Callable[[], Any], *, rounds: int = 1) -> Any:
        """The JSON value that `attempt` returns at the owner. If it raises, all do, and only the owner sees why.

        `rounds` is 0 where the owner's next message follows at once, in the same step.
        """
        outcome, failure = _outcome(attempt) if self.role == owner or self.network is None else (None, None)
        reply = json.loads(self._swap(json.dumps(outcome).encode(), (owner,), rounds)[0])
        if failure:
            raise failure
        if "error" in reply:
            raise _echo(reply["error"], f"party {owner} could not {task}: its own error says why")
        return reply["value"]

    def all_or_none(self, attempt: Callable[[], Any]) -> list[Any]:
        """Each party's JSON result of `attempt`. If one raises an mpc.Error, all do, with its message. One round."""
        outcome, failure = _outcome(attempt)
        outcomes = self.gather(outcome | {"message": str(failure)} if isinstance(failure, Error) else outcome)
        if failure:
            raise failure
        for role, each in enumerate(outcomes):
            if "error" in each:
                raise _echo(each["error"], f"party {role}: {each.get('message', each['error'])}")
        return [each["value"] for each in outcomes]

    def _swap(self, mine: bytes, speakers: tuple[int, ...], rounds: int) -> list[bytes]:
        if len(mine) > MAX_NOTICE_BYTES:
            raise self.abort(
                InvalidValueError(f"a public description is over the limit of {MAX_NOTICE_BYTES >> 20} MiB")
            )
        self._rounds += rounds
        self._bytes += 2 * len(mine) * (self.role in speakers)
        if self.network is None:
            return [mine for _ in speakers]
        try:
            for peer in peers_of(self.role) if self.role in speakers else ():
                self.network.send(peer, self.history.digest, [np.frombuffer(mine, np.uint8)])
            return [mine if role == self.role else self._next_message(role).tobytes() for role in speakers]
        except BaseException as error:
            self.abort(error)
            raise

    def _next_message(self, peer: int) -> Plain:
        assert self.network
        patience = 1.0
        while (message := self.network.receive(peer, patience)) is None:
            for other in peers_of(self.role):
                self._compare(other, certain=False)
            patience = min(2 * patience, _LONGEST_PATIENCE)
        if message[0] != self.history.digest:
            self._compare(peer, certain=True)
            self.network.receive(peer, 0)  # a peer that does not answer has stopped, and this raises its reason
            raise DisagreementError(f"party {peer} is running other operations: all must run the same script")
        return message[1]

    def _compare(self, peer: int, *, certain: bool) -> None:
        status = self.network.ask(peer) if self.network else None
        if status and (steps := self.history.difference(status, certain=certain)):
            raise DisagreementError(
                f"the parties differ: party {self.role} ran {steps[0]}, but party {peer} ran {steps[1]}. "
                "All must run the same operations with the same shapes and plain operands"
            )

    def abort(self, error: BaseException) -> BaseException:
        """Stop the others too. They learn the message only of errors that cannot quote private data."""
        if self.network and not self.closed:
            harmless = isinstance(error, DisagreementError | NetworkError)
            self.network.abort(str(error) if harmless else f"it raised {type(error).__name__}")
        self.closed = True
        return error

    def close(self) -> None:
        if self.closed:
            return
        self.note("the end of the session")
        self.confirm()
        self.closed = True
        if self.network:
            self.network.close()
        for action in self.at_close:
            action()

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        token = CURRENT.set(self)
        try:
            yield
        finally:
            CURRENT.reset(token)


def _outcome(attempt: Callable[[], Any]) -> tuple[dict[str, Any], Exception | None]:
    try:
        return {"value": attempt()}, None
    except Exception as error:
        kind = next(each for each in type(error).__mro__ if each.__module__ in (errors.__name__, "builtins"))
        return {"error": kind.__name__}, error  # a narrower class would hint at the cause, and peers cannot raise it


def _echo(kind: str, message: str) -> Error:
    error: Error = getattr(errors, kind, NetworkError)(message)
    error.second_hand = True
    return error


def current() -> Session:
    try:
        return CURRENT.get()
    except LookupError:
        raise StateError("there is no session in this thread: call mpc.init first") from None


def check_party(role: object, name: str) -> int:
    if isinstance(role, bool) or not isinstance(role, int | np.integer) or role not in ROLES:
        raise InvalidValueError(f"{name} must be 0, 1 or 2, not {role!r}")
    return int(role)


def role() -> int:
    """Which party this is: 0, 1 or 2."""
    return current().role


def stats() -> Stats:
    """A snapshot of this party's rounds and bytes sent."""
    return current().stats()
