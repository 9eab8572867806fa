"""Files that appear whole or not at all, readable by their owner alone."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self, TypeAlias

from mpc.errors import Error, FileError, MissingFileError

PathName: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def file_errors(action: str, path: PathName) -> Iterator[None]:
    """Turns the system's errors into ours, as in `cannot write out/y.part0: No space left on device`."""
    try:
        yield
    except Error:
        raise
    except FileNotFoundError:
        raise MissingFileError(f"cannot {action} {path}: it does not exist; check the name and the folder") from None
    except OSError as error:
        raise FileError(f"cannot {action} {path}: {error.strerror or error}") from None


class AtomicFile:
    """A file written under a temporary name beside `path`, with mode 0600. Missing folders are made.

    `stage` puts it on disk, which is where a full disk shows; `commit` then only renames it.
    Leaving a `with` block without `commit` discards it, and whatever was at `path` stays.
    """

    def __init__(self, path: PathName) -> None:
        self.path = Path(path)
        with file_errors("write", path):
            if self.path.is_dir():
                raise FileError(f"cannot write {path}: it is a folder; choose another name")
            with contextlib.suppress(FileExistsError):  # a file in the folder's place: the next call says so
                self.path.parent.mkdir(parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(dir=self.path.parent, prefix=f".{self.path.name}.", suffix=".tmp")
        self.temporary = Path(name)
        self._file = os.fdopen(handle, "wb")

    def write(self, content: bytes | memoryview) -> None:
        with file_errors("write", self.path):
            self._file.write(content)

    def stage(self) -> None:
        if not self._file.closed:
            with file_errors("write", self.path):
                self._file.flush()
                os.fsync(self._file.fileno())
                self._file.close()

    def commit(self) -> None:
        self.stage()
        with file_errors("write", self.path):
            self.temporary.replace(self.path)

    def discard(self) -> None:
        """Removes the temporary file. Does nothing after `commit`."""
        with contextlib.suppress(OSError):  # closing flushes, and fails again on a full disk
            self._file.close()
        self.temporary.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


def write_atomically(path: PathName, content: bytes) -> None:
    with AtomicFile(path) as file:
        file.write(content)
        file.commit()
