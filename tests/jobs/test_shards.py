import gzip
import re
import time

import numpy as np
import pytest

import mpc
from mpc.jobs.shards import read_shards
from mpc.jobs.slots import Reader, RowMaker, Slot, hashed

SLOTS = [Slot("dense", 2), Slot("label", 1, True), Slot("1", 2, True, 1000)]
TEXT = "label:0 dense:0.1 dense:-2e1 1:737395\n1:7 1:8 label:1 other:x\n"
ROWS = [[0.1, -20, 0, hashed(737395, 1000, 3), 3], [3, 3, 1, 7, 8]]


def read(path, content=None, reader=Reader, threads=1):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_shards(path, RowMaker(reader({}), SLOTS, 3, 16), threads)


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", " \r\n\r\n").encode("utf-8-sig"),
        TEXT.replace(" ", "\t").replace("\n", "\r").strip(),
        TEXT.replace("label:1", "label:1.0").replace("1:7 ", "1:007 "),
    ],
    ids=range(4),
)
def test_slot_text_with_padding_and_hashing(tmp_path, content):
    assert read(tmp_path / "a.txt", content).tolist() == ROWS


def test_the_hash_is_stable_and_spares_small_ids_and_the_padding():
    assert [hashed(id, 1000, 0) for id in (0, 999, 1000, 737395, 2**64 + 1)] == [0, 999, 940, 663, 647]
    assert {hashed(id, 5, 2) for id in range(5, 200)} == {0, 1, 3, 4}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("label,dense", "is not slot:value"),
        ("label:0,dense:1", "is not slot:value"),
        ("dense:1", "'dense' has 1 value, but its dim is 2"),
        ("1:1 1:2 1:3", "declare it as 1:3"),
        ("dense:0,5 dense:1", "has '0,5'"),
        ("dense:nan dense:1", "has 'nan'"),
        ("dense:1e15 dense:1", "scale it down"),
        ("label:-1", "whole numbers from 0 up"),
        ("label:0.5", "whole numbers from 0 up"),
        ("1:1.23457E+17", "whole numbers from 0 up"),
        ("1:7.37E+05", "whole numbers from 0 up"),
        ("label:99999999999999999", "give it a hash_size"),
        ("Label:1", "none of the slots"),
        ("label:1 x:caf\xe9", "not text in UTF-8"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(mpc.Error, match=rf"a\.txt, line 4: .*{re.escape(message)}"):
        read(tmp_path / "a.txt", f"{TEXT}\n{line}\n".encode("latin-1"))


def test_missing_empty_and_damaged_files(tmp_path):
    for name, content, message in [
        ("none", None, "does not exist"),
        ("empty", "\n", "no samples"),
        ("short.gz", gzip.compress(TEXT.encode())[:-9], "cut short"),
        ("plain.gz", TEXT, "cannot read"),
    ]:
        with pytest.raises(mpc.Error, match=message):
            read(tmp_path / name, content)


class Numbers(Reader):
    """In PaddleRec's style."""

    def generate_sample(self, line):
        def samples():
            if line == "0":
                time.sleep(0.05)  # so that later lines are ready first
            if line != "header":
                yield [("label", [int(line)]), ("dense", np.zeros(2))]

        return samples


@pytest.mark.parametrize("threads", [1, 4])
def test_shards_keep_their_order_whatever_the_threads(tmp_path, threads):
    for name, start in ("part-1", 0), ("part-2.gz", 1500), ("part-10", 3000), (".hidden", 0), ("_SUCCESS", 0):
        content = "\n".join(["header", *map(str, range(start, start + 1500))]).encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert read(tmp_path, reader=Numbers, threads=threads)[:, 2].tolist() == list(range(4500))


def test_a_converter_that_fails_is_named_with_the_line(tmp_path):
    with pytest.raises(mpc.Error, match="line 2: the data_converter raised ValueError"):
        read(tmp_path / "a", "1\nx\n", Numbers)
