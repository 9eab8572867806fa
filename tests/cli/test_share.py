import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mpc.errors import FileError
from tests.owners import (  # noqa: F401
    DATA,
    command,
    disk_full_at,
    files_in,
    in_empty_folder,
    needs_data,
    refusal,
    round_trip,
    write,
)


def test_parts_are_replaced_only_with_force_and_only_on_success():
    round_trip(write("a\n1\n"))
    before = files_in("out")
    with pytest.raises(FileError, match="--force"):
        round_trip(write("a\n2\n"))
    with pytest.raises(ValueError, match="line 3"):
        round_trip(write("a\n2\nx\n"), "--force")
    assert files_in("out") == before
    assert round_trip(write("a\n2\n"), "--force") == "a\n2\n"


def test_a_file_in_the_place_of_the_folder():
    with pytest.raises(FileError, match=r"cannot write table\.csv/t\.part0: Not a directory"):
        command("share", write("a\n1\n"), "--out", "table.csv/t")


def test_a_full_disk_leaves_the_old_parts_and_recipe():
    round_trip(write("a\n1\n"), "--standardize", "a")
    before, file = files_in("out"), write("a\n" + "1\n" * 300_000)
    with pytest.raises(FileError, match=r"cannot write out/t\.part0"), disk_full_at(2**22):
        round_trip(file, "--standardize", "a", "--force")
    assert files_in("out") == before


def test_ids_stay_out_of_the_files_and_their_lengths_do_too():
    long = "someone.with.a.long.address@example.org"
    assert round_trip(write(f"a,who\n1,{long}\n2,007\n"), "--id", "WHO") == f"who,a\n{long},1\n007,2\n"
    round_trip(write("a,who\n1,x\n2,y\n"), "--id", "who", out="short/t")
    assert not any(b"someone" in content for content in files_in("out").values())
    assert Path("out/t.part0").stat().st_size == Path("short/t.part0").stat().st_size


def test_a_list_of_ids_alone():
    assert round_trip(write("who\nann\nbob\n"), "--id", "who") == "who\nann\nbob\n"


@pytest.mark.parametrize(
    ("last", "message"),
    [(" bob ", "line 3 and line 5 have the same id"), ("", "line 5, column 'who': the id is empty"), ("x" * 65, "64")],
)
def test_bad_ids_are_refused(last, message):
    assert message in refusal(write(f"who,a\nann,1\nbob,2\n\n{last},3\n"), "--id", "who")


def test_files_that_cannot_be_read():
    assert "does not exist" in refusal("missing.csv")
    assert "folder" in refusal(".")
    assert "save it as CSV" in refusal(write(b"PK", "book.xlsx"))
    assert "from 8 to 28" in refusal(write("a\n1\n"), "--fraction-bits", 40)


@needs_data
def test_the_housing_table_needs_no_option():
    file = DATA / "housing/housing.data"
    printed = np.loadtxt(round_trip(file).splitlines(), delimiter=",")
    np.testing.assert_array_equal(np.rint(printed * 2**16), np.rint(np.loadtxt(file) * 2**16))


def test_as_a_process_it_gives_one_message_and_loads_no_compiler():
    script = (
        "import sys; from mpc.cli.main import app, main\n"
        "app(['share', 'good.csv', '--out', 't'], standalone_mode=False)\n"
        "app(['reconstruct', 't'], standalone_mode=False)\n"
        "assert 'numba' not in sys.modules; main()"
    )
    write("a\n1\n", "good.csv")
    arguments = [sys.executable, "-c", script, "share", write("a,b\n1,\n"), "--out", "u"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("error: table.csv, line 2, column 'b'")
    assert result.stderr.count("\n") == 1
