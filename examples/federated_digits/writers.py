"""Handwriting, dealt out to trainers by writer."""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

sys.path.append(str(Path(__file__).resolve().parents[1]))
from digits import Digits, load_digits

TRAINERS = 4
FEMNIST_CLASSES = 62
_MADE_UP_WRITERS = 100


class Handwriting(NamedTuple):
    digits: Digits
    writers: NDArray[np.int64]
    """For each image its writer's rank, from 0."""
    classes: int

    def of_trainer(self, index: int) -> tuple[Digits, Digits]:
        """A trainer's images to train on, and those of every fifth of its writers to test on."""
        own, held_out = self.writers % TRAINERS == index, self.writers // TRAINERS % 5 == 0
        return self.digits.rows(own & ~held_out), self.digits.rows(own & held_out)


def load_handwriting(data: str | Path | None) -> Handwriting:
    """LEAF's JSON, as a file or a folder of them; a folder of MNIST with its writers; or else mlxtend's digits."""
    if data is None:
        digits = load_digits()  # which come without their writers
        return Handwriting(digits, np.arange(len(digits.labels)) % _MADE_UP_WRITERS, 10)
    path = Path(data)
    if (listing := path / "t10k-writers.txt").is_file():
        digits, names, classes = load_digits(path), listing.read_text("utf-8-sig", "replace").split(), 10
        if len(names) != len(digits.labels):
            raise SystemExit(f"{listing} has {len(names)} writers for {len(digits.labels)} images: give one a line")
    elif files := [path] if path.is_file() else sorted(path.glob("*.json")):
        (digits, names), classes = _read_leaf(files), FEMNIST_CLASSES
    else:
        raise SystemExit(f"{path} has neither LEAF's JSON files nor MNIST's t10k-writers.txt: check --data")
    distinct, writers = np.unique(names, return_inverse=True)
    if len(distinct) < 2 * TRAINERS:
        raise SystemExit(f"{path} has {len(distinct)} writers, and {TRAINERS} trainers need {2 * TRAINERS}: add more")
    return Handwriting(digits, writers, classes)


def _read_leaf(files: list[Path]) -> tuple[Digits, list[str]]:
    parts, names = [], []
    for path in files:
        try:
            content = json.loads(path.read_bytes())
            for user in dict.fromkeys(content["users"]):
                parts.append(_of_user(user, content["user_data"][user]))
                names += [str(user)] * len(parts[-1].labels)
        except KeyError as error:
            raise SystemExit(
                f"{path} lacks {error}: LEAF's files have `users`, and `user_data` with `x` and `y`"
            ) from None
        except (OSError, ValueError, TypeError) as error:
            raise SystemExit(f"{path} cannot be read as LEAF's FEMNIST: {error}") from None
    if not names:
        raise SystemExit(f"{files[0]} has no images: check --data")
    return Digits(*map(np.concatenate, zip(*parts, strict=True))), names


def _of_user(user: str, samples: Any) -> Digits:
    pixels, labels = np.array(samples["x"], float), np.array(samples["y"], float)
    if labels.ndim != 1 or len(pixels) != len(labels) or pixels.size != 28 * 28 * len(labels):
        raise ValueError(f"user {user!r} needs 784 pixels in `x` for each label in `y`")
    if not ((pixels >= 0) & (pixels <= 1)).all():
        raise ValueError(f"user {user!r} has a pixel that is not from 0 to 1")
    if not np.isin(labels, range(FEMNIST_CLASSES)).all():
        raise ValueError(f"user {user!r} has a label that is not a whole number from 0 to {FEMNIST_CLASSES - 1}")
    return Digits(1 - pixels.reshape(-1, 1, 28, 28), labels.astype(np.int64))  # LEAF's paper is 1, and MNIST's is 0
