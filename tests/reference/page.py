"""The tables of docs/functions.md."""

import importlib
import re
from pathlib import Path

from tests.reference.row import measure

PAGE = Path(__file__).parents[2] / "docs" / "functions.md"
FAMILIES = sorted(path.stem for path in Path(__file__).with_name("families").glob("*.py"))
HEADER = ["| Functions | Domain | Error at most | Outside the domain | Rounds | Bytes a value |", "|---" * 6 + "|"]


def family(name):
    return importlib.import_module(f"tests.reference.families.{name}")


def stated(row):
    """The cells that need no measurement."""
    names = ", ".join(f"`{name}`" for name in row.names.split())
    return [f"{names}: {row.case}" if row.case else names, row.domain, str(row.error), row.outside]


def measured(row):
    costs = zip(*[measure(row, name) for name in row.names.split()], strict=True)
    return ["about " * row.varies + " to ".join(dict.fromkeys([_figure(min(c)), _figure(max(c))])) for c in costs]


def _figure(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _section(name):
    return re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)


def read(name):
    """The cells of a family's rows on the page."""
    found = _section(name).search(PAGE.read_text("utf-8"))
    lines = found[0].strip().splitlines()[len(HEADER) :] if found else []
    return [[cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def write(name):
    rows = [[cell.replace("|", r"\|") for cell in stated(row) + measured(row)] for row in family(name).ROWS]
    table = "\n".join(["", *HEADER, *[f"| {' | '.join(cells)} |" for cells in rows], "", ""])
    text = PAGE.read_text("utf-8")
    if not _section(name).search(text):
        text += f"\n## {family(name).TITLE}\n\n<!-- {name} -->\n<!-- end -->\n"
    PAGE.write_text(_section(name).sub(lambda _: table, text, count=1), "utf-8")
