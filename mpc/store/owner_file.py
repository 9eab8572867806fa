"""An owner's own file: split into three parts, or read whole by the same rules."""

import contextlib
import dataclasses
import gzip
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from mpc.encoding import DEFAULT_FRACTION_BITS, Words, as_plain, check_fraction_bits, encode, value_limit
from mpc.errors import FileError, InvalidValueError, RangeError
from mpc.store.atomic import PathName, file_errors, write_atomically
from mpc.store.dealer import SharingWriter, split
from mpc.store.description import Description, random_id
from mpc.store.intake.binary import ArrayFile, ArraySource, ParquetSource
from mpc.store.intake.cells import Reals
from mpc.store.intake.choices import Choices, prepare
from mpc.store.intake.recipe import recipe_path
from mpc.store.intake.source import Layout, Source
from mpc.store.intake.table import OwnerTable
from mpc.store.parts import description_path, part_path

ProgressBar: TypeAlias = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]

_BINARY_SUFFIXES = (".npy", ".parquet", ".pq")
_FOREIGN_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".npz", ".zip", ".json", ".jsonl")


class PlainTable(NamedTuple):
    columns: tuple[str, ...]
    values: Reals
    """(rows, columns), all within the range of the fraction bits."""
    id_column: str | None
    ids: Words | None
    """(rows, ID_WORDS)."""


@dataclasses.dataclass(frozen=True)
class Summary:
    """What `share_file` did. The counts are of cells, by column."""

    description: Description
    recipe: Path | None = None
    filled: Mapping[str, int] = dataclasses.field(default_factory=dict)
    unknown: Mapping[str, int] = dataclasses.field(default_factory=dict)
    lookalikes: Sequence[tuple[str, str]] = ()
    first_row_taken_as_data: bool = False


def read_table(
    path: PathName, *, id: str | None = None, columns: Sequence[str] = (), fraction_bits: int = DEFAULT_FRACTION_BITS
) -> PlainTable:
    """The whole file, as `mpc share` would read it with no further options. No error quotes a cell."""
    with _opened(Path(path), Layout()) as opened:
        table = prepare(_as_source(opened, Layout()), Choices(id=id, columns=columns))
        values, ids = zip(*table.blocks(fraction_bits), strict=True)
    words = None if id is None else np.concatenate(ids)
    return PlainTable(table.recipe.shared_names, np.ascontiguousarray(np.concatenate(values)), table.id_column, words)


def share_file(
    path: Path, name: str, layout: Layout, choices: Choices, *, fraction_bits: int, force: bool, progress: ProgressBar
) -> Summary:
    """Writes the three parts and, if the choices make one, the recipe: all of them, or on an error none."""
    check_fraction_bits(fraction_bits)
    targets = [locate(name, role) for locate in (part_path, description_path) for role in range(3)]
    with file_errors("write", name):
        existing = [target for target in targets + [recipe_path(name)] * choices.makes_recipe if target.exists()]
    if existing and not force:
        raise FileError(f"{existing[0]} exists: pass --force to replace it, or choose another --out")
    with contextlib.ExitStack() as stack:
        with progress("Opening", None):
            opened = stack.enter_context(_opened(path, layout))
        if isinstance(opened, ArrayFile) and layout.names is None and choices == Choices():
            return _share_array(opened, name, fraction_bits, progress)
        source = _as_source(opened, layout)
        with progress("Reading", source.row_estimate) as advance:
            table = prepare(source, choices, advance)
        with progress("Sharing", source.row_estimate) as advance:
            return _share_table(table, name, choices, fraction_bits, advance)


def _share_table(
    table: OwnerTable, name: str, choices: Choices, fraction_bits: int, advance: Callable[[int], None]
) -> Summary:
    recipe, source = table.recipe, table.source
    blocks = table.blocks(fraction_bits, unknown_as_zero=choices.unknown_as_zero)
    named = source.named or choices.id is not None or any(c.categories or c.scaling for c in recipe.columns)
    description = Description(
        role=0,
        shape=(0, len(recipe.shared_names)),
        fraction_bits=fraction_bits,
        sharing=random_id(),
        columns=recipe.shared_names if named else None,
        id_column=table.id_column,
        scalings=recipe.scalings if any(recipe.scalings) else None,
    )
    rows, saved = 0, recipe_path(name) if choices.makes_recipe else None
    with SharingWriter(name, description) as writer:
        for values, ids in blocks:
            words = encode(np.ascontiguousarray(values), fraction_bits)
            writer.append(split(words if ids is None else np.hstack([words, ids])))
            rows += len(values)
            advance(len(values))
        writer.stage()
        if saved is not None:
            write_atomically(saved, recipe.to_json())
        writer.commit()
    description = dataclasses.replace(description, shape=(rows, *description.record_shape))
    guessed = not source.named and source.layout.header is None and not isinstance(source, ArraySource)
    return Summary(description, saved, table.filled, table.unknown, table.lookalikes(), guessed)


def _share_array(array: ArrayFile, name: str, fraction_bits: int, progress: ProgressBar) -> Summary:
    description = Description(
        role=0, shape=array.shape, dtype=array.dtype, fraction_bits=fraction_bits, sharing=random_id()
    )
    limit = value_limit(fraction_bits) if array.dtype == "float64" else 2**63
    with SharingWriter(name, description) as writer, progress("Sharing", description.rows) as advance:
        for start, values in array.blocks():
            try:
                words = encode(as_plain(values), fraction_bits)
            except RangeError:
                row, *rest = np.argwhere(~(np.abs(values) < np.float64(limit)))[0].tolist()
                raise RangeError(
                    f"{array.path}, index {[start + row, *rest]}: the value is NaN or outside the range, which ends at "
                    f"{limit:.3g}: mend it, or pass --fill, --standardize or fewer --fraction-bits"
                ) from None
            writer.append(split(words))
            advance(len(values))
        writer.commit()
    return Summary(description)


def _as_source(opened: Source | ArrayFile, layout: Layout) -> Source:
    return ArraySource(opened, layout) if isinstance(opened, ArrayFile) else opened


@contextlib.contextmanager
def _opened(path: Path, layout: Layout) -> Iterator[Source | ArrayFile]:
    """The file's name says what its format is."""
    with file_errors("read", path):
        if path.exists() and not path.is_file():
            raise FileError(f"cannot read {path}: it is a folder or a pipe; pass a file")
        path.open("rb").close()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _FOREIGN_SUFFIXES:
        raise InvalidValueError(f"cannot read {path}: save it as CSV, Parquet or .npy first")
    if suffix not in _BINARY_SUFFIXES:
        from mpc.store.intake.text import TextSource

        yield TextSource(path, layout)
        return
    if dataclasses.replace(layout, names=None, header=None) != Layout():
        raise InvalidValueError(f"{path} is not text: drop --separator, --decimal, --thousands, --encoding and --skip")
    with _unzipped(path) as content:
        yield ArrayFile(path, content) if suffix == ".npy" else ParquetSource(path, content, layout)


@contextlib.contextmanager
def _unzipped(path: Path) -> Iterator[Path]:
    """Binary formats are read out of order, which a gzip stream does not allow."""
    if path.suffix.lower() != ".gz":
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "content")
        with file_errors("unzip", path), gzip.open(path) as zipped, copy.open("wb") as plain:
            try:
                shutil.copyfileobj(zipped, plain)
            except (EOFError, zlib.error):
                raise FileError(f"cannot unzip {path}: it is cut short or damaged; copy it again") from None
        yield copy
