"""The data owner's step: scale the housing table, and write its training rows as features.csv and labels.csv."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TABLE = Path(__file__).with_name("housing.csv")
TRAINING_ROWS = 404


def prepare(folder: Path) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    names = TABLE.read_text(encoding="utf-8").partition("\n")[0].split(",")
    features, labels = np.hsplit(np.loadtxt(TABLE, delimiter=",", skiprows=1), [-1])
    features = (features - features.mean(axis=0)) / np.ptp(features, axis=0)
    features, labels = features[:TRAINING_ROWS], labels[:TRAINING_ROWS]
    for file, values, header in ("features.csv", features, names[:-1]), ("labels.csv", labels, names[-1:]):
        np.savetxt(folder / file, values, "%.10f", ",", header=",".join(header), comments="")
    return features, labels


if __name__ == "__main__":
    prepare(Path())
