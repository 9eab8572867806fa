"""Wide & deep (Cheng et al., 2016): a linear part on crossed columns, beside embeddings with hidden layers."""

import numpy as np

import mpc
from mpc import layers


class Model(mpc.jobs.Model):
    def net(self, inputs, is_infer=False):
        label, logit = self.slots["label"], self.wide() + self.deep()
        self._cost = layers.mean(layers.sigmoid_cross_entropy_with_logits(logit, label))
        self._metrics["accuracy"] = mpc.metrics.accuracy(logit, label, threshold=0)
        self._metrics["auc"] = mpc.metrics.auc(logit, label)

    def wide(self):
        """An embedding of width 1 is a weight for each id."""
        tables, zeros = self.hyper_parameters["wide_tables"], mpc.initializer.Constant(0.0)
        return sum(layers.embedding(self.slots[name], [rows, 1], param_attr=zeros) for name, rows in tables.items())

    def deep(self):
        tables, width = self.hyper_parameters["deep_tables"], self.hyper_parameters["embedding_width"]
        embedded = [layers.embedding(self.slots[name], [rows, width]) for name, rows in tables.items()]
        x = np.concatenate([self.slots["numbers"], *embedded], axis=1)
        for size in self.hyper_parameters["hidden_units"]:
            x = layers.fc(x, size, act="relu")
        return layers.fc(x, 1)
