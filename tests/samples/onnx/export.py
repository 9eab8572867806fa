"""Writes the PyTorch exports in this folder. Needs torch (2.13.0 made them), onnx and onnxscript."""

from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.BatchNorm2d(2)
        self.stem = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.block = nn.Sequential(nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=2, bias=False), nn.ReLU6())
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(16, 4), nn.BatchNorm1d(4), nn.LeakyReLU(0.1))
        self.last = nn.Linear(4, 3)

    def forward(self, x):
        x = self.stem(self.scale(x))
        x = x + self.block(x)
        means = functional.adaptive_avg_pool2d(x, 1)
        return self.last(self.head(functional.avg_pool2d(x, 2)) + means.view(means.size(0), -1))


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm, self.dense = nn.Embedding(7, 4), nn.LayerNorm(4), nn.Linear(4, 6)

    def forward(self, ids):
        x = functional.gelu(self.dense(self.norm(self.embedding(ids))))
        left, right = functional.pad(x[:, 1:], (1, 1)).chunk(2, -1)
        return functional.log_softmax((left.tanh() * functional.silu(right)).mean(1) / 2, -1)


def export(name, network, example, **options):
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            for values in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                nn.init.uniform_(values, 0.5, 1.5)
    path = Path(__file__).with_name(f"{name}.onnx")
    torch.onnx.export(network.eval(), (example,), path, input_names=["x"], **options)
    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:  # stack traces, with the exporting machine's paths
        del node.metadata_props[:]
    onnx.save(model, path)


torch.manual_seed(0)
for name, network, example in [
    ("residual", Residual(), torch.rand(2, 2, 8, 8)),
    ("tokens", Tokens(), torch.randint(7, (2, 5))),
]:
    export(f"{name}_torchscript", network, example, dynamo=False, dynamic_axes={"x": {0: "batch"}})
    export(f"{name}_dynamo", network, example, dynamic_shapes=[{0: "batch"}], external_data=name == "residual")
