"""From a column's cells to text or numbers. What is neither clearly a number nor filled on request is refused."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mpc.store.intake.source import Layout

Reals: TypeAlias = NDArray[np.float64]

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
_SPACES = " \u00a0\u202f"


class BadCellError(Exception):
    """Raised with a position in a block. Whoever knows the file and the column makes a TableError of it."""

    def __init__(self, position: int, problem: str, *, layout_may_help: bool = False) -> None:
        self.position, self.problem, self.layout_may_help = position, problem, layout_may_help


def refuse_first(wrong: NDArray[np.bool_], problem: str) -> None:
    if wrong.any():
        raise BadCellError(int(wrong.argmax()), problem)


def looks_like_number(text: str) -> bool:
    """In any country's spelling. This tells a header from data, and converts nothing."""
    return re.match(_NUMBER, re.sub(f"[.,'\u2212{_SPACES}]", "", text)) is not None


def is_blank(cells: pa.Array) -> NDArray[np.bool_]:
    return _mask(pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True))


def as_text(cells: pa.Array, replacements: Sequence[Mapping[str, str]] = ()) -> pa.Array:
    """Without surrounding spaces, with '' for a missing value, and after each of the replacements in turn."""
    if pa.types.is_floating(cells.type):
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        whole = (np.abs(values) < 2**53) & (values == np.rint(values))  # these are spelt 10000000000, not 1e+10
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        cells = pc.if_else(np.isnan(values), "", pc.if_else(whole, integers, cells.cast(pa.string())))
    text = pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
    for pairs in replacements:
        found = pc.index_in(text, pa.array(list(pairs), pa.string()))
        text = pc.coalesce(pa.array(list(pairs.values()), pa.string()).take(found), text)
    return text


def as_numbers(cells: pa.Array, layout: Layout, replacements: Sequence[Mapping[str, str]] = ()) -> Reals:
    """NaN stands for a cell that is empty or NaN."""
    if pa.types.is_string(cells.type) or (replacements and not pa.types.is_boolean(cells.type)):
        written = as_text(cells, replacements)
        text = _with_decimal_point(pc.replace_substring(written, "\u2212", "-"), layout)
        if (empty := pc.equal(text, "")).true_count:
            text = pc.if_else(empty, "nan", text)
        try:
            cells = text.cast(pa.float64())
        except pa.ArrowInvalid:
            position = int(_mask(pc.match_substring_regex(text, _NUMBER)).argmin())
            raise BadCellError(position, _not_a_number(written[position].as_py()), layout_may_help=True) from None
    values: Reals = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    refuse_first(np.isinf(values), "the value is infinite: mend it, or pass --replace OLD=NEW")
    return values


def _with_decimal_point(text: pa.Array, layout: Layout) -> pa.Array:
    if layout.thousands is not None:
        mark = f"[{_SPACES}]" if layout.thousands == " " else re.escape(layout.thousands)
        grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d?\d?({mark}\d\d\d)+({re.escape(layout.decimal)}\d*)?$")
        text = pc.if_else(grouped, pc.replace_substring_regex(text, mark, ""), text)
    if layout.decimal == ",":
        refuse_first(
            _mask(pc.match_substring(text, ".")),
            "the cell has a full stop, though the decimal mark is a comma: "
            "if it groups thousands, pass --thousands . and otherwise mend it",
        )
        text = pc.replace_substring(text, ",", ".")
    return text


def _not_a_number(text: str) -> str:
    if looks_like_number(text):
        return (
            "the cell is not a plain number: pass --decimal , for a decimal comma, "
            "and --thousands with the mark that groups digits"
        )
    return (
        "the cell is not a number: pass --one-hot for a category, --id for an id, --replace OLD=NEW for a word "
        "that stands for a number, or --columns to leave the column out"
    )


def _mask(flags: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(flags.to_numpy(zero_copy_only=False), np.bool_)
