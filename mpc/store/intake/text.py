"""CSV, TSV and space-aligned text. DuckDB reads the cells as text; here they get a header and line numbers."""

import contextlib
import csv
import glob
import gzip
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mpc.errors import Error, InvalidValueError
from mpc.store.intake.cells import is_blank, looks_like_number
from mpc.store.intake.source import BLOCK_CELLS, Block, Layout, Source, TableError, database, stream

ENCODINGS = {"utf-8": "utf-8-sig", "utf-16": "utf-16", "latin-1": "latin-1"}
"""Those built into DuckDB, and Python's name for each."""

_UNUSED = "\x1f"
# Left to itself DuckDB skips leading rows and comments that do not fit, and types a column from a sample.
_COMMON = "skip = $skip, encoding = $encoding, compression = $compression, header = false, all_varchar = true, \
    comment = '', quote = $quote, escape = $quote"
_READ = f"read_csv($path, {_COMMON}, auto_detect = false, sep = $separator, columns = $columns, \
    null_padding = $padding, nullstr = $null_text, strict_mode = $strict, hive_partitioning = false)"
_SKIP_HINT = "if a title comes before the table, pass --skip with its number of lines"


class TextSource(Source):
    def __init__(self, path: Path, layout: Layout) -> None:
        if layout.encoding not in ENCODINGS:
            raise InvalidValueError(
                f"--encoding is one of {', '.join(ENCODINGS)}; for Windows-1252 take latin-1, or save the file as UTF-8"
            )
        self.path, self.layout = path, layout
        self._gzipped = path.suffix.lower() == ".gz"
        self._aligned = layout.separator == "space"
        self._separator, self._cells = _UNUSED, 1
        if not self._aligned:
            self._separator, self._cells = self._sniff()
        self._padding = self._cells > 1  # short rows are padded so that a line of spaces can pass as blank
        if self._cells == 1 and layout.separator is None and self._looks_aligned():
            self._aligned, self._separator = True, _UNUSED
        with self._reading():
            self._records = self._count()
        self._read_first_row()
        self.row_estimate = self._records - self._start

    def blocks(self) -> Iterator[Block]:
        width, pending = len(self.names), 0
        for block in self._rows(max(width, self._cells), self._records):
            block = block[int(np.searchsorted(block.rows, self._start)) :]
            self._check_width(block, width)
            if len(block) and self._cells == 1 and not self._aligned:
                block, pending = _with_gaps(block, max(pending, self._start)), int(block.rows[-1]) + 1
            if len(block):
                yield Block(block.columns[:width], block.rows)

    def place(self, row: int) -> str:
        return self._line(row, count_empty=self._cells == 1)  # among several columns DuckDB passes over empty lines

    def _line(self, row: int, *, count_empty: bool) -> str:
        """DuckDB numbers rows, and a row may take several lines, so for an error the lines are counted here."""
        opener = gzip.open if self._gzipped else open
        with (
            contextlib.suppress(csv.Error, OSError, EOFError, UnicodeError),
            opener(self.path, "rt", encoding=ENCODINGS[self.layout.encoding], errors="replace", newline="") as file,
        ):
            quoting: Literal[0, 3] = csv.QUOTE_NONE if self._aligned else csv.QUOTE_MINIMAL
            lines = itertools.islice(file, self.layout.skip, None)
            records = csv.reader(lines, delimiter=self._separator, quoting=quoting, skipinitialspace=True)
            before, left = 0, row
            for record in records:
                left -= bool(record) or count_empty
                if left < 0:
                    return f"line {self.layout.skip + before + 1}"
                before = records.line_num
        return super().place(row)

    def hint(self, row: int) -> str:
        if row > self._start + 1:
            return ""
        return f"; {_SKIP_HINT}" + ("; if the columns were not told apart, --separator" if len(self.names) < 2 else "")

    def _common_arguments(self) -> dict[str, object]:
        return {
            "path": glob.escape(str(self.path.absolute())),
            "skip": self.layout.skip,
            "encoding": self.layout.encoding,
            "compression": "gzip" if self._gzipped else "none",
            "quote": "" if self._aligned else '"',
        }

    def _arguments(self, *, strict: bool) -> dict[str, object]:
        return self._common_arguments() | {
            "separator": self._separator,
            "strict": strict,
            "padding": self._padding,
            # A spare column takes the nothing after a separator that ends a line.
            "columns": {f"c{i}": "VARCHAR" for i in range(self._cells + self._padding)},
            # With a null text that never occurs, an empty cell is '' and NULL marks a row that ends early.
            # In a single column only the empty one makes DuckDB report blank lines.
            "null_text": "\x01" if self._cells > 1 else "",
        }

    def _count(self) -> int:
        """The records, including one that a quotation mark leaves unfinished. Also settles whether to pad rows."""
        with database() as connection:
            try:
                counted = connection.execute(f"SELECT count(*) FROM {_READ}", self._arguments(strict=not self._padding))
                return int(counted.fetchall()[0][0])
            except duckdb.Error as error:
                if not self._padding or "quoted new lines" not in str(error):
                    raise
        # Only DuckDB's serial scanner pads a file with line breaks in its cells, and that keeps it all in memory.
        self._padding = False
        return self._count()

    def _sniff(self) -> tuple[str, int]:
        """The separator, and the cells in a row. Rows that do not fit are ignored here, and refused when read."""
        arguments, given = self._common_arguments(), self.layout.separator
        if given is not None:
            arguments["separator"] = given = "\t" if given in ("tab", "\\t") else given
            if len(given) != 1 or given in '"\r\n':
                raise InvalidValueError("--separator is one character, or the word tab or space")
        options = f"{_COMMON}, ignore_errors = true" + (", sep = $separator" if given else "")
        with self._reading(), database() as connection:
            query = f"SELECT Delimiter, len(Columns) FROM sniff_csv($path, {options})"
            separator, cells = connection.execute(query, arguments).fetchall()[0]
        if cells == 1 and given is None and separator in (self.layout.decimal, self.layout.thousands):
            separator = _UNUSED
        return given or separator, cells

    def _looks_aligned(self) -> bool:
        """In a file named .csv, single spaces are likelier to be inside the cells of its one column."""
        named_csv = {".csv", ".tsv"} & set(map(str.lower, self.path.suffixes))
        first_rows = [text.strip() for text in self._head(2).columns[0].to_pylist()]
        return all(len(text.split()) > 1 for text in first_rows) and (not named_csv or "  " in "|".join(first_rows))

    def _head(self, rows: int) -> Block:
        with contextlib.closing(self._rows(BLOCK_CELLS)) as blocks:  # type: ignore[type-var]
            for block in blocks:
                return block[:rows]
        raise TableError(f"{self.path} has no rows to read: check the file, its quotation marks, and --skip")

    def _read_first_row(self) -> None:
        head = self._head(1)
        row = int(head.rows[0])
        cells = [text.strip() for column in head.columns if (text := column[0].as_py()) is not None]
        width = max(position + 1 for position, text in enumerate(cells) if text)
        if self.layout.names is not None and width <= len(self.layout.names) <= len(cells):
            width = len(self.layout.names)
        header = self._is_header(cells, row) if self.layout.header is None else self.layout.header
        marks = (self.layout.decimal, self.layout.thousands)
        if not header and self.layout.separator is None and self._separator in marks:
            raise TableError(f"in {self.path} a comma may part the columns or the digits: pass --separator")
        self._start = row + header
        self._name_columns(cells[:width] if header else None, width)

    def _is_header(self, cells: list[str], row: int) -> bool:
        numeric = [looks_like_number(text) for text in cells if text]
        if self.layout.names is None and not any(numeric):
            return True
        if all(numeric) or (self.layout.names is not None and any(numeric)):
            return False
        raise TableError(
            f"{self.path}, {self.place(row)} may hold column names or data: pass --header or --no-header; {_SKIP_HINT}",
            f"It reads: {_shortened(cells)}",
        )

    def _rows(self, width: int, expected: int | None = None) -> Iterator[Block]:
        """Every row that is not blank, the header included. The greater the `width`, the shorter the blocks."""
        seen = 0
        with self._reading(), database() as connection:
            query = connection.sql(f"FROM {_READ}", params=self._arguments(strict=True))
            for block in stream(query, width):
                seen += len(block)
                block = block.where(~_all_blank(block.columns))
                if len(block):
                    yield _split_at_spaces(block) if self._aligned else block
        if expected is not None and seen != expected:  # when it pads rows, a strict DuckDB drops an unfinished one
            raise TableError(f"{self.path}, {self.place(seen)}: a quotation mark is never closed: close or remove it")

    def _check_width(self, block: Block, width: int) -> None:
        columns = block.columns + [pa.nulls(len(block), pa.string())] * (width - len(block.columns))
        short = columns[width - 1].is_null().to_numpy(zero_copy_only=False)
        wrong = short | ~_all_blank(columns[width:]) if len(columns) > width else short
        if wrong.any():
            first = int(wrong.argmax())
            place = self.place(int(block.rows[first]))
            cells = [text for column in columns if (text := column[first].as_py()) is not None]
            raise TableError(
                self._wrong_width(place, "fewer" if short[first] else "more"), f"It reads: {_shortened(cells)}"
            )

    def _wrong_width(self, place: str, comparison: str) -> str:
        return (
            f"{self.path}, {place} has {comparison} cells than the first row: mend or remove the line; {_SKIP_HINT}; "
            "for decimal commas, --decimal , and for a mistaken separator, --separator"
        )

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise self._refusal(str(error)) from None

    def _refusal(self, complaint: str) -> TableError:
        line = re.search(r"Error on Line: (\d+)", complaint)
        place = self._line(int(line[1]) - 1 - self.layout.skip, count_empty=True) if line else "a line"
        if re.search("Invalid unicode|not [-\\w]+ encoded", complaint):
            return TableError(
                f"{self.path}, {place} is not {self.layout.encoding} text: pass --encoding latin-1 or --encoding utf-16"
            )
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", complaint):
            return TableError(self._wrong_width(place, "more" if int(counts[2]) > int(counts[1]) else "fewer"))
        if re.search("unterminated quote|quoted new lines", complaint):
            return TableError(f"{self.path}, {place}: a quotation mark is not closed at the end of its cell: mend it")
        if "GZIP" in complaint:
            return TableError(f"{self.path} is cut short or not a gzip file: copy it again, or drop .gz from its name")
        return TableError(
            f"{self.path} cannot be read as a table: check --encoding and --separator, that every quotation mark "
            "is closed, and that all lines end in the same way, not some as on Windows and some as on Unix",
            f"DuckDB says: {complaint.splitlines()[0]}",
        )


def _shortened(cells: list[str]) -> str:
    return ", ".join(repr(text[:40]) for text in cells[:20]) + (", ..." if len(cells) > 20 else "")


def _all_blank(columns: list[pa.Array]) -> NDArray[np.bool_]:
    blank = is_blank(columns[0])
    for column in columns[1:]:
        if not blank.any():
            break
        blank = blank & is_blank(column)
    return blank


def _split_at_spaces(block: Block) -> Block:
    """Columns as DuckDB would give them, with NULL where a row ends early."""
    lists = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(block.columns[0]))
    offsets, cells = lists.offsets.to_numpy(), lists.values
    lengths = np.diff(offsets)
    return Block([cells.take(pa.array(offsets[:-1] + i, mask=lengths <= i)) for i in range(lengths.max())], block.rows)


def _with_gaps(block: Block, start: int) -> Block:
    """In a single column a blank line among the values is how an empty cell is written, so it is put back."""
    rows = np.arange(start, block.rows[-1] + 1)
    if len(rows) == len(block):
        return block
    positions = pa.array(np.searchsorted(block.rows, rows), mask=~np.isin(rows, block.rows))
    return Block([block.columns[0].take(positions)], rows)
