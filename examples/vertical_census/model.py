"""A tower on each owner's columns, and a common top. All of it runs on shares."""

import numpy as np

import mpc
from mpc import layers


class Model(mpc.jobs.Model):
    def net(self, inputs, is_infer=False):
        towers = [self.tower(name, **columns) for name, columns in self.hyper_parameters["towers"].items()]
        top = layers.fc(np.concatenate(towers, axis=1), self.hyper_parameters["top_units"], act="relu")
        logit, label = layers.fc(top, 1), self.slots["income"]
        self._cost = layers.mean(layers.sigmoid_cross_entropy_with_logits(logit, label))
        self._metrics["auc"] = mpc.metrics.auc(logit, label)

    def tower(self, owner, numbers, tables):
        width = self.hyper_parameters["embedding_width"]
        embedded = [layers.embedding(self.slots[name], [rows, width], name=name) for name, rows in tables.items()]
        x = np.concatenate([*[self.slots[name] for name in numbers], *embedded], axis=1)
        return layers.fc(x, self.hyper_parameters["tower_units"], act="relu", name=f"tower_{owner}")
