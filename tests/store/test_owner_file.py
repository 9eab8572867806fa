import traceback

import numpy as np
import pytest

from mpc.errors import Error
from mpc.store.ids import encode_ids
from mpc.store.owner_file import read_table
from tests.owners import in_empty_folder, write  # noqa: F401


def test_a_table_is_read_whole_with_its_ids():
    table = read_table(write("a;Who;b\r\n0.1; 007 ;2\r\n\r\n3;ann;4\r\n"), id="who")
    assert (table.columns, table.id_column) == (("a", "b"), "Who")
    np.testing.assert_array_equal(table.values, [[0.1, 2], [3, 4]])
    np.testing.assert_array_equal(table.ids, encode_ids(["007", "ann"]))


def test_columns_without_names_are_numbered():
    np.save("a.npy", np.eye(2, dtype=int))
    table = read_table("a.npy")
    assert (table.columns, table.values.tolist(), table.ids) == (("1", "2"), [[1, 0], [0, 1]], None)


@pytest.mark.parametrize(
    "content",
    ["id,a\n1,SECRET\n", "id,a\nSECRET,1\nSECRET,2\n", "id,a\n1,2\n3,4,5,SECRET\n6,7\n", "SECRET,1\n", "SECRET,x\n"],
)
def test_errors_quote_nothing_since_they_reach_the_other_parties(content):
    with pytest.raises(Error) as refused:
        read_table(write(content), id="id")
    assert "SECRET" not in "".join(traceback.format_exception(refused.value))
