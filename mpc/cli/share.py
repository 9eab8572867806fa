"""`mpc share`: an owner splits a file into three parts."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mpc.errors import InvalidValueError
from mpc.progress import progress_bar

if TYPE_CHECKING:
    from mpc.store.owner_file import Summary

_MOST_NAMES_SHOWN = 200


def _layout(help: str, metavar: str | None = None, *flags: str) -> Any:
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel="How the file is written")


def _preparation(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Preparing columns")


def share(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, space-aligned text, Parquet or .npy; may be gzipped.")],
    out: Annotated[str, typer.Option(metavar="NAME", help="Write NAME.part0, NAME.part1 and NAME.part2.")],
    columns: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Share only these, in this order.")] = None,
    id: Annotated[str | None, typer.Option(metavar="COLUMN", help="The ids to join on. They stay secret.")] = None,
    fraction_bits: Annotated[int, typer.Option(metavar="N", help="Binary digits after the point.")] = 16,
    force: Annotated[bool, typer.Option("--force", help="Replace existing parts.")] = False,
    separator: Annotated[str | None, _layout("One character, tab, or space for aligned columns.", "MARK")] = None,
    decimal: Annotated[str, _layout("The decimal mark: a full stop or a comma.", "MARK")] = ".",
    thousands: Annotated[str | None, _layout("The mark that groups digits.", "MARK")] = None,
    encoding: Annotated[str, _layout("utf-8, utf-16 or latin-1.", "NAME")] = "utf-8",
    skip: Annotated[int, _layout("Lines before the table, such as a title.", "N")] = 0,
    header: Annotated[bool | None, _layout("Whether the first row holds names.", None, "--header/--no-header")] = None,
    names: Annotated[str | None, _layout("A name for each column of the file.", "A,B")] = None,
    one_hot: Annotated[list[str] | None, _preparation("A 0/1 column per category. Its name is public.", "A,B")] = None,
    standardize: Annotated[list[str] | None, _preparation("Scale to mean 0 and deviation 1.", "A,B")] = None,
    fill: Annotated[
        list[str] | None, _preparation("For empty cells: a number, mean, or COLUMN=VALUE.", "VALUE")
    ] = None,
    replace: Annotated[list[str] | None, _preparation("Replace whole cells. May be repeated.", "OLD=NEW")] = None,
    recipe: Annotated[
        Path | None, _preparation("Prepare as an earlier file was: its NAME.recipe.json.", "FILE")
    ] = None,
    unknown: Annotated[str, _preparation("For a category that the recipe lacks.", "refuse|zero")] = "refuse",
) -> None:
    """Split a table or an array into three parts, one for each party."""
    from mpc.store.intake.choices import Choices
    from mpc.store.intake.recipe import read_recipe
    from mpc.store.intake.source import Layout, TableError
    from mpc.store.owner_file import share_file

    if unknown not in ("refuse", "zero"):
        raise InvalidValueError(f"--unknown is refuse or zero, not {unknown!r}")
    if os.path.basename(out) in ("", ".", ".."):
        raise InvalidValueError(f"--out needs a name for the parts, such as {os.path.join(out, 'table')}")
    layout = Layout(
        separator=separator,
        decimal=decimal,
        thousands=thousands,
        encoding=encoding.lower(),
        skip=skip,
        header=header,
        names=None if names is None else tuple(names.split(",")),
    )
    choices = Choices(
        columns=columns or (),
        id=id,
        one_hot=one_hot or (),
        standardize=standardize or (),
        fill=fill or (),
        replace=replace or (),
        recipe=None if recipe is None else read_recipe(recipe),
        unknown_as_zero=unknown == "zero",
    )
    progress = functools.partial(progress_bar, unit="rows")
    try:
        summary = share_file(file, out, layout, choices, fraction_bits=fraction_bits, force=force, progress=progress)
    except TableError as error:
        raise InvalidValueError(f"{error}\n{error.detail}".rstrip()) from None
    print("\n".join(_report(summary, out)))


def _report(summary: "Summary", out: str) -> list[str]:
    shared = summary.description
    lines = [f"Filled {_count(cells, 'empty cell')} in {name}." for name, cells in summary.filled.items()]
    lines += [f"Left all zeros for {_count(n, 'unknown value')} in {name}." for name, n in summary.unknown.items()]
    lines += [f"{a} and {b} are separate columns. To merge them, pass --replace." for a, b in summary.lookalikes]
    if summary.first_row_taken_as_data:
        lines.append("The first row holds only numbers, so it was read as data. If they are names, pass --header.")
    if summary.recipe is not None:
        lines.append(f"Saved the recipe as {summary.recipe}. It tells about your data: do not send it to the parties.")
    lines.append(f"Wrote {out}.part0, .part1 and .part2. Give each party its own, with the .json file beside it.")
    if len(shared.shape) != 2 or shared.dtype != "float64":
        return [*lines, f"Shared an array of {shared.dtype} with shape {shared.shape}."]
    total = f"Shared {_count(shared.rows, 'row')} and {_count(shared.shape[1], 'column')}"
    if shared.id_column is not None:
        total += f", with secret ids from {shared.id_column}"
    if not shared.columns:
        return [*lines, f"{total}."]
    more = ", ..." if len(shared.columns) > _MOST_NAMES_SHOWN else ""
    return [*lines, f"{total}: {', '.join(shared.columns[:_MOST_NAMES_SHOWN])}{more}"]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
