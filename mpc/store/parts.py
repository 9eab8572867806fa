"""One party's share file: `NAME.part{i}` in PaddleFL's layout, with its description beside it."""

import contextlib
import dataclasses
import functools
import hashlib
import io
import math
import operator
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from mpc.encoding import Shape, Words
from mpc.errors import FileError, InvalidTypeError, InvalidValueError
from mpc.store.atomic import AtomicFile, PathName, file_errors
from mpc.store.description import MAX_DESCRIPTION_BYTES, Description, from_json, is_shape, random_id, to_json

__all__ = ["Description", "Part", "PartWriter", "random_id", "read_part", "stage_part", "write_part"]

Pair: TypeAlias = tuple[Words, Words]
"""Components i and i + 1."""

BLOCK_BYTES = 2**22


def part_path(name: PathName, role: int) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InvalidTypeError(f"share files go by a path without .part0, not by {type(name).__name__}: give one")
    return Path(f"{os.fspath(name)}.part{role}")


def description_path(name: PathName, role: int) -> Path:
    return Path(f"{part_path(name, role)}.json")


def block_rows(description: Description) -> int:
    """How many records to handle at once for memory to stay flat."""
    return max(1, BLOCK_BYTES // description.record_bytes if description.record_bytes else description.rows)


class PartWriter:
    """Writes a part in a stream: `append`, then `stage`, then `commit`. The description's row count is replaced.

    Until `commit` the old files are untouched. Leaving a `with` block without it, or `discard`, removes the new ones.
    """

    def __init__(self, name: PathName, description: Description) -> None:
        self._description = description
        self._rows = 0
        self._checksum = hashlib.sha256()
        self._staged = False
        with contextlib.ExitStack() as files:
            self._data = files.enter_context(AtomicFile(part_path(name, description.role)))
            self._json = files.enter_context(AtomicFile(description_path(name, description.role)))
            self._files = files.pop_all()

    def append(self, first: Words, second: Words) -> None:
        """Adds rows. In a table with ids, their words come after each row's columns."""
        rows, width = len(first), self._description.component_words
        records = np.empty((rows, 2, width), "<u8")
        records[:, 0], records[:, 1] = first.reshape(rows, width), second.reshape(rows, width)
        content = records.reshape(-1).view(np.uint8).data
        self._checksum.update(content)
        self._data.write(content)
        self._rows += rows

    def stage(self) -> None:
        """Puts everything on disk under temporary names, so that `commit` needs no more space."""
        if not self._staged:
            shape = (self._rows, *self._description.record_shape) if self._description.shape else ()
            self._json.write(to_json(dataclasses.replace(self._description, shape=shape), self._checksum.hexdigest()))
            self._data.stage()
            self._json.stage()
            self._staged = True

    def commit(self) -> None:
        self.stage()
        # Description first: a crash between the two then fails the checksum. A part alone would pass for 16-bit reals.
        self._json.commit()
        self._data.commit()

    def discard(self) -> None:
        self._files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


def stage_part(
    name: PathName, description: Description, first: Words, second: Words, *, ids: Pair | None = None
) -> PartWriter:
    """A whole part, on disk and ready for `commit` or `discard`. `ids` are of shape (rows, ID_WORDS)."""
    if not first.shape == second.shape == description.shape or (ids is None) != (description.id_column is None):
        raise InvalidValueError(f"the shares for {part_path(name, description.role)} do not fit their description")
    components = [np.atleast_1d(first), np.atleast_1d(second)]
    step = block_rows(description)
    with contextlib.ExitStack() as on_failure:
        writer = on_failure.enter_context(PartWriter(name, description))
        for start in range(0, description.rows, step):
            block = [component[start : start + step] for component in components]
            if ids is not None:
                block = [np.hstack([own, more[start : start + step]]) for own, more in zip(block, ids, strict=True)]
            writer.append(*block)
        writer.stage()
        on_failure.pop_all()
    return writer


def write_part(
    name: PathName, description: Description, first: Words, second: Words, *, ids: Pair | None = None
) -> None:
    with stage_part(name, description, first, second, ids=ids) as writer:
        writer.commit()


@dataclasses.dataclass(frozen=True)
class Part:
    """A part that passed its checks. Its words are read when they are first asked for."""

    path: Path
    description: Description
    _identity: tuple[int, ...]

    @property
    def first(self) -> Words:
        return self._whole(0)

    @property
    def second(self) -> Words:
        return self._whole(1)

    @property
    def ids(self) -> Pair | None:
        """The two components of a table's ids, each of shape (rows, ID_WORDS)."""
        if self.description.id_column is None:
            return None
        first, second = self._components[:, :, self.description.shape[1] :]
        return np.ascontiguousarray(first), np.ascontiguousarray(second)

    def records(self, rows: int | None = None) -> Iterator[Words]:
        """The file as stored, ids included, in blocks of shape (rows, 2, words). The last may be shorter."""
        total, rows = self.description.rows, rows or block_rows(self.description)
        with file_errors("read", self.path), self.path.open("rb") as file:
            for start in range(0, total, rows):
                block = np.empty((min(rows, total - start), 2, self.description.component_words), "<u8")
                count = file.readinto(block.reshape(-1).view(np.uint8).data)
                if count != block.nbytes or _identity(file, self.description) != self._identity:
                    raise FileError(f"{self.path} has changed since it was opened: load it again")
                yield block

    def batches(self, rows: int) -> Iterator[Words]:
        """Both components of `rows` records at a time, as (2, rows, *record), without ids. The last may be shorter."""
        record = self.description.record_shape
        for block in self.records(rows * max(1, block_rows(self.description) // rows)):
            values = block[:, :, : math.prod(record)].swapaxes(0, 1).reshape(2, len(block), *record)
            for start in range(0, len(block), rows):
                yield values[:, start : start + rows].copy()

    @functools.cached_property
    def _components(self) -> Words:
        components = np.empty((2, self.description.rows, self.description.component_words), np.uint64)
        start = 0
        for block in self.records():
            components[:, start : start + len(block)] = block.swapaxes(0, 1)
            start += len(block)
        return components

    def _whole(self, component: int) -> Words:
        values = self._components[component, :, : math.prod(self.description.record_shape)]
        return np.ascontiguousarray(values).reshape(self.description.shape)


def read_part(name: PathName, role: int, shape: int | Sequence[int] | None = None) -> Part:
    """Opens and checks a part. `shape` is that of one record, which a file with no description needs."""
    path, json_path = part_path(name, role), description_path(name, role)
    record = None if shape is None else _record_shape(shape)
    with file_errors("read", path), path.open("rb") as file:
        if json_path.exists():
            description = _checked_description(file, path, json_path, role)
            if record is not None:
                description = _reshaped(description, record, path)
        else:
            description = _implied_description(os.fstat(file.fileno()).st_size, record, path, role)
        return Part(path, description, _identity(file, description))


def _identity(file: io.BufferedReader, description: Description) -> tuple[int, ...]:
    status = os.fstat(file.fileno())
    return (status.st_ino,) if description.sharing is None else (status.st_ino, status.st_mtime_ns)  # bare ones grow


def _record_shape(shape: int | Sequence[int]) -> Shape:
    with contextlib.suppress(TypeError):
        record = tuple(map(operator.index, [shape] if isinstance(shape, int | np.integer) else shape))
        if is_shape((1, *record)):
            return record
    raise InvalidValueError(f"the shape of one record must be whole numbers, such as (13,), not {shape!r}")


def _checked_description(file: io.BufferedReader, path: Path, json_path: Path, role: int) -> Description:
    with file_errors("read", json_path), json_path.open("rb") as json_file:
        description, checksum = from_json(json_file.read(MAX_DESCRIPTION_BYTES + 1), str(json_path))
    if description.role != role:
        raise InvalidValueError(f"{path} is party {description.role}'s part, not party {role}'s: get the right file")
    size, expected = os.fstat(file.fileno()).st_size, description.rows * description.record_bytes
    cure = f"copy both files again from their source, or remove {json_path} if it is left from an earlier file"
    if size < expected:
        raise InvalidValueError(f"{path} is cut short, with {size:,} of {expected:,} bytes: {cure}")
    if size > expected:
        raise InvalidValueError(
            f"{path} has {size:,} bytes where its description says {expected:,}: a part with a description "
            "cannot be appended to, so remove both files before a script appends under this name"
        )
    if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
        raise InvalidValueError(f"{path} does not match its checksum, so it is damaged or another part: {cure}")
    return description


def _reshaped(description: Description, record: Shape, path: Path) -> Description:
    """A record may be flattened, unflattened or given axes of length 1, none of which moves a value."""
    stored = description.record_shape
    if record == stored:
        return description
    given_axes, stored_axes = ([length for length in shape if length != 1] for shape in (record, stored))
    flat = min(len(given_axes), len(stored_axes)) <= 1
    if math.prod(record) != math.prod(stored) or not (flat or given_axes == stored_axes) or description.id_column:
        raise InvalidValueError(f"{path} holds records of shape {stored}, not {record}: give that shape")
    return dataclasses.replace(description, shape=(description.rows, *record), columns=None, scalings=None)


def _implied_description(size: int, record: Shape | None, path: Path, role: int) -> Description:
    if record is None:
        raise InvalidValueError(
            f"{path} has no description: put {path.name}.json beside it or, if there never was one, "
            "give the shape of one record, as in shape=(13,) or --shape 13"
        )
    record_bytes = 2 * 8 * math.prod(record)
    if record_bytes == 0 or size % record_bytes:
        raise InvalidValueError(
            f"{path} has {size:,} bytes, which is not a whole number of records of shape {record}: "
            "check the shape, and that the file is not cut short"
        )
    return Description(role=role, shape=(size // record_bytes, *record), sharing=None)
