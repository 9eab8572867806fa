"""Layers of neural networks, under PaddleFL's names. Those without parameters also work on Tensors."""

from mpc.layers.activations import relu, sigmoid, softmax
from mpc.layers.algebra import (
    elementwise_add,
    elementwise_mul,
    elementwise_sub,
    mean,
    mul,
    reduce_sum,
    reshape,
    scale,
    square,
    sum,
)
from mpc.layers.dense import embedding, fc
from mpc.layers.images import conv2d, pool2d
from mpc.layers.losses import sigmoid_cross_entropy_with_logits, softmax_with_cross_entropy, square_error_cost
from mpc.layers.masks import dropout
from mpc.layers.norms import batch_norm, layer_norm

__all__ = [
    "batch_norm",
    "conv2d",
    "dropout",
    "elementwise_add",
    "elementwise_mul",
    "elementwise_sub",
    "embedding",
    "fc",
    "layer_norm",
    "mean",
    "mul",
    "pool2d",
    "reduce_sum",
    "relu",
    "reshape",
    "scale",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "softmax",
    "softmax_with_cross_entropy",
    "square",
    "square_error_cost",
    "sum",
]
