"""Parquet and `.npy` files, whose cells come with their types."""

import contextlib
import glob
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from mpc.encoding import Plain, as_plain, kind_of
from mpc.errors import Error, InvalidValueError
from mpc.store.atomic import file_errors
from mpc.store.intake.source import BLOCK_CELLS, Block, Layout, Source, TableError, database, stream

_NUMERIC = {"BOOLEAN", "FLOAT", "DOUBLE", "TINYINT", "SMALLINT", "INTEGER", "BIGINT"}
_READ = "read_parquet($path, hive_partitioning = false)"


class ParquetSource(Source):
    """`content` is the file at `path`, or its unzipped copy."""

    def __init__(self, path: Path, content: Path, layout: Layout) -> None:
        self.path, self.layout = path, layout
        self._arguments = {"path": glob.escape(str(content.absolute()))}
        with self._reading(), database() as connection:
            fields = connection.execute(f"DESCRIBE FROM {_READ}", self._arguments).fetchall()
            self.row_estimate = connection.execute(f"SELECT count(*) FROM {_READ}", self._arguments).fetchall()[0][0]
        self._types = [field[1] for field in fields]
        self._name_columns([field[0] for field in fields], len(fields))

    def blocks(self) -> Iterator[Block]:
        columns = (f"#{i}" if kind in _NUMERIC else f"#{i}::VARCHAR" for i, kind in enumerate(self._types, 1))
        with self._reading(), database() as connection:
            connection.execute("SET enable_external_file_cache = false")  # it would grow to the size of the file
            query = connection.sql(f"SELECT {', '.join(columns)} FROM {_READ}", params=self._arguments)
            yield from stream(query, len(self._types))

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except (duckdb.Error, OSError, UnicodeError, pa.ArrowException) as error:
            raise TableError(
                f"{self.path} is damaged or not a Parquet file: copy or export it again", f"DuckDB says: {error}"
            ) from None


class ArrayFile:
    """A `.npy` file of any shape, read a block of rows at a time."""

    def __init__(self, path: Path, content: Path) -> None:
        self.path, self._content = path, content
        mapped = self._map()
        try:
            self.dtype = kind_of(as_plain(np.empty(0, mapped.dtype)))
        except Error as error:
            raise InvalidValueError(f"{path}: {error}") from None
        self.shape: tuple[int, ...] = mapped.shape

    def blocks(self) -> Iterator[tuple[int, Plain]]:
        """Each block with the index of its first row. A 0-d array counts as one row."""
        step = max(1, BLOCK_CELLS // max(1, math.prod(self.shape[1:])))
        for start in range(0, self.shape[0] if self.shape else 1, step):
            # Mapped anew each time, since the pages of a mapping that lives on count as the process's memory.
            yield start, np.array(np.atleast_1d(self._map())[start : start + step], order="C")

    def _map(self) -> Plain:
        with file_errors("read", self.path):
            try:
                return np.lib.format.open_memmap(self._content, mode="r")
            except OSError:
                raise
            except Exception:  # a damaged header reaches Python's own parser, which raises errors of many types
                raise InvalidValueError(
                    f"{self.path} is cut short, holds Python objects or is not a .npy file: "
                    "save a numeric array with numpy.save"
                ) from None


class ArraySource(Source):
    """A `.npy` file of one or two axes as a table."""

    def __init__(self, array: ArrayFile, layout: Layout) -> None:
        self.path, self.layout, self._array = array.path, layout, array
        if len(array.shape) not in (1, 2) or 0 in array.shape:
            raise TableError(
                f"{self.path} has shape {array.shape}, so it is not a table: reshape it to (rows, columns)"
            )
        self.row_estimate = array.shape[0]
        self._name_columns(None, math.prod(array.shape[1:]))

    def blocks(self) -> Iterator[Block]:
        for start, values in self._array.blocks():
            native = np.float64 if self._array.dtype == "float64" else values.dtype.newbyteorder("=")
            columns = values.reshape(len(values), -1).T.astype(native, order="C")
            yield Block([pa.array(column) for column in columns], np.arange(start, start + len(values)))
