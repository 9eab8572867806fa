"""Every operator on shares, against onnxruntime."""

import re
from pathlib import Path

import numpy as np
import pytest

from mpc.errors import RangeError
from mpc.io.onnx.lowering import RULES
from mpc.io.onnx.operators import AS_IN_ONNX
from tests.onnx_models import assert_like_onnxruntime, build, node, privately, saved, tensor

RNG = np.random.default_rng(0)
ROWS, SEQUENCES, IMAGES = (3, 4), (2, 4, 7), (2, 4, 6, 5)
STATISTICS = {"s": [2, -1, 0.0, 0.5], "b": [0.1, 0.2, 0.3, 0.4], "m": [0.0, 1, -1, 2], "v": [1, 4, 0.5, 1e-3]}
BIG = 2**63 - 1


def normal(*shape):
    return RNG.normal(size=shape)


def case(shape, *nodes, opset=20, outputs="y", **stored):
    name = "-".join(each.op_type for each in nodes)
    return pytest.param(build(nodes, [None, *shape[1:]], stored, opset=opset, outputs=outputs), shape, id=name)


ACTIVATIONS = "Relu Sigmoid Tanh Softplus HardSwish HardSigmoid Elu Erf Gelu LeakyRelu Abs Neg Softmax LogSoftmax"
CASES = [
    *[case(ROWS, node(name)) for name in (*ACTIVATIONS.split(), "Selu", "Mish")],
    *[case(IMAGES, node(name)) for name in ("Identity", "Dropout", "Flatten", "GlobalAveragePool", "GlobalMaxPool")],
    *[case(ROWS, node(name, "x w"), w=[0.7, -1.3, 2, 5]) for name in ("Add", "Sub", "Mul", "Div", "PRelu")],
    *[case(ROWS, node(name, "x w x"), w=normal(4)) for name in ("Max", "Min", "Sum")],
    *[case(ROWS, node("Normalizer", norm=norm)) for norm in ("L1", "L2")],
    case(ROWS, node("Abs", "x", "a"), node("Normalizer", "a", norm="MAX")),
    case(ROWS, node("Sub", "x x", "a"), node("Normalizer", "a", norm="L2")),
    case(ROWS, node("Gelu", approximate="tanh")),
    case(ROWS, node("Tanh", "x", "a"), node("Exp", "a", "b"), node("Reciprocal", "b", "c"), node("Div", "c b")),
    case(ROWS, node("Mul", "x x", "a"), node("Add", "a w", "b"), node("Sqrt", "b", "c"), node("Log", "c"), w=1.0),
    case(ROWS, node("Greater", "x w", "a"), node("Not", "a", "b"), node("Where", "b x w"), w=normal(4)),
    case(ROWS, node("Less", "x w", "a"), node("Cast", "a", to=1), w=0.3),
    case(ROWS, node("Cast", "x", "a", to=7), node("Div", "a n", "b"), node("Equal", "b m"), n=-2, m=0),
    case(ROWS, node("Clip", "x - h"), h=0.5),
    case(ROWS, node("Clip", "x l h"), l=-np.inf, h=0.5),
    case(ROWS, node("Clip", min=-0.5, max=3.4e38), opset=9),
    case(ROWS, node("Dropout", "x r t", "y mask"), r=0.5, t=False),
    case(SEQUENCES, node("Softmax", axis=1)),
    case(SEQUENCES, node("Softmax"), opset=11),
    case(ROWS, node("ArgMax", axis=-1, keepdims=0)),
    case(ROWS, node("Relu", "x", "a"), node("Neg", "a", "b"), node("ArgMax", "b", axis=1, select_last_index=1)),
    case(ROWS, node("Gemm", "x w b", alpha=0.3, beta=-2.0, transB=1), w=normal(2, 4), b=normal(2)),
    case(ROWS, node("Gemm", "x x", alpha=0.5, transA=1)),
    case(ROWS, node("Gemm", "w x", transB=1), w=normal(2, 4)),
    case(SEQUENCES, node("MatMul", "x w"), w=normal(7)),
    case(SEQUENCES, node("MatMul", "w x"), w=normal(2, 4)),
    case(ROWS, node("Transpose", "w", "t"), node("MatMul", "x t"), w=normal(2, 4)),
    case(ROWS, node("Constant", "", "c", value_floats=[1.5, 2, 3, 4]), node("Mul", "c x")),
    case(ROWS, node("Constant", "", "c", value=tensor(normal(4))), node("Add", "c x", "y"), outputs="y c x"),
    case(IMAGES, node("Conv", "x w b", strides=[2, 1], pads=[1, 0, 2, 1]), w=normal(3, 4, 3, 2), b=normal(3)),
    case(IMAGES, node("Conv", "x w", group=2, dilations=[2, 1]), w=normal(6, 2, 2, 3)),
    case(IMAGES, node("Conv", "x w", group=4, auto_pad="SAME_LOWER", strides=[2, 2]), w=normal(4, 1, 3, 2)),
    case(IMAGES, node("Conv", "x w", auto_pad="SAME_UPPER"), w=normal(2, 4, 2, 4)),
    case(SEQUENCES, node("Conv", "x w", pads=[2, 1], strides=[2], dilations=[2]), w=normal(2, 4, 3)),
    case(IMAGES, node("BatchNormalization", "x s b m v", epsilon=0.01), **STATISTICS),
    case(ROWS, node("BatchNormalization", "x s b m v"), **STATISTICS),
    case(
        IMAGES,
        node("Conv", "x w b", "c"),
        node("BatchNormalization", "c s b m v"),
        w=normal(4, 4, 2, 2) / 4,
        outputs="y c",
        **STATISTICS,
    ),
    case(SEQUENCES, node("LayerNormalization", "x s b", axis=1, epsilon=0.1), s=normal(4, 7), b=normal(4, 7)),
    case(ROWS, node("Sub", "x x", "a"), node("LayerNormalization", "a s"), s=normal(4)),
    case(IMAGES, node("Relu", "x", "a"), node("MaxPool", "a", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)),
    case(IMAGES, node("MaxPool", kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1)),
    case(SEQUENCES, node("MaxPool", kernel_shape=[2], strides=[2], auto_pad="SAME_UPPER")),
    case(IMAGES, node("AveragePool", kernel_shape=[3, 3], pads=[1, 0, 1, 2])),
    case(IMAGES, node("AveragePool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, count_include_pad=1)),
    case(SEQUENCES, node("AveragePool", kernel_shape=[2], strides=[2], ceil_mode=1)),
    case(IMAGES, node("ReduceMean", "x a", keepdims=0), a=[-1, 2]),
    case(IMAGES, node("ReduceMax", axes=[1]), opset=13),
    case(IMAGES, node("ReduceL2", "x a"), a=[1, 2, 3]),
    case(
        ROWS, node("Shape", "x", "s"), node("Gather", "s i", "n"), node("Cast", "n", "f", to=1), node("Div", "x f"), i=0
    ),
    case(ROWS, node("ReduceSum")),
    case(ROWS, node("ReduceSumSquare", "x a"), a=[1]),
    case(ROWS, node("ReduceSum", noop_with_empty_axes=1)),
    case(IMAGES, node("Flatten", axis=-1)),
    case(IMAGES, node("Reshape", "x s"), s=[0, -1, 0]),
    case(IMAGES, node("Transpose", perm=[0, 3, 1, 2])),
    case(ROWS, node("Unsqueeze", "x", "a", axes=[-1, 0]), node("Squeeze", "a", axes=[0]), opset=11),
    case(ROWS, node("Unsqueeze", "x i", "a"), node("Expand", "a s"), i=[1], s=[2, 1]),
    case(ROWS, node("Concat", "x w x", axis=0), w=normal(1, 4)),
    case(IMAGES, node("Slice", "x s e a t"), s=[-1, 1], e=[-BIG, BIG], a=[3, 1], t=[-2, 2]),
    case(ROWS, node("Slice", starts=[1, 0], ends=[9, -1]), opset=9),
    case(SEQUENCES, node("Split", "x", "y z", axis=2, num_outputs=2), outputs="z y"),
    case(SEQUENCES, node("Split", "x", "y z", axis=1, split=[1, 3]), opset=11, outputs="y z"),
    case(ROWS, node("Pad", "x p v"), p=[0, 2, 1, -1], v=1.5),
    case(IMAGES, node("Pad", "x p - a", mode="reflect"), p=[2, 1], a=[-1]),
    case(ROWS, node("Pad", pads=[0, 1, 0, 1], value=2.0), opset=9),
    case(SEQUENCES, node("Gather", "x i", axis=2), i=[[0, -1], [3, 3]]),
    case(SEQUENCES, node("Gather", "x i", axis=1), i=-1),
    case(ROWS, node("ArrayFeatureExtractor", "x i"), i=[3, 0]),
    case(ROWS, node("Shape", "x", "s"), node("ConstantOfShape", "s", "c", value=tensor([0.5])), node("Add", "x c")),
    case(
        IMAGES,
        node("Shape", "x", "s"),
        node("Gather", "s i", "n"),
        node("Unsqueeze", "n a", "u"),
        node("Concat", "u rest", "c", axis=0),
        node("Reshape", "x c"),
        i=0,
        a=[0],
        rest=[-1],
    ),
    case(ROWS, node("Scaler", offset=[1.0], scale=[0.5])),
    case(ROWS, node("LinearRegressor", coefficients=normal(8), intercepts=[1.0, 2], targets=2)),
    case(
        ROWS,
        node(
            "LinearClassifier", "x", "l p", coefficients=normal(12), intercepts=normal(3), classlabels_ints=[7, -2, 9]
        ),
        node("ZipMap", "p", classlabels_int64s=[1, 2, 3]),
        outputs="l y",
    ),
]


@pytest.mark.parametrize(("model", "shape"), CASES)
def test_like_onnxruntime(model, shape, tmp_path):
    x = np.round(np.random.default_rng(1).normal(0, 2, shape) * 1024) / 1024
    assert_like_onnxruntime(saved(model, tmp_path), x)


def test_every_operator_has_a_case():
    assert {each.op_type for case in CASES for each in case.values[0].graph.node} == {*RULES, *AS_IN_ONNX}


@pytest.mark.parametrize("name", ["Gelu", "Erf"])
def test_fitted_activations_hold_far_out(name, tmp_path):
    x = np.concatenate([np.linspace(-8, 8, 1025), [-1000, 1000]])
    assert_like_onnxruntime(saved(build([node(name)], [None]), tmp_path), x, tolerance=0.0003)


@pytest.mark.parametrize("mode", ["secure", "local"])
def test_scaling_holds_over_the_value_range(mode, tmp_path):
    deviation = np.array([0.1, 3e4, 7e8, 2e12])
    model = build([node("Scaler", offset=deviation, scale=1 / deviation)], [None, 4])
    assert_like_onnxruntime(saved(model, tmp_path), normal(5, 4) * deviation, mode=mode)
    model = build([node("Div", "x d")], [None, 4], {"d": deviation})
    assert_like_onnxruntime(saved(model, tmp_path), normal(5, 4) * deviation, mode=mode)


def test_small_coefficients_keep_their_digits(tmp_path):
    model = build([node("LinearRegressor", coefficients=[3e-6, -7e-6], intercepts=[0.5])], [None, 2])
    (result,) = privately(saved(model, tmp_path), np.array([[1e6, 2e5]]))
    assert result.item() == pytest.approx(2.1, abs=0.0002)


def test_a_batch_norm_with_a_large_variance_keeps_its_digits(tmp_path):
    stored = {"w": np.ones((1, 1, 1, 1)), "s": [1.0], "b": [0.0], "m": [100.0], "v": [9e6]}
    model = build([node("Conv", "x w", "c"), node("BatchNormalization", "c s b m v")], [1, 1, 2, 2], stored)
    assert_like_onnxruntime(saved(model, tmp_path), normal(1, 1, 2, 2) * 3000)


def test_the_manual_lists_every_operator():
    table = (
        (Path(__file__).parents[3] / "docs" / "onnx.md").read_text().split("| Kind | Operators |")[1].split("\n\n")[0]
    )
    assert set(re.findall(r"(?:\| |, )([A-Z]\w+)", re.sub(r"(?m)^\|[^|]*", "", table))) == {*RULES, *AS_IN_ONNX}


def test_check_finds_a_convolution_out_of_range(tmp_path):
    path = saved(build([node("Conv", "x w")], [1, 1, 1, 1], {"w": np.ones((1, 1, 1, 1))}), tmp_path)
    assert privately(path, np.full((1, 1, 1, 1), 4e6))[0].item() == pytest.approx(4e6, abs=0.0001)
    with pytest.raises(RangeError, match="outside its range"):
        privately(path, np.full((1, 1, 1, 1), 5e6), "local")
