"""Where a dataset's rows come from: an owner's text, or files of shares. Each is checked whole when it is opened."""

import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mpc.encoding import Plain
from mpc.errors import DisagreementError, InvalidValueError, MissingFileError
from mpc.jobs.schema import Dataset, Job, nearest
from mpc.jobs.shards import in_natural_order, read_shards
from mpc.jobs.slots import Reader, RowMaker, Slot
from mpc.jobs.user_code import load_class
from mpc.protocols.shares import Share
from mpc.protocols.sharing import check_replicas
from mpc.session.session import current
from mpc.store.atomic import file_errors
from mpc.store.parts import Description, Part, description_path, read_part
from mpc.tensor.operation import Spec
from mpc.tensor.tensor import Tensor
from mpc.tensor.transfer import from_words, load, share


class Source(NamedTuple):
    rows: int
    take: Callable[[Plain], Any]
    """The Tensor of the rows at these public places, with each slot's columns in turn."""
    sharing: str | None = None


def open_sources(job: Job, dataset: Dataset, slots: Sequence[Slot], threads: int) -> list[Source]:
    if dataset.owner:
        return [_owned(job, dataset, slots, owner, threads) for owner in dataset.owner]
    session, names = current(), list[Path]()

    def find() -> int:
        names.extend(name for each in dataset.shares for name in _sharings(job.locate(each, session.role)))
        return len(names)

    if len(set(counts := session.all_or_none(find))) > 1:
        raise DisagreementError(f"the parties have {counts} files of dataset {dataset.name!r}: hand out every sharing")
    sources, layouts = zip(*[_shared(name, slots) for name in names], strict=True)
    for name, layout in zip(names, layouts, strict=True):
        if layout != layouts[0]:
            raise InvalidValueError(
                f"{names[0]} and {name} differ in their columns or scaling: share both with the same --recipe"
            )
    return list(sources)


def _owned(job: Job, dataset: Dataset, slots: Sequence[Slot], owner: int, threads: int) -> Source:
    session, table = current(), None

    def read() -> int:
        nonlocal table
        reader = load_class(job.locate(dataset.data_converter, owner), Reader) if dataset.data_converter else Reader
        maker = RowMaker(reader(job.settings(owner)), slots, dataset.padding, session.fraction_bits)
        table = read_shards(path := job.locate(str(dataset.data_path), owner), maker, threads)
        for name in sorted(maker.unseen):
            print(f"warning: no line of {path} has the slot {name!r}, so it is all padding", file=sys.stderr)
        if maker.unlisted:
            print(f"warning: {path} has slots that are not used, such as {sorted(maker.unlisted)}", file=sys.stderr)
        return len(table)

    session.note(f"read the dataset {dataset.name!r} of party {owner}")
    rows = session.announce(owner, f"read the dataset {dataset.name!r}", read)
    return Source(rows, lambda places: share(None if table is None else np.asarray(table[places]), owner))


def _sharings(path: Path) -> list[Path]:
    suffix = f".part{current().role}"
    if not path.is_dir() or Path(f"{path}{suffix}").exists():
        return [path]
    if not (names := [each.with_suffix("") for each in path.glob(f"*{suffix}")]):
        raise MissingFileError(f"{path} has no file that ends in {suffix}: put this party's parts there")
    return in_natural_order(names)


def _shared(name: Path, slots: Sequence[Slot]) -> tuple[Source, object]:
    """Also returns what the columns mean, which must be alike in files that are stacked."""
    session, parts = current(), list[Part]()
    shape = None if description_path(name, session.role).exists() else sum(slot.width for slot in slots)

    def open_part() -> Any:
        parts.append(read_part(name, session.role, shape))
        found = parts[0].description
        if found.dtype == "float64" and found.fraction_bits != session.fraction_bits:
            raise InvalidValueError(f"{name} needs `fraction_bits: {found.fraction_bits}` in the job: add it")
        return found.sharing, found.shape, found.dtype, found.columns, found.id_column

    session.note("open a dataset's shares")
    found = session.all_or_none(open_part)
    part, description = parts[0], parts[0].description
    if any(each != found[0] for each in found) or not (session.network is None or _replicas_agree(part)):
        raise DisagreementError(
            f"{part.path} does not fit the other parties' parts: hand out the three parts of one sharing again"
        )
    if not description.rows:
        raise InvalidValueError(f"{part.path} has no rows: check the job's shares")
    columns = _columns(description, slots, name)
    layout = [names and [names[i] for i in columns] for names in (description.columns, description.scalings)]
    if session.network is None:
        whole = load(name, shape).reshape(description.rows, -1)[:, columns]
        return Source(description.rows, lambda places: whole[places], description.sharing), layout
    return Source(description.rows, _mapped(part, columns), description.sharing), layout


def _replicas_agree(part: Part) -> bool:
    session = current()
    shares = (Share(block[:, 0].copy(), block[:, 1].copy()) for block in part.records())
    return all(session.run(check_replicas(session.party, [each]))[0] for each in shares)


def _mapped(part: Part, columns: list[int]) -> Callable[[Plain], Tensor]:
    session, description = current(), part.description
    with file_errors("read", part.path):
        records = np.memmap(part.path, "<u8", "r", shape=(description.rows, 2, description.component_words))

    def take(places: Plain) -> Tensor:
        first, second = np.ascontiguousarray(np.asarray(records[places])[:, :, columns].swapaxes(0, 1))
        serial, spec = session.note(f"take {len(places)} rows of shares"), Spec(first.shape, description.dtype)
        return Tensor(session, from_words(session, Share(first, second), spec.kind), spec, serial)

    return take


def _columns(description: Description, slots: Sequence[Slot], name: Path) -> list[int]:
    """A slot takes the column of its name, or its one-hot columns. Only where there is no doubt does it take others."""
    numbered = tuple(str(i + 1) for i in range(math.prod(description.record_shape)))
    names = description.columns or numbered
    known = list(enumerate(names)) if names != numbered else []
    taken = {slot: [i for i, each in known if slot.name in (each, each.partition("=")[0])] for slot in slots}
    rest = sorted(set(range(len(names))).difference(*taken.values()))
    unnamed = [slot for slot in slots if not taken[slot]]
    if unnamed and (sum(slot.width for slot in unnamed) != len(rest) or (len(unnamed) > 1 and names != numbered)):
        missing = min(unnamed, key=lambda slot: slot.width).name
        raise InvalidValueError(
            f"{name} has no column {missing!r}, and its {len(rest)} spare ones are not just those of one slot: "
            + ("check the slots' dims" if names == numbered else nearest(missing, names))
        )
    for slot in unnamed:
        taken[slot], rest = rest[: slot.width], rest[slot.width :]
    for slot, places in taken.items():
        if len(places) != slot.width:
            raise InvalidValueError(
                f"{name} has other columns than {slot.name}:{slot.width}: use the dim {len(places)}"
            )
    return [place for places in taken.values() for place in places]
