import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from mpc.cli.main import app
from mpc.errors import Error
from mpc.store import parts
from tests.owners import SAMPLES, command, disk_full_at, files_in, in_empty_folder, round_trip, write  # noqa: F401

TABLE = "a,b\n0.1,-2\n0.00002,20000000000.5\n3,0\n"


@pytest.fixture
def shared(monkeypatch):
    monkeypatch.setattr(parts, "BLOCK_BYTES", 1)
    for name in ("t", "other"):
        command("share", write(TABLE), "--out", name)


def refused(*options):
    result = CliRunner().invoke(app, ["reconstruct", "t", *map(str, options)])
    assert isinstance(result.exception, Error)
    assert result.stdout == ""
    return str(result.exception)


def without_descriptions():
    for path in Path().glob("*.json"):
        path.unlink()


@pytest.mark.parametrize("lost", range(3))
def test_any_two_parts_are_enough_and_one_is_not(shared, lost):
    os.remove(f"t.part{lost}")
    assert command("reconstruct", "t") == TABLE
    os.remove(f"t.part{(lost + 1) % 3}")
    assert f"only t.part{(lost + 2) % 3}" in refused()


def test_options_must_fit_the_description(shared):
    assert command("reconstruct", "t", "--shape", 2, "--fraction-bits", 16) == TABLE
    assert "records of shape (2,)" in refused("--shape", 3)
    assert "has 16 fraction bits" in refused("--fraction-bits", 24)
    assert "--shape is" in refused("--shape", "-2")
    assert "end its name in" in refused("--out", "t.xlsx")


def test_parts_of_different_sharings_are_refused(shared):
    shutil.copy("other.part1", "t.part1")
    assert "t.part1 does not match its checksum" in refused()
    shutil.copy("other.part1.json", "t.part1.json")
    assert "different sharings" in refused()
    os.remove("t.part1.json")
    assert "only one has a description" in refused("--shape", 2)
    without_descriptions()
    assert "t.part0 and t.part1 disagree" in refused("--shape", 2)


def test_parts_without_descriptions(shared):
    without_descriptions()
    assert "--shape" in refused()
    assert command("reconstruct", "t", "--shape", 2) == TABLE.removeprefix("a,b\n")
    assert command("reconstruct", "t", "--shape", "(2,)", "--fraction-bits", 17).endswith("\n1.5,0\n")
    for wrong in (1, 3, 6):
        assert "--shape is wrong" in refused("--shape", wrong)
    os.truncate("t.part2", 64)
    assert "3 and 2 records" in refused("--shape", 2)


@pytest.mark.parametrize("out", [[], ["--out", "o/t.csv"], ["--out", "o/t.parquet"], ["--out", "o/t.npy"]])
def test_a_disagreement_in_the_last_record_gives_no_numbers(shared, out):
    without_descriptions()
    words = np.fromfile("t.part2", np.uint64)
    words[-1] ^= 1
    words.tofile("t.part2")
    assert "disagree in record 3" in refused("--shape", 2, *out)
    assert not list(Path("o").glob("*"))


@pytest.mark.parametrize("bits", [8, 16, 28])
def test_printed_decimals_are_the_same_words_and_no_shorter_ones_are(bits):
    draw = np.random.default_rng(bits)
    words = draw.integers(-(2**50), 2**50, 2000) >> draw.integers(0, 50, 2000)
    np.save("x.npy", words / 2**bits)
    for word, text in zip(words, round_trip("x.npy", "--fraction-bits", bits).split(), strict=True):
        assert round(float(text) * 2**bits) == word
        if "." in text and "e" not in text:
            assert round(round(float(text), len(text.split(".")[1]) - 1) * 2**bits) != word


def test_integers_and_booleans_print_exactly():
    np.save("i.npy", [[[2**63 - 1, -1]]])
    np.save("b.npy", [True, False])
    assert round_trip("i.npy", out="i") == f"{2**63 - 1},-1\n"
    assert round_trip("b.npy", out="b") == "1\n0\n"


def test_names_and_ids_stay_text_in_csv_and_exact_in_parquet():
    ids = ["=1+1", "@x", "+49", "-1+1", "-7", 'a,"b"', "x;=1"]
    content = 'who,=SUM(A1)\n=1+1,-1\n@x,1\n+49,1\n-1+1,1\n-7,1\n"a,""b""",1\nx;=1,1\n'
    printed = round_trip(write(content), "--id", "who")
    assert printed == "who,'=SUM(A1)\n'=1+1,-1\n'@x,1\n'+49,1\n'-1+1,1\n-7,1\n" + '"a,""b""",1\n"x;=1",1\n'
    command("reconstruct", "out/t", "--out", "t.parquet")
    assert pq.read_table("t.parquet").to_pydict() == {"who": ids, "=SUM(A1)": [-1] + [1] * 6}


def test_every_format_holds_the_values_and_is_private(shared):
    exact = np.rint(np.loadtxt("table.csv", delimiter=",", skiprows=1) * 2**16) / 2**16
    for name in ("o.csv", "o.parquet", "o.npy"):
        assert command("reconstruct", "t", "--out", name) == ""
        assert Path(name).stat().st_mode & 0o777 == 0o600
    assert Path("o.csv").read_text() == TABLE
    assert pq.read_table("o.parquet").to_pydict() == {"a": exact[:, 0].tolist(), "b": exact[:, 1].tolist()}
    np.testing.assert_array_equal(np.load("o.npy"), exact, strict=True)


def test_an_existing_file_survives_without_force_and_on_a_full_disk():
    np.save("x.npy", np.zeros(600_000))
    command("share", "x.npy", "--out", "t")
    os.mkdir("o")
    write("mine", "o/x.npy")
    assert "--force" in refused("--out", "o/x.npy")
    with disk_full_at(2**22):
        assert "cannot write o/x.npy" in refused("--out", "o/x.npy", "--force")
    assert files_in("o") == {"x.npy": b"mine"}


def test_parts_of_the_first_format_are_read():
    assert command("reconstruct", SAMPLES / "table_v1") == "who,age,city=Oslo,city=Rome\nann,-1,0,1\n007,1,1,0\n"
