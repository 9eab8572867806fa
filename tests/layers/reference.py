"""Convolution and pooling by their definitions, a window at a time, and a way to run small Programs."""

import numpy as np

import mpc


def convolve(x, w, stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1):
    x = np.pad(x, [(0, 0), (0, 0), padding[::2], padding[1::2]])
    span = [(w.shape[2 + side] - 1) * dilation[side] + 1 for side in (0, 1)]
    result = np.zeros((len(x), len(w), *[(x.shape[2 + side] - span[side]) // stride[side] + 1 for side in (0, 1)]))
    for o, i, j in np.ndindex(result.shape[1:]):
        channels = np.split(x, groups, 1)[o * groups // len(w)]
        window = channels[:, :, i * stride[0] :, j * stride[1] :][
            :, :, : span[0] : dilation[0], : span[1] : dilation[1]
        ]
        result[:, o, i, j] = (window * w[o]).sum((1, 2, 3))
    return result


def pool(x, reduce, size, stride, padding=(0, 0, 0, 0), ceil_mode=False, fill=np.nan):
    """`reduce` ignores NaN, which stands for whatever does not count."""
    starts = []
    for side in 0, 1:
        length, before, after = x.shape[2 + side], *padding[side::2]
        last = length + before + after - size[side] + (stride[side] - 1) * ceil_mode
        starts.append([start for start in range(0, last + 1, stride[side]) if start < length + before])
    x = np.pad(x, [(0, 0), (0, 0), padding[::2], padding[1::2]], constant_values=fill)
    rows = [[reduce(x[:, :, i : i + size[0], j : j + size[1]], (2, 3)) for j in starts[1]] for i in starts[0]]
    return np.transpose(rows, (2, 3, 0, 1))


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def given(values, name=None):
    return mpc.ParamAttr(name, initializer=mpc.initializer.NumpyArrayInitializer(values))


def start():
    mpc.Executor().run(mpc.default_startup_program())


def fetch(*variables, program=None, **feed):
    shared = {name: mpc.share(value) for name, value in feed.items()}
    return [x.reveal() for x in mpc.Executor().run(program, shared, variables, return_numpy=False)]


def parameters():
    return {name: x.reveal() for name, x in mpc.default_main_program().parameters().items()}
