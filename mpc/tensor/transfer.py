"""How values enter a session and leave it: from an owner, from share files and to them."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from mpc.encoding import Kind, Plain, Words, as_plain, decode, encode
from mpc.errors import DisagreementError, InvalidTypeError, InvalidValueError
from mpc.net.network import ROLES
from mpc.protocols import sharing
from mpc.protocols.arithmetic import reshare
from mpc.protocols.party import Party
from mpc.protocols.rounds import Protocol
from mpc.protocols.selection import to_words
from mpc.protocols.shares import Additive, Bits, Replicated, Share
from mpc.session.session import Session, check_party, current
from mpc.store.atomic import PathName
from mpc.store.dealer import split
from mpc.store.parts import Description, Part, part_path, read_part, stage_part
from mpc.store.sharing import open_sharing
from mpc.tensor.array import Array
from mpc.tensor.operation import Spec
from mpc.tensor.tensor import Tensor, label, value_of
from mpc.tensor.view import Inspector, Viewed


def share(value: Any, owner: int = 0) -> Tensor:
    """The owner's array as a Tensor. The other parties' `value` is ignored; they learn its shape and dtype."""
    session, owner = current(), check_party(owner, "owner")
    serial = session.note(f"share(owner={owner})")
    words: Words | None = None

    def prepare() -> Any:
        nonlocal words
        if isinstance(value, Array):
            raise InvalidTypeError("this value is already secret: share takes a plain array")
        plain = as_plain(value)
        words = encode(plain, session.fraction_bits)
        return plain.shape, plain.dtype.name

    shape, kind = session.announce(owner, "share its value", prepare, rounds=0)
    spec = Spec(tuple(shape), kind)
    if session.in_view:
        session.owe(
            ("share", spec, owner), lambda party: sharing.share(party, owner, np.zeros(shape, "u8"), spec.shape)
        )
    if session.network is None:
        return Tensor(session, viewed(session, np.asarray(words), kind), spec, serial)
    shared = session.run(sharing.share(session.party, owner, words, spec.shape), counted=not session.in_view)
    return Tensor(session, from_words(session, shared, kind), spec, serial)


def viewed(session: Session, words: Words, kind: Kind) -> Viewed:
    session.state(Inspector)  # from the first value on, so that a --check always ends with its report
    return Viewed(decode(words, kind, session.fraction_bits))


def from_words(session: Session, x: Share, kind: Kind) -> Replicated | Viewed:
    """What a Tensor holds, from a share as files and feeds have it."""
    if session.in_view:
        return viewed(session, np.asarray(session.run(sharing.reveal(session.party, x), counted=False)), kind)
    return Bits((x.first & 1).astype(np.uint8), (x.second & 1).astype(np.uint8)) if kind == "bool" else x


def sample_shares(session: Session, x: Viewed) -> list[Share]:
    """Each party's share of values in view, the same at all parties."""
    return _shared_alike(session, encode(session.state(Inspector).release(x), session.fraction_bits))


def disguised(session: Session, x: Share) -> Share:
    """x plus a sharing of 0 that only the parties know, without communication.

    After local operations a component may be 0 or a plain operand, and an owner's two may add up to its input.
    """
    return x + _shared_alike(session, np.zeros(x.shape, np.uint64))[session.role]


def _shared_alike(session: Session, words: Words) -> list[Share]:
    if session.network is None:
        components = list(split(words))
    else:
        components = list(np.frombuffer(session.common_bytes(16 * words.size), np.uint64).reshape(2, *words.shape))
        components.append(np.subtract(words, np.add(*components)))
    return [Share(np.asarray(components[role]), np.asarray(components[(role + 1) % 3])) for role in ROLES]


def as_words(party: Party, x: Replicated) -> Protocol[Share]:
    """A share as files and fetches have it, where booleans are the words 0 and 1."""
    return (yield from to_words(party, x)) if isinstance(x, Bits) else Share(x.first, x.second)


def _afresh(party: Party, x: Replicated) -> Protocol[Share]:
    return (yield from reshare(party, Additive.of((yield from as_words(party, x)))))


def _to_store(session: Session, x: Tensor) -> dict[int, Share]:
    """By role, the shares that this process writes: re-randomised, so that they say nothing of how x came about."""
    value, spec = value_of(x, session), Spec(x.shape, x._kind)
    if not isinstance(value, Viewed):
        return {session.role: session.run(_afresh(session.party, value))}
    session.owe(("save", spec), lambda party: _afresh(party, spec.zeros()))
    shares = sample_shares(session, value)
    return {role: shares[role] for role in ((session.role,) if session.network else ROLES)}


def write(name: PathName, x: Tensor, *, ids: Tensor | None = None, **fields: Any) -> None:
    """Save a Tensor with these further fields of its description. No party replaces a file unless all can."""
    session = current()
    value_of(x, session)
    session.note(f"save({label(x)}, {ids if ids is None else label(ids)}, {fields})")
    session.confirm()
    shares, id_shares = _to_store(session, x), {} if ids is None else _to_store(session, ids)
    common = {"shape": x.shape, "dtype": x._kind, "fraction_bits": session.fraction_bits, **fields}
    common["sharing"] = session.common_bytes().hex()
    with contextlib.ExitStack() as staged:
        writers = []

        def stage() -> None:
            for role, own in shares.items():
                own_ids = (id_shares[role].first, id_shares[role].second) if id_shares else None
                writer = stage_part(name, Description(role=role, **common), own.first, own.second, ids=own_ids)
                writers.append(staged.enter_context(writer))

        def commit() -> None:
            for writer in writers:
                writer.commit()

        session.all_or_none(stage)
        session.all_or_none(commit)


def read(name: PathName, shape: Any = None, *, with_ids: bool = False) -> tuple[Description, list[Tensor]]:
    """A sharing's description and its Tensor, then its ids if asked for and present, after the replica check."""
    session = current()
    serial = session.note(f"load(shape={shape}, with_ids={with_ids})")
    path, loaded = part_path(name, session.role), []

    def open_part() -> Any:
        part = read_part(name, session.role, shape)
        if part.description.dtype == "float64" and part.description.fraction_bits != session.fraction_bits:
            bits = part.description.fraction_bits
            raise InvalidValueError(
                f"{path} has {bits} fraction bits and this session {session.fraction_bits}: "
                f"call mpc.init with fraction_bits={bits}, or share the data again"
            )
        loaded.append((part.description, _shares_in(part, with_ids)))
        return str(path), dataclasses.asdict(part.description) | {"role": None}

    _check_alike(session.all_or_none(open_part))
    description, shares = loaded[0]
    specs = [Spec(x.shape, kind) for x, kind in zip(shares, (description.dtype, "int64"), strict=False)]
    if session.network is None:
        session.owe(("load", len(specs)), lambda party: sharing.check_replicas(party, [party.constant(0)] * len(specs)))
        values: Sequence[Replicated | Viewed] = _opened(session, name, shape, specs)
    elif all(session.run(sharing.check_replicas(session.party, shares))):
        values = [from_words(session, x, spec.kind) for x, spec in zip(shares, specs, strict=True)]
    else:
        raise DisagreementError(
            f"{path} does not fit the other parties' parts: one is stale, swapped with another role's or from another "
            "sharing, or the shape is wrong. Hand out the three parts of one sharing again"
        )
    return description, [
        Tensor(session, *each, f"{serial}.{i}") for i, each in enumerate(zip(values, specs, strict=True))
    ]


def _shares_in(part: Part, with_ids: bool) -> list[Share]:
    ids = part.ids if with_ids else None
    return [Share(part.first, part.second), *([Share(*ids)] if ids else [])]


def _check_alike(parts: list[Any]) -> None:
    (path, description), *others = parts
    for other_path, other in others:
        if differing := [field for field in description if description[field] != other[field]]:
            field = differing[0]
            detail = "are from different sharings" if field == "sharing" else f"differ in {field}"
            detail += f", {tuple(description[field])} and {tuple(other[field])}" if field == "shape" else ""
            raise DisagreementError(f"{path} and {other_path} {detail}: hand out the three parts of one sharing again")


def _opened(session: Session, name: PathName, shape: Any, specs: Sequence[Spec]) -> list[Viewed]:
    whole = open_sharing(name, shape)
    empty: Plain = np.empty((0, whole.description.component_words), np.uint64)
    pieces = np.split(np.concatenate([empty, *whole.words()]), [int(np.prod(whole.description.record_shape))], axis=1)
    return [viewed(session, words.reshape(spec.shape), spec.kind) for words, spec in zip(pieces, specs, strict=False)]


def save(x: Any, name: PathName) -> None:
    """Write this party's part of a Tensor or Table to `name.part{role}`, with its description beside it."""
    if hasattr(x, "_save"):
        x._save(name)
    else:
        write(name, x)


def load(name: PathName, shape: int | Sequence[int] | None = None) -> Tensor:
    """The Tensor in `name.part{role}`. `shape` is that of one record, for files without a description."""
    return read(name, shape)[1][0]
