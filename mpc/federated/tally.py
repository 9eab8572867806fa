"""A round's running sum, and the steps on shares that turn it into an average. All of them pass through here."""

import numpy as np

from mpc.encoding import Plain
from mpc.federated.contribution import Portion
from mpc.federated.screening import clipped, within_limits
from mpc.federated.terms import Terms
from mpc.fixed.division import divide
from mpc.protocols.arithmetic import reshare
from mpc.protocols.shares import Additive, Replicated, Share
from mpc.protocols.sharing import reveal
from mpc.session.session import Session


class Tally:
    def __init__(self, session: Session, terms: Terms) -> None:
        self._session, self._terms = session, terms
        self._total = np.zeros(terms.layout.size + 1, np.uint64)

    def add(self, trainer: str, portion: Portion) -> bool:
        """Add a contribution if it is within the limits, which is all that the parties learn of it."""
        session, party, limits, bits = self._session, self._session.party, self._terms.limits, self._terms.bits
        session.note(f"adding trainer {trainer} to round {self._terms.number}")
        if limits is None:
            portion.add_to(self._total, session.role)
            return True
        words = np.zeros_like(self._total)
        portion.add_to(words, session.role)
        contribution = session.run(reshare(party, Additive.of(words)))
        if not opened(session, session.run(within_limits(party, contribution, limits, bits)), "a range check").item():
            return False
        if limits.norm is not None:
            words = np.append(session.run(clipped(party, contribution, limits, bits)), words[-1])
        self._total += words
        return True

    def average(self) -> Share:
        """The sum over the total count, neither of which is ever opened."""
        session = self._session
        session.note(f"the average of round {self._terms.number}")
        total = session.run(reshare(session.party, Additive.of(self._total)))
        return session.run(divide(session.party, total[:-1], total[-1:], self._terms.bits, b_bits=0))


def opened(session: Session, x: Replicated, what: str) -> Plain:
    session.note(f"revealing {what}")
    session.confirm()
    return np.asarray(session.run(reveal(session.party, x)))
