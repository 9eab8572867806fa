import re

import pytest

from mpc.tensor.dispatch import NUMPY_FUNCTIONS
from tests.reference import page

ROWS = [(name, row) for name in page.FAMILIES for row in page.family(name).ROWS]
STALE = "docs/functions.md is out of date: run python -m tests.reference"


def figures(cells):
    return [float(figure.replace(",", "")) for cell in cells for figure in re.findall(r"[\d,.]+", cell)]


@pytest.mark.parametrize("name", page.FAMILIES)
def test_the_page_states_each_row(name):
    assert [cells[:4] for cells in page.read(name)] == [page.stated(row) for row in page.family(name).ROWS], STALE


@pytest.mark.parametrize(("name", "row"), ROWS, ids=[f"{name}-{row.names.split()[0]}" for name, row in ROWS])
def test_a_row_keeps_its_error_bound_and_its_cost(name, row):
    measured = page.measured(row)
    (printed,) = [cells[4:] for cells in page.read(name) if cells[0] == page.stated(row)[0]]
    if row.varies:
        assert max(figures(measured[:1])) == pytest.approx(max(figures(printed[:1])), rel=0.35), STALE
        assert max(figures(measured[1:])) == pytest.approx(max(figures(printed[1:])), rel=0.35), STALE
    else:
        assert measured == printed, STALE


def test_every_supported_function_has_a_row():
    listed = {row.function(name) for _, row in ROWS for name in row.names.split()}
    assert not sorted(function.__name__ for function in NUMPY_FUNCTIONS if function not in listed)
