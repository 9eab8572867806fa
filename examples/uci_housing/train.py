"""One party of the housing regression.

Reads this party's parts of house_feature and house_label in a folder, and writes its parts of loss and prediction.
"""

import argparse
from pathlib import Path

from rich.console import Console
from rich.progress import track

import mpc
from mpc import aby3

EPOCHS, BATCH, RATE = 20, 10, 0.001

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("role", type=int, choices=range(3))
parser.add_argument("server", help="localhost")
parser.add_argument("port", type=int, help="the same for all three")
parser.add_argument("folder", type=Path, nargs="?", default=".")
options = parser.parse_args()
role, folder = options.role, options.folder
mpc.init("aby3", role, "localhost", options.server, options.port)

features = aby3.load_aby3_shares(folder / "house_feature", id=role, shape=(13,))
labels = aby3.load_aby3_shares(folder / "house_label", id=role, shape=(1,))
x = mpc.data(name="x", shape=[BATCH, 13])
y = mpc.data(name="y", shape=[BATCH, 1])
loader = mpc.io.DataLoader.from_generator(feed_list=[x, y], capacity=BATCH)
loader.set_batch_generator(
    mpc.reader.compose(aby3.batch(features, BATCH, drop_last=True), aby3.batch(labels, BATCH, drop_last=True))
)

prediction = mpc.layers.fc(input=x, size=1)
inference = mpc.default_main_program().clone(for_test=True)
loss = mpc.layers.mean(mpc.layers.square_error_cost(input=prediction, label=y))
mpc.optimizer.SGD(learning_rate=RATE).minimize(loss)

exe = mpc.Executor()
exe.run(mpc.default_startup_program())
console = Console(stderr=True)
with open(folder / f"loss.part{role}", "wb") as losses:
    for _ in track(range(EPOCHS), "Training", console=console, disable=not console.is_terminal):
        for step, sample in enumerate(loader()):
            (shares,) = exe.run(feed=sample, fetch_list=[loss])
            if step == 0:
                losses.write(shares.tobytes())

for sample in loader():
    (shares,) = exe.run(program=inference, feed=sample, fetch_list=[prediction])
    (folder / f"prediction.part{role}").write_bytes(shares.swapaxes(0, 1).tobytes())  # a record for each house
    break
