"""The model of job.yaml."""

import mpc
from mpc import layers


class Model(mpc.jobs.Model):
    def net(self, inputs, is_infer=False):
        x, y = inputs
        self._cost = layers.mean(layers.square_error_cost(layers.fc(x, 1), y))
