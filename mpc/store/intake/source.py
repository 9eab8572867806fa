"""A table in an owner's file, whatever its format, as a stream of blocks of cells."""

import abc
import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mpc.errors import InvalidValueError

if TYPE_CHECKING:
    import duckdb

BLOCK_CELLS = 2**19


class TableError(InvalidValueError):
    """`detail` quotes the file. Only `mpc share` prints it, since a party's errors are passed on to its peers."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file is written, where that cannot be found out. Each field is the option of the same name."""

    separator: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    skip: int = 0
    header: bool | None = None
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.skip < 2**31:
            raise InvalidValueError(f"--skip is a number of lines, not {self.skip}")
        if self.decimal not in (".", ","):
            raise InvalidValueError(f"--decimal is . or , and not {self.decimal!r}")
        if self.thousands not in {None, ".", ",", " ", "'"} - {self.decimal}:
            raise InvalidValueError("--thousands is a comma, a full stop, a space or ', and differs from --decimal")


@dataclasses.dataclass(frozen=True)
class Block:
    columns: list[pa.Array]
    rows: NDArray[np.int64]
    """For `Source.place`."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "Block":
        return Block([column[rows] for column in self.columns], self.rows[rows])

    def where(self, keep: NDArray[np.bool_]) -> "Block":
        return self if keep.all() else Block([column.filter(keep) for column in self.columns], self.rows[keep])


class Source(abc.ABC):
    path: Path
    layout: Layout
    names: list[str]
    """As in the file, so perhaps empty or repeated. Without a header they are 1, 2, 3 and so on."""
    named: bool
    row_estimate: int

    @abc.abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The data from its start, with a column for each name."""

    def place(self, row: int) -> str:
        """Where the owner finds one of `Block.rows`."""
        return f"row {row + 1}"

    def hint(self, row: int) -> str:
        """Options of the layout that may mend a refusal in this row, as the end of a sentence."""
        return ""

    def _name_columns(self, found: list[str] | None, width: int) -> None:
        given = self.layout.names
        if given is not None and len(given) != width:
            raise TableError(f"--names has {len(given)} names, but {self.path} has {width} columns: name each once")
        self.named = bool(given or found)
        self.names = [name.strip() for name in given or found or map(str, range(1, width + 1))]


@contextlib.contextmanager
def database() -> Iterator["duckdb.DuckDBPyConnection"]:
    """A DuckDB that downloads nothing, prints nothing and spills nothing to disk."""
    import duckdb

    config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    with duckdb.connect(config={**config, "threads": 1}) as connection:  # type: ignore[dict-item]
        connection.execute("SET enable_progress_bar = false")
        yield connection


def stream(query: "duckdb.DuckDBPyRelation", width: int) -> Iterator[Block]:
    """The result of a query, with its rows numbered."""
    start = 0
    for batch in query.to_arrow_reader(max(2048, BLOCK_CELLS // width)):
        yield Block(batch.columns, np.arange(start, start + len(batch)))
        start += len(batch)
