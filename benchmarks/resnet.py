"""Private inference of the pretrained ResNet-18 `timm/resnet18.a1_in1k` on photographs, as three processes.

    pip install onnx onnxruntime huggingface_hub safetensors scikit-image
    python benchmarks/resnet.py [--fraction-bits N] [--weights model.safetensors]

The photographs are scikit-image's: chelsea (Stefan van der Walt, CC0), coffee (Rachel Michetti, CC0),
astronaut (NASA, public domain) and rocket (SpaceX, public domain).
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import mpc
from mpc.launcher import run_local

PHOTOGRAPHS = ("chelsea", "coffee", "astronaut", "rocket")
SIZE, CROP = 224, 0.95  # these, and the moments, are from the model's config.json
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resnet18(weights: dict[str, np.ndarray]) -> Any:
    """The ONNX model of timm's weights, with batch norm left unfolded."""
    from onnx import TensorProto, helper, numpy_helper

    nodes = []

    def add(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(x: str, conv: str, norm: str, stride: int) -> str:
        x = add("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[weights[f"{conv}.weight"].shape[2] // 2] * 4)
        statistics = [f"{norm}.{name}" for name in ("weight", "bias", "running_mean", "running_var")]
        return add("BatchNormalization", x, *statistics)

    x = add(
        "MaxPool", add("Relu", convolve("image", "conv1", "bn1", 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    )
    for block in [f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)]:
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = add("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", stride))
        skip = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride == 2 else x
        x = add("Relu", add("Add", convolve(y, f"{block}.conv2", f"{block}.bn2", 1), skip))
    logits = add("Gemm", add("Flatten", add("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [None, 3, SIZE, SIZE])],
        [helper.make_tensor_value_info(logits, TensorProto.FLOAT, [None, 1000])],
        [numpy_helper.from_array(array, name) for name, array in weights.items() if array.dtype.kind == "f"],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def photograph(name: str) -> np.ndarray:
    import skimage.data
    from PIL import Image, ImageOps

    side = int(SIZE / CROP)
    pixels = np.asarray(ImageOps.fit(Image.fromarray(getattr(skimage.data, name)()), (side, side)))
    middle = slice((side - SIZE) // 2, (side + SIZE) // 2)
    return ((pixels[middle, middle] / 255 - MEAN) / DEVIATION).transpose(2, 0, 1).astype(np.float32)


def prepare(folder: Path, weights: str | None) -> np.ndarray:
    """Write the model and the images, and return onnxruntime's logits."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    model = resnet18(load_file(weights or hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    np.save(folder / "images.npy", images := np.stack([photograph(name) for name in PHOTOGRAPHS]))
    return onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"image": images})[0]


def party(folder: Path, fraction_bits: int) -> None:
    """Party 1 has the model. Party 0 has the images, and classifies one at a time."""
    mpc.init(fraction_bits=fraction_bits)
    start = time.perf_counter()
    model = mpc.io.import_onnx(folder / "model.onnx", owner=1)
    imported, before = time.perf_counter(), mpc.stats()
    logits, seconds = [], []
    for number in range(len(PHOTOGRAPHS)):
        started = time.perf_counter()
        image = mpc.share(np.load(folder / "images.npy")[[number]] if mpc.role() == 0 else None)
        logits.append(model(image).reveal(to=0))
        seconds.append(time.perf_counter() - started)
    figures = {
        "import_seconds": imported - start,
        "seconds_an_image": np.median(seconds),
        "rounds_an_image": (mpc.stats().rounds - before.rounds) / len(logits),
        "sent_mb_an_image": (mpc.stats().bytes_sent - before.bytes_sent) / len(logits) / 1e6,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
    }
    (folder / f"party{mpc.role()}.json").write_text(json.dumps(figures))
    if mpc.role() == 0:
        np.save(folder / "logits.npy", np.concatenate(logits))


def measure(folder: Path, options: argparse.Namespace) -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # a child's peak memory starts from its parent's
        expected = apart.submit(prepare, folder, options.weights).result()
    if status := run_local(__file__, ["--party", str(folder), "--fraction-bits", str(options.fraction_bits)]):
        sys.exit(status)
    logits = np.load(folder / "logits.npy")
    for name, private, plain in zip(PHOTOGRAPHS, logits, expected, strict=True):
        print(f"{name}: class={private.argmax()} plain_class={plain.argmax()} error={abs(private - plain).max():.2g}")
    for role in range(3):
        figures = json.loads((folder / f"party{role}.json").read_text())
        print(f"party {role}:", *[f"{name}={value:.4g}" for name, value in figures.items()])
    print(f"largest_logit_error={abs(logits - expected).max():.2g}")
    if (logits.argmax(1) != expected.argmax(1)).any():
        sys.exit("a top class differs from onnxruntime's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fraction-bits", type=int, default=16)
    parser.add_argument("--weights", help="a copy of the model's safetensors file; by default it is downloaded")
    parser.add_argument("--party", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.party:
        party(options.party, options.fraction_bits)
    else:
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), options)
