"""Tables: named columns of secret reals, and a secret id for each row. Names and the number of rows are public."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from mpc.encoding import Plain
from mpc.errors import Error, InvalidTypeError, InvalidValueError, MissingFileError, UnknownNameError
from mpc.session.session import check_party, current
from mpc.store.atomic import PathName
from mpc.store.ids import KEY_WORDS, decode_ids
from mpc.tensor import rows
from mpc.tensor.array import Array
from mpc.tensor.conversion import lift
from mpc.tensor.shapes import concatenate
from mpc.tensor.tensor import Tensor
from mpc.tensor.transfer import read, share, write


class Table:
    """Made by `mpc.load_table`, or without ids from a dict of one-dimensional Tensors.

    `t["age"]` and `t[["age", "income"]]` are Tensors; any other index picks rows. Every result is a copy.
    """

    __slots__ = ("_id_column", "_ids", "_scalings", "_values")

    _values: Any
    _scalings: dict[str, str | None]
    """The columns in order, each with the id of the recipe's statistics that standardised it, or None."""
    _id_column: str | None
    _ids: Any

    def __init__(self, columns: Mapping[str, Any]) -> None:
        first = next(iter(columns.values()), None) if isinstance(columns, Mapping) else None
        if first is None or np.ndim(first) == 0:
            raise InvalidTypeError("a Table is made from a dict of names and columns, or by mpc.load_table")
        self._values, self._scalings, self._id_column, self._ids = lift(np.zeros((len(first), 0))), {}, None, None
        for name, column in columns.items():
            self[name] = column

    @classmethod
    def _of(cls, scalings: Mapping[str, str | None], id_column: str | None, values: Any, ids: Any = None) -> "Table":
        table = cls.__new__(cls)
        table._scalings, table._id_column, table._values, table._ids = dict(scalings), id_column, values, ids
        return table

    @property
    def columns(self) -> list[str]:
        """The names of the columns, without the id's."""
        return list(self._scalings)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __repr__(self) -> str:
        return f"Table(rows={len(self)}, id={self._id_column!r}, columns={self.columns})"

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._values[:, self._places([index])[0]]
        if _is_names(index):
            return self._values[:, self._places(index)]
        if isinstance(index, tuple) or not (isinstance(index, slice) or np.ndim(index) == 1):
            raise InvalidTypeError(
                'a Table takes a name, a list of names, or a slice or list of rows: write t[3:4] or t[:10]["age"]'
            )
        return self._with([x[index] for x in self._tensors()])

    def __setitem__(self, index: str | Sequence[str], value: Any) -> None:
        names = [index] if isinstance(index, str) else index
        if not _is_names(names):
            raise InvalidTypeError('only whole columns of a Table can be assigned, by name: t["score"] = values')
        _check_distinct([*names, self._id_column], "give each column a name of its own, and none the id's")
        new = lift(value, "float64")
        if not isinstance(new, Tensor):
            raise InvalidTypeError("a Table holds Tensors: fetch a Program's variable with return_numpy=False")
        shape = (len(self), len(names))
        if new.shape not in [(), shape, *[shape[:1]] * (len(names) == 1)]:
            raise InvalidValueError(f"values of shape {new.shape} do not fit {shape[0]} rows of {list(names)}")
        block: Any = new.reshape(shape) if new.ndim else np.broadcast_to(new, shape)
        sources = {name: place for place, name in enumerate([*self._scalings, *names])}
        self._values = concatenate([self._values, block], 1)[:, list(sources.values())]
        self._scalings = self._scalings | dict.fromkeys(names)

    def select(self, columns: str | Iterable[str]) -> "Table":
        """A table of just these columns, with the same rows and ids."""
        names = [columns] if isinstance(columns, str) else list(columns)
        values = self._values[:, self._places(names)]
        _check_distinct(names, "select each column once")
        return Table._of({name: self._scalings[name] for name in names}, self._id_column, values, self._ids)

    def filter(self, condition: Any) -> "Table":
        """The rows where a boolean for each row is true, in their order. All parties learn how many, and no more."""
        chosen = condition if isinstance(condition, Array) else np.asarray(condition)
        if chosen.dtype != bool:
            raise InvalidTypeError(f'a filter takes booleans, not {chosen.dtype}: compare, as in t["member"] == 1')
        if chosen.shape not in ((len(self),), (len(self), 1)):
            raise InvalidValueError(
                f"a filter needs one boolean for each of {len(self)} rows, not shape {chosen.shape}"
            )
        mask: Any = chosen.ravel()
        if isinstance(mask, np.ndarray):
            return self._with([x[mask] for x in self._tensors()])
        return self._with(rows.filtered(self._tensors(), mask))

    def join(self, other: "Table") -> "Table":
        """Both tables' columns for the ids that both have, in a secret random order. All learn only how many."""
        if not isinstance(other, Table):
            raise InvalidTypeError(f"a Table joins another Table, not {type(other).__name__}: use mpc.load_table")
        for which, table in (("first", self), ("second", other)):
            if table._ids is None:
                raise InvalidValueError(
                    f"the {which} table has no ids to join on: name them with `mpc share --id` or load_table's id="
                )
        _check_distinct(
            [self._id_column, *self._scalings, *other._scalings],
            'leave it out of one table with select, after t["new name"] = t["old name"] if both are needed',
        )
        keys, other_keys = self._ids[:, :KEY_WORDS], other._ids[:, :KEY_WORDS]
        (left, ids), (right,) = rows.joined(self._tensors(), keys, [other._values], other_keys)
        return Table._of(self._scalings | other._scalings, self._id_column, concatenate([left, right], 1), ids)

    def reveal(self, to: int | None = None) -> dict[str, Plain] | None:
        """An array for the ids, as text, and for every column: at all parties, or at `to` while the others get None."""
        values = self._values.reveal(to)
        texts = None if self._ids is None else self._ids[:, KEY_WORDS:].reveal(to)
        if values is None:
            return None
        ids = {} if texts is None else {str(self._id_column): np.array(decode_ids(texts.view(np.uint64)), str)}
        return ids | dict(zip(self._scalings, values.T.copy(), strict=True))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> "Table":
        if function is not np.concatenate:
            raise InvalidTypeError(f"np.{function.__name__} does not take a Table: give it columns, as in t[t.columns]")
        if [*args[1:], *kwargs.values()] not in ([], [0]):
            raise InvalidValueError("np.concatenate stacks the rows of Tables and takes no options: join adds columns")
        return _stacked(list(args[0]))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise InvalidTypeError("a Table is not an array: t[t.columns] is its Tensor, and t.reveal() its values")

    def _save(self, name: PathName) -> None:
        scalings = tuple(self._scalings.values()) if any(self._scalings.values()) else None
        write(name, self._values, ids=self._ids, columns=tuple(self), id_column=self._id_column, scalings=scalings)

    def _shuffled(self) -> "Table":
        return self._with(rows.shuffled(self._tensors()))

    def _tensors(self) -> list[Tensor]:
        return [self._values] if self._ids is None else [self._values, self._ids]

    def _with(self, tensors: Sequence[Array]) -> "Table":
        return Table._of(self._scalings, self._id_column, *tensors)

    def _places(self, names: Iterable[str]) -> list[int]:
        places = {name: place for place, name in enumerate(self._scalings)}
        for name in names:
            if name == self._id_column and name is not None:
                raise UnknownNameError(f"{name!r} is the id, not a column: it serves to join, and comes with reveal")
            if name not in places:
                close = difflib.get_close_matches(str(name), places, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"its columns are {_listed(places)}"
                raise UnknownNameError(f"the table has no column {name!r}: {hint}")
        return [places[name] for name in names]


def _is_names(index: Any) -> bool:
    listed = isinstance(index, list | tuple) or (not isinstance(index, Array) and getattr(index, "ndim", 0) == 1)
    return listed and len(index) > 0 and all(isinstance(item, str) for item in index)


def _listed(names: Iterable[str], most: int = 20) -> str:
    names = list(names)
    return (", ".join(map(repr, names[:most])) or "none") + f" and {len(names) - most} more" * (len(names) > most)


def _check_distinct(names: Iterable[str | None], cure: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InvalidValueError(f"the name {name!r} would occur twice: {cure}")
        seen.add(name)


def _stacked(tables: Sequence[Any]) -> Table:
    if not all(isinstance(table, Table) for table in tables):
        raise InvalidTypeError("a Table can be stacked only with other Tables: use t[t.columns] to stack Tensors")
    first: Table = tables[0]
    for place, table in enumerate(tables[1:], 2):
        _check_stackable(first, table, f"tables 1 and {place} cannot be stacked")
    values = concatenate([table.select(first.columns)._values for table in tables])
    return first._with([values] if first._ids is None else [values, concatenate([table._ids for table in tables])])


def _check_stackable(first: Table, other: Table, refusal: str) -> None:
    if lonely := sorted(first._scalings.keys() ^ other._scalings.keys()):
        raise InvalidValueError(
            f"{refusal}, as only one has {_listed(lonely)}: select the columns that all have, "
            "or share every file with the same --recipe"
        )
    if unlike := [name for name in first if first._scalings[name] != other._scalings[name]]:
        raise InvalidValueError(
            f"{refusal}, as they are scaled differently in {_listed(unlike)}: share every file with the same "
            "--recipe, or without --standardize and standardise the stacked table"
        )
    if (first._ids is None) != (other._ids is None):
        raise InvalidValueError(f"{refusal}, as only one has ids: name an id column for both or for neither")


def load_table(
    name: PathName, *, owner: int | None = None, id: str | None = None, columns: Sequence[str] | None = None
) -> Table:
    """The table in the parts `name.part{role}`, or with `owner` in that party's own file, which no other one opens.

    `id` names the column of ids, and `columns` the others to load, which are all by default.
    """
    wanted = [columns] if isinstance(columns, str) else columns
    if owner is not None:
        return _share_file(name, check_party(owner, "owner"), id, wanted)
    try:
        description, tensors = read(name, with_ids=True)
    except MissingFileError as error:
        error.args = (f"{error} (for a party's own file, pass owner= to load_table)",)
        raise
    if description.columns is None:
        raise InvalidValueError(f"{name} has no column names: use mpc.load, or share it again with --names")
    if id not in (None, description.id_column):
        raise InvalidValueError(f"{name} was not shared with the id {id!r}: drop id=, or share it again with --id")
    scalings = dict(zip(description.columns, description.scalings or [None] * len(description.columns), strict=True))
    table = Table._of(scalings, description.id_column, *tensors)
    return table if wanted is None else table.select(wanted)


def _share_file(path: PathName, owner: int, id: str | None, columns: Sequence[str] | None) -> Table:
    session = current()
    session.note(f"load_table(owner={owner})")
    values = ids = None

    def read_own_file() -> Any:
        from mpc.store.owner_file import read_table  # the other parties need not load a reader of files

        nonlocal values, ids
        try:
            table = read_table(path, id=id, columns=columns or (), fraction_bits=session.fraction_bits)
        except Error as error:
            if " --" in str(error):
                error.args = (f"{error} (these options are `mpc share`'s: run that, and load its parts)",)
            raise
        kept = slice(None if columns is None or len(columns) else 0)  # to the reader, no columns mean all
        values, ids = table.values[:, kept], None if table.ids is None else table.ids.view(np.int64)
        return table.columns[kept], table.id_column

    names, id_column = session.announce(owner, "read its table", read_own_file)
    return Table._of(
        dict.fromkeys(names), id_column, share(values, owner), None if id_column is None else share(ids, owner)
    )
