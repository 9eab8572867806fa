"""A PaddleFL script with only its imports changed."""

import sys

import mpc as fluid
import mpc as paddle
import mpc as pfl_mpc
from mpc import aby3

role, server, port = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
pfl_mpc.init("aby3", role, "localhost", server, port)
features = aby3.batch(aby3.load_aby3_shares("house_feature", id=role, shape=(13,)), 10, drop_last=True)
labels = aby3.batch(aby3.load_aby3_shares("house_label", id=role, shape=(1,)), 10, drop_last=True)
x = pfl_mpc.data(name="x", shape=[10, 13], dtype="int64")
y = pfl_mpc.data(name="y", shape=[10, 1], dtype="int64")
loader = fluid.io.DataLoader.from_generator(feed_list=[x, y], capacity=10)
loader.set_batch_generator(paddle.reader.compose(features, labels), places=fluid.CPUPlace())

prediction = pfl_mpc.layers.fc(input=x, size=1)
inference = fluid.default_main_program().clone(for_test=False)
loss = pfl_mpc.layers.mean(pfl_mpc.layers.square_error_cost(input=prediction, label=y))
pfl_mpc.optimizer.SGD(learning_rate=0.001).minimize(loss)

exe = fluid.Executor(fluid.CPUPlace())
exe.run(fluid.default_startup_program())
for _ in range(20):
    for step, sample in enumerate(loader()):
        fetched = exe.run(feed=sample, fetch_list=[loss])
        if step == 0:
            with open(f"loss.part{role}", "ab") as file:
                file.write(fetched[0].tobytes())
for sample in loader():
    fetched = exe.run(program=inference, feed=sample, fetch_list=[prediction])
    break
