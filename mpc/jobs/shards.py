"""An owner's text files, read once into a nameless temporary file from which any row can be taken."""

import collections
import gzip
import itertools
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mpc.encoding import Plain
from mpc.errors import Error, InvalidValueError
from mpc.jobs.slots import RowMaker
from mpc.progress import progress_bar
from mpc.store.atomic import file_errors

_CHUNK_LINES = 512


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """part-2 comes before part-10."""
    return sorted(paths, key=lambda path: (re.sub("[0-9]+", lambda run: run[0].zfill(30), path.name), path.name))


def read_shards(path: Path, maker: RowMaker, threads: int) -> Plain:
    """The rows of a file, or of a folder's files, mapped into memory."""
    with file_errors("read", path):
        files = [x for x in path.iterdir() if not x.name.startswith((".", "_"))] if path.is_dir() else [path]
    rows = 0
    with file_errors("write to", tempfile.gettempdir()), tempfile.TemporaryFile() as spool:
        with progress_bar(f"Reading {path.name}", None):
            for block in _blocks(in_natural_order(files), maker, threads):
                spool.write(block.tobytes())
                rows += len(block)
        if not rows:
            raise InvalidValueError(f"{path} has no samples: check data_path")
        spool.flush()
        return np.memmap(spool, np.float64, "r").reshape(rows, -1)


def _blocks(files: list[Path], maker: RowMaker, threads: int) -> Iterator[Plain]:
    """In the order of the lines, however many threads convert them."""
    pending: collections.deque[Future[Plain]] = collections.deque()
    with ThreadPoolExecutor(threads, "mpc-reader") as pool:
        for path in files:
            lines = _lines(path)
            while chunk := list(itertools.islice(lines, _CHUNK_LINES)):
                pending.append(pool.submit(_converted, path, chunk, maker))
                if len(pending) > threads:
                    yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with file_errors("read", path), opener(path, "rt", encoding="utf-8", errors="surrogateescape") as file:
            for number, line in enumerate(file, 1):
                if (line := line.removeprefix("\ufeff").rstrip("\n")).strip():  # joined files have a mark each
                    yield number, line
    except (EOFError, zlib.error):
        raise InvalidValueError(f"{path} is cut short or damaged: copy it again from its source") from None


def _converted(path: Path, lines: list[tuple[int, str]], maker: RowMaker) -> Plain:
    rows = []
    for number, line in lines:
        if re.search("[\0\ud800-\udfff]", line):
            raise InvalidValueError(f"{path}, line {number}: this is not text in UTF-8: save the file in that encoding")
        try:
            rows += maker.rows(line)
        except Exception as error:  # a converter can fail in any way
            problem = error if isinstance(error, Error) else f"the data_converter raised {error!r}"
            raise InvalidValueError(f"{path}, line {number}: {problem}") from error
    return np.array(rows, np.float64)
