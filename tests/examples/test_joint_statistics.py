import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from examples.census import load_census

ROOT = Path(__file__).parents[2]
ROW = "{}, Private, 226802, 11th, 7, Never-married, ?, Own-child, Black, Male, 0, 0, 40, United-States, {}"


def test_the_owners_get_the_statistics_of_all_rows():
    script = ROOT / "examples" / "joint_statistics" / "run.py"
    lines = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout.splitlines()
    census = load_census()
    for name, *figures in map(str.split, lines[1:5]):
        expected = [function(census[name]) for function in (np.mean, np.std, np.median)]
        np.testing.assert_allclose([float(each.replace(",", "")) for each in figures], expected, atol=0.006, rtol=1e-6)
    counts = [int(line.split()[2].replace(",", "")) for line in lines[6:-1]]
    assert counts == np.histogram(census["age"], np.arange(10, 101, 10))[0].tolist()
    assert f"`{lines[-1]}`" in script.with_name("README.md").read_text()


def test_both_files_are_read_as_published(tmp_path):
    (tmp_path / "adult.data").write_text(f"{ROW.format(25, '<=50K')}\r\n\r\n", "utf-8-sig")
    (tmp_path / "adult.test.gz").write_bytes(gzip.compress(f"|1x3 title\n{ROW.format(38, '>50K.')}\n".encode()))
    census = load_census(tmp_path)
    assert census["age"].tolist() == [25, 38]
    assert census["occupation"].tolist() == ["?", "?"]
    assert census["income"].tolist() == census["is_test"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("other.csv", "", "has no adult.data"),
        ("adult.data", "", "has no rows"),
        ("adult.data.gz", "not gzip", "cannot be read"),
        ("adult.data", "25, Private", "line 1 is not a row"),
        ("adult.data", ROW.format("age", "income"), "line 1 is not a row"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(SystemExit, match=message):
        load_census(tmp_path)
