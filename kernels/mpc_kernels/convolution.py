"""Additive shares of a convolution and of its gradients. Images are NCHW and filters OIHW."""

import numpy as np

from mpc_kernels.matmul import Words, cross_matmul

Pair = tuple[int, int]


def _patches(x: Words, size: Pair, stride: Pair, padding: Pair) -> Words:
    x = np.pad(x, ((0, 0), (0, 0), (padding[0],) * 2, (padding[1],) * 2))
    windows = np.lib.stride_tricks.sliding_window_view(x, size, (2, 3))[:, :, :: stride[0], :: stride[1]]
    return windows.transpose(1, 4, 5, 0, 2, 3)


def _matrix(v: Words, rows: int) -> Words:
    return v.reshape(int(np.prod(v.shape[:rows])), int(np.prod(v.shape[rows:])))


def cross_convolve(
    role: int, x_first: Words, x_second: Words, w_first: Words, w_second: Words, stride: Pair, padding: Pair
) -> Words:
    """This party's additive share of the images x correlated with the filters w."""
    p, q = (_patches(x, w_first.shape[2:], stride, padding) for x in (x_first, x_second))
    z = cross_matmul(role, _matrix(w_first, 1), _matrix(w_second, 1), _matrix(p, 3), _matrix(q, 3))
    return z.reshape(len(z), *p.shape[3:]).swapaxes(0, 1).copy()


def cross_input_gradient(
    role: int,
    g_first: Words,
    g_second: Words,
    w_first: Words,
    w_second: Words,
    image_size: Pair,
    stride: Pair,
    padding: Pair,
) -> Words:
    """This party's additive share of the gradient of the images, given the gradient g of the output."""
    n, _, rows, columns = g_first.shape
    g, h = (_matrix(v.swapaxes(0, 1), 1) for v in (g_first, g_second))
    z = cross_matmul(role, _matrix(w_first, 1).T, _matrix(w_second, 1).T, g, h)
    z = z.reshape(*w_first.shape[1:], n, rows, columns)
    x = np.zeros((n, len(z), image_size[0] + 2 * padding[0], image_size[1] + 2 * padding[1]), np.uint64)
    for i, j in np.ndindex(w_first.shape[2:]):
        x[:, :, i :: stride[0], j :: stride[1]][:, :, :rows, :columns] += z[:, i, j].swapaxes(0, 1)
    return x[:, :, padding[0] : padding[0] + image_size[0], padding[1] : padding[1] + image_size[1]].copy()


def cross_filter_gradient(
    role: int,
    x_first: Words,
    x_second: Words,
    g_first: Words,
    g_second: Words,
    filter_size: Pair,
    stride: Pair,
    padding: Pair,
) -> Words:
    """This party's additive share of the gradient of the filters, given the gradient g of the output."""
    p, q = (_matrix(_patches(x, filter_size, stride, padding), 3).T for x in (x_first, x_second))
    g, h = (_matrix(v.swapaxes(0, 1), 1) for v in (g_first, g_second))
    return cross_matmul(role, g, h, p, q).reshape(len(g), x_first.shape[1], *filter_size)
