"""The trainers' side. A trainer needs no session, and only connects outward."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from mpc.encoding import Plain
from mpc.errors import DisagreementError, StateError
from mpc.federated.contribution import Portion, split, third, weigh
from mpc.federated.links import Links
from mpc.federated.messages import TAG_BYTES, Assembly, Kind, Message, pieces, ticket_of
from mpc.federated.terms import Terms
from mpc.net.cluster import Cluster, FilePath, Key
from mpc.net.network import ROLES, check_timeout

_REFETCH_SECONDS = 5.0
_LOG = logging.getLogger("mpc.federated")


def keygen(path: FilePath) -> str:
    """Write a trainer's private key to a new file, and return the public key for the parties' list."""
    key = Key.generate()
    key.write(path)
    return key.public.hex()


class Task:
    """A trainer's part in one round: its `number`, and the `model` to start from, which it may change in place."""

    def __init__(self, trainer: "Trainer", ticket: bytes, terms: Terms, start: Plain) -> None:
        self.number, self.model = terms.number, terms.layout.unflatten(start)
        self._trainer, self._ticket, self._terms, self._start = trainer, ticket, terms, start
        self._accepted = False

    def submit(self, model: Iterable[Any], count: int) -> bool:
        """Send shares of how training on `count` samples changed the model. Returns whether the parties took them.

        If they did not, as when the round has closed, the reason is logged as a warning.
        """
        if self._accepted:
            raise StateError(f"this trainer has already submitted in round {self.number}: go on to the next task")
        update = self._terms.layout.flatten(model)
        update -= self._start
        portions = split(weigh(update, count, self._terms))
        del update
        if reason := self._trainer._upload(self._ticket, portions):
            _LOG.warning("left out of round %d: %s", self.number, reason)
        self._accepted = not reason
        return self._accepted


class Trainer:
    """Connects to the parties in the `cluster` file that their `Server` wrote, with the `key` file from `keygen`.

    It gives up when a party has been silent for `timeout` seconds, so parties that resume sooner find it waiting.
    """

    def __init__(self, cluster: FilePath, key: FilePath, *, timeout: float = 600.0) -> None:
        check_timeout(timeout)
        self._open_links: Links | None = Links(Cluster.read(cluster), Key.read(key), timeout)
        self._last_ticket = b""
        self.final_model: list[Plain] | None = None
        """Once `tasks` has ended, the model after the last round; None if the parties had left before it came."""

    def tasks(self) -> Iterator[Task]:
        """A task for each round that this trainer is chosen for, until the parties have finished."""
        while opening := self._await_round():
            self._last_ticket = opening.tag
            if (task := self._fetch(opening)) is None:
                continue
            if task._terms.final:
                self.final_model = task.model
            else:
                yield task
            for role in () if task._accepted else ROLES:
                self._links.send(role, Message(Kind.SKIP, opening.tag))

    def close(self) -> None:
        links, self._open_links = self._open_links, None
        if links:
            links.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _links(self) -> Links:
        if self._open_links is None:
            raise StateError("this trainer is closed: make a new one to rejoin")
        return self._open_links

    def _await_round(self) -> Message | None:
        """The opening of a new round, once all three parties give the same one."""
        links, in_step = self._links, time.monotonic()
        for _ in links.listen():
            openings = {status for status in links.status if status.kind == Kind.OPEN}
            if len(openings) > 1:
                if time.monotonic() > in_step + links.timeout:
                    raise DisagreementError("the parties announce different models: ask them to check their servers")
            elif openings and len(set(links.status)) == 1 and links.status[0].tag != self._last_ticket:
                return links.status[0]
            else:
                in_step = time.monotonic()
        return None

    def _fetch(self, opening: Message) -> Task | None:
        """Each party sends a third of the model, and all three have vouched for its hash. None if the round closes."""
        links, ticket, content = self._links, opening.tag, bytearray(opening.number)
        thirds = [Assembly(memoryview(content)[third(len(content), role)]) for role in ROLES]
        due = [0.0] * len(ROLES)
        for arrived in links.listen():
            for role, message in arrived:
                if (message.kind, message.tag) == (Kind.MODEL, ticket) and thirds[role].take(message):
                    due[role] = time.monotonic() + _REFETCH_SECONDS
            if any(status != opening for status in links.status):
                break
            if all(each.whole for each in thirds):
                if ticket_of(content) != ticket:
                    raise DisagreementError("a party sent a model other than the one announced: tell the other two")
                return Task(self, ticket, *Terms.unpack(content))
            for role in ROLES:
                if not thirds[role].whole and time.monotonic() >= due[role]:
                    due[role] = time.monotonic() + _REFETCH_SECONDS
                    links.send(role, Message(Kind.FETCH, ticket, thirds[role].filled))
        return None

    def _upload(self, ticket: bytes, portions: list[Portion]) -> str | None:
        """Returns the reason if the submission is not in the round."""
        links, submission, pending = self._links, os.urandom(TAG_BYTES), set(ROLES)
        length = sum(len(portion.words) for portion in portions)
        for role, portion in enumerate(portions):
            links.send(role, Message(Kind.OFFER, submission, length, ticket + portion.seed))
        for arrived in links.listen():
            for role, message in arrived:
                if message.tag != submission:
                    continue
                if message.kind == Kind.REFUSED:
                    return repr(bytes(message.body).decode(errors="replace"))[1:-1]
                if message.kind == Kind.ACCEPTED:
                    pending.discard(role)
                elif message.kind == Kind.ADMITTED:
                    for piece in pieces(Kind.SHARE, submission, portions[role].words.view(np.uint8).data):
                        links.send(role, piece)
            if not pending:
                return None
            if any(links.status[role].tag != ticket for role in pending):
                return "it has closed, or already has a submission under this key"
        return "the parties have finished"
