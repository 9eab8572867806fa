"""Share the housing table, train on it as three processes, and show the results beside plaintext."""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from prepare import prepare
from rich.console import Console
from rich.table import Table

from mpc import aby3

Reals = NDArray[np.float64]
EPOCHS, BATCH, RATE = 20, 10, 0.001


def share(values: Reals, name: Path) -> None:
    aby3.save_aby3_shares(lambda: map(aby3.make_shares, values), name)


def reconstruct(name: Path) -> Reals:
    parts = [np.stack(list(aby3.load_aby3_shares(name, id=role, shape=(1,))()), axis=1) for role in range(3)]
    return aby3.reconstruct(parts).ravel()


def train_in_plaintext(features: Reals, labels: Reals) -> tuple[Reals, Reals]:
    """The loss of each epoch's first batch, and the final predictions for that batch."""
    weights, bias, losses = np.zeros((features.shape[1], 1)), 0.0, []
    for _ in range(EPOCHS):
        for start in range(0, len(features) - BATCH + 1, BATCH):
            x, y = features[start : start + BATCH], labels[start : start + BATCH]
            error = x @ weights + bias - y
            if start == 0:
                losses.append(np.mean(error**2))
            weights -= RATE * 2 * x.T @ error / BATCH
            bias -= RATE * 2 * error.mean()
    return np.array(losses), (features[:BATCH] @ weights + bias).ravel()


def show(title: str, counter: str, columns: dict[str, Reals]) -> None:
    table = Table(title=title)
    for name in counter, *columns:
        table.add_column(name, justify="right")
    for number, row in enumerate(zip(*columns.values(), strict=True), start=1):
        table.add_row(str(number), *[f"{value:.4f}" for value in row])
    Console().print(table)


def plot(losses: dict[str, Reals], predictions: dict[str, Reals], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = ("epoch", "loss of the first batch", losses), ("house", "price, $1000", predictions)
    for axes, (across, up, series) in zip(figure.subplots(1, 2), panels, strict=True):
        for (name, values), style in zip(series.items(), ("o", "-", "x"), strict=False):
            axes.plot(range(1, len(values) + 1), values, style, label=name)
        axes.set(xlabel=across, ylabel=up, xticks=range(2, len(values) + 1, 2))
        axes.legend()
    figure.savefig(path)


def demonstrate(folder: Path, *, with_plot: bool) -> None:
    features, labels = prepare(folder)
    share(features, folder / "house_feature")
    share(labels, folder / "house_label")
    script = Path(__file__).with_name("train.py")
    if status := subprocess.call([sys.executable, "-m", "mpc", "run", script, "{role}", "localhost", "0", folder]):
        sys.exit(status)
    plain_losses, plain_predictions = train_in_plaintext(features, labels)
    losses = {"on shares": reconstruct(folder / "loss"), "plaintext": plain_losses}
    predictions = {"on shares": reconstruct(folder / "prediction"), "plaintext": plain_predictions}
    predictions["true price"] = labels[:BATCH].ravel()
    show("Loss of the first batch", "epoch", losses)
    show("Predicted price, $1000", "house", predictions)
    if with_plot and importlib.util.find_spec("matplotlib"):
        plot(losses, predictions, folder / "housing.png")
        print(f"Plotted in {folder / 'housing.png'}", file=sys.stderr)
    elif with_plot:
        print("No plot: that needs the `plot` extra, which installs matplotlib.", file=sys.stderr)
    print(f"final_loss={losses['on shares'][-1]:.5f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", metavar="FOLDER", type=Path, help="keep the shares here, and plot the results")
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as scratch:
        folder = (out or Path(scratch)).absolute()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            sys.exit(f"error: cannot make the folder {out}: {error.strerror}; choose another --out")
        demonstrate(folder, with_plot=out is not None)
