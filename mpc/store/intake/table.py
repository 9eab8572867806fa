"""An owner's table under a recipe: blocks of reals and id words, or a refusal that says where."""

import collections
import contextlib
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpc.encoding import Words, value_limit
from mpc.store.ids import KEY_WORDS, UnusableIdError, encode_ids
from mpc.store.intake.cells import BadCellError, Reals, as_numbers, as_text, is_blank, refuse_first
from mpc.store.intake.duplicates import KeyRegister
from mpc.store.intake.recipe import Column, Recipe
from mpc.store.intake.source import BLOCK_CELLS, Block, Source, TableError


def find_column(names: list[str], wanted: str, where: str) -> int:
    """The position of a name. Letter case and spacing matter only among names that differ in nothing else."""
    matches = [i for i, name in enumerate(names) if name == wanted]
    matches = matches or [i for i, name in enumerate(names) if _folded(name) == _folded(wanted)]
    if len(matches) > 1:
        raise TableError(
            f"{where} has several columns named {wanted!r}, at {matches[0] + 1} and {matches[1] + 1}: "
            "rename them, or pass --header with --names"
        )
    if not matches or not wanted.strip():
        raise TableError(
            f"{where} has no column {wanted!r}: check the name; if a title comes before the header, pass --skip; "
            "if there is no header, --names",
            f"Its columns are: {', '.join(names)[:2000]}",
        )
    return matches[0]


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class OwnerTable:
    """With `whole`, no column is to be left out, so one without a name must be empty."""

    def __init__(self, source: Source, recipe: Recipe, id_column: str | None, *, whole: bool) -> None:
        self.source, self.recipe = source, recipe
        where = str(source.path)
        self._positions = {column.name: find_column(source.names, column.name, where) for column in recipe.columns}
        self._id = None if id_column is None else find_column(source.names, id_column, where)
        self.id_column = None if self._id is None else source.names[self._id]
        self._nameless = [i for i, name in enumerate(source.names) if whole and not name]
        self.filled: collections.Counter[str] = collections.Counter()
        self.unknown: collections.Counter[str] = collections.Counter()
        counts = collections.Counter([*recipe.shared_names, self.id_column])
        if clashes := [name for name, count in counts.items() if count > 1]:
            raise TableError(f"two columns of {where} would both be named {clashes[0]!r}: choose only one")

    def lookalikes(self) -> list[tuple[str, str]]:
        """Pairs of categories that are probably one, typed in two ways."""
        pairs = []
        for column in self.recipe.columns:
            spellings: dict[str, str] = {}
            for name in column.shared_names:
                if (earlier := spellings.setdefault(_folded(name).rstrip("."), name)) != name:
                    pairs.append((earlier, name))
        return pairs

    def numbers(self, block: Block, column: Column) -> Reals:
        """As in the file, with NaN where the recipe is to fill a cell."""
        with self._refusing(block, self._positions[column.name]) as cells:
            values = as_numbers(cells, self.source.layout, self.recipe.replacements)
            if column.fill is None:
                problem = "the cell is empty or NaN: pass --fill with a number or mean, or mend or remove the row"
                refuse_first(np.isnan(values), problem)
            return values

    def labels(self, block: Block, column: Column) -> pa.Array:
        """The category of each row, with '' where the recipe is to fill a cell."""
        with self._refusing(block, self._positions[column.name]) as cells:
            text = as_text(cells, self.recipe.replacements)
            if column.fill is None:
                refuse_first(is_blank(text), f"the cell is empty: give it a category with --fill '{column.name}=none'")
            distinct = text.dictionary_encode()  # an accent may be stored with its letter or after it
            composed = [unicodedata.normalize("NFC", label) for label in distinct.dictionary.to_pylist()]
            return pa.array(composed, pa.string()).take(distinct.indices)

    def blocks(self, fraction_bits: int, *, unknown_as_zero: bool = False) -> Iterator[tuple[Reals, Words | None]]:
        """Values and ids. A repeated id shows only at the end, so use nothing before the stream is exhausted."""
        names = self.recipe.shared_names
        step, rows = max(1, BLOCK_CELLS // max(16, len(names))), 0
        with KeyRegister() as register:
            for wide in self.source.blocks():
                self._check_nameless(wide)
                for block in (wide[start : start + step] for start in range(0, len(wide), step)):
                    yield self._values(block, len(names), fraction_bits, unknown_as_zero), self._ids(block, register)
                rows += len(wide)
            if repeat := register.first_repeat():
                earlier, later = map(self.source.place, repeat)
                raise TableError(
                    f"{self.source.path}, {earlier} and {later} have the same id in column {self.id_column!r}: "
                    "merge the two rows or remove one"
                )
        if rows == 0:
            raise no_rows(self.source)

    def _values(self, block: Block, width: int, fraction_bits: int, unknown_as_zero: bool) -> Reals:
        values, start = np.zeros((width, len(block))), 0
        for column in self.recipe.columns:
            if column.categories is None:
                values[start] = self._scaled(block, column, fraction_bits)
            else:
                codes = self._codes(block, column, unknown_as_zero)
                known = np.flatnonzero(codes >= 0)
                values[start + codes[known], known] = 1
            start += 1 if column.categories is None else len(column.categories)
        return values.T

    def _scaled(self, block: Block, column: Column, fraction_bits: int) -> Reals:
        values = self.numbers(block, column)
        if column.fill is not None and (empty := np.isnan(values)).any():
            self.filled[column.name] += int(empty.sum())
            values = np.where(empty, column.fill, values)
        if column.scaling is not None:
            with np.errstate(over="ignore"):
                values = (values - column.scaling.mean) / column.scaling.deviation
        limit = value_limit(fraction_bits)
        with self._refusing(block, self._positions[column.name]):
            refuse_first(
                np.abs(values) >= limit,
                f"the value is outside the range of {fraction_bits} fraction bits, which ends at {limit:.3g}: "
                "pass --standardize or fewer --fraction-bits, or --id if it is an id",
            )
        return values

    def _codes(self, block: Block, column: Column, unknown_as_zero: bool) -> np.typing.NDArray[np.int32]:
        labels = self.labels(block, column)
        if column.fill is not None and (empty := is_blank(labels)).any():
            self.filled[column.name] += int(empty.sum())
            labels = pc.if_else(empty, column.fill, labels)
        codes = np.asarray(pc.index_in(labels, pa.array(column.categories)).fill_null(-1))
        if (unknown := codes < 0).any():
            self.unknown[column.name] += int(unknown.sum())
            with self._refusing(block, self._positions[column.name]):
                problem = "the recipe does not have this category: pass --replace OLD=NEW, or --unknown zero"
                refuse_first(unknown & (not unknown_as_zero), problem)
        return codes

    def _ids(self, block: Block, register: KeyRegister) -> Words | None:
        if self._id is None:
            return None
        with self._refusing(block, self._id) as cells:
            if pa.types.is_floating(cells.type):
                exact = 2.0 ** (24 if cells.type == pa.float32() else 53)
                rounded = np.abs(cells.to_numpy(zero_copy_only=False)) >= exact
                refuse_first(rounded, "the id is a float too large to be exact: store ids as integers or text")
            try:
                words = encode_ids(as_text(cells).to_pylist())
            except UnusableIdError as error:
                raise BadCellError(error.row, f"the id {error.problem}") from None
        register.add(words[:, :KEY_WORDS], block.rows)
        return words

    def _check_nameless(self, block: Block) -> None:
        for position in self._nameless:
            with self._refusing(block, position) as cells:
                problem = "the column has no name: leave it out with --columns, or pass --header with --names"
                refuse_first(~is_blank(as_text(cells)), problem)

    @contextlib.contextmanager
    def _refusing(self, block: Block, position: int) -> Iterator[pa.Array]:
        """Gives a column's cells, and adds the file, line and column to a complaint about one of them."""
        try:
            yield block.columns[position]
        except BadCellError as bad:
            source, row = self.source, int(block.rows[bad.position])
            name = repr(source.names[position]) if source.named and source.names[position] else position + 1
            cell = as_text(block.columns[position][bad.position : bad.position + 1])[0].as_py()
            raise TableError(
                f"{source.path}, {source.place(row)}, column {name}: {bad.problem}"
                + (source.hint(row) if bad.layout_may_help else ""),
                f"The cell reads: {cell[:100]!r}" if cell else "",
            ) from None


def no_rows(source: Source) -> TableError:
    return TableError(f"{source.path} has no rows of data: check the file, --skip and --no-header")
