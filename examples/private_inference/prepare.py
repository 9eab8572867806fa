"""What the two owners have before they meet: a model trained in the clear, and an image that it has not seen."""

from pathlib import Path

import numpy as np

try:
    from skl2onnx import to_onnx
    from sklearn.datasets import load_digits
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
except ImportError:
    raise SystemExit("this example trains and exports with scikit-learn: install the `examples` extra") from None


def prepare(model: Path, image: Path) -> None:
    pixels, labels = load_digits(return_X_y=True)
    network = MLPClassifier(hidden_layer_sizes=(32,), learning_rate_init=0.01, random_state=0)
    pipeline = make_pipeline(StandardScaler(), network).fit(pixels[:-1], labels[:-1])
    model.write_bytes(to_onnx(pipeline, pixels[:1].astype(np.float32)).SerializeToString())
    np.save(image, pixels[-1:])
    for row in pixels[-1].reshape(8, 8).astype(int):
        print("".join(" .+#"[min(3, ink // 4)] * 2 for ink in row))
    print(
        f"The image is labelled {labels[-1]}, and in the clear the model says {pipeline.predict(pixels[-1:])[0]}.",
        flush=True,
    )
