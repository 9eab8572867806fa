"""The MNIST example's accuracy on shares and in floating point, from the same weights and in the same order.

Takes the options of examples/mnist/train.py, and fails if the two are more than one point apart.
"""

import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

import mpc

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "mnist"
sys.path.append(str(EXAMPLE))
import train  # noqa: E402


class PlainExecutor:
    """Runs Programs on plain arrays."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def run(self, program: mpc.Program, feed: Any = None, fetch_list: Any = (), return_numpy: bool = True) -> Any:
        for parameter, initializer in program.initializers.items():
            self._values[parameter.name] = initializer(parameter.shape, np.random.default_rng())
        feed = {name: x.astype(float) for name, x in (feed or {}).items()}
        inputs, plan = program.plan({name: x.shape for name, x in feed.items()}, fetch_list)
        results = plan.run_plain([(self._values | feed)[x.name] for x in inputs])
        self._values.update(zip([x.name for x in program.updates], results[len(fetch_list) :], strict=True))
        program.clock.steps += program.minimized
        return results[: len(fetch_list)]


def cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    options = train.parse_options()
    digits = [{"image": images, "label": labels} for images, labels in train.chosen_digits(options)]
    plain = train.fit(train.build(options.network, options.seed), PlainExecutor().run, *digits, options, lambda _: None)
    print(f"plaintext_accuracy={plain:.4f} cpu_seconds={cpu_seconds(resource.RUSAGE_SELF):.0f}", flush=True)
    output = subprocess.check_output([sys.executable, EXAMPLE / "run.py", *sys.argv[1:]], text=True)
    secret = float(output.rpartition("test_accuracy=")[2])
    print(f"secret_accuracy={secret:.4f} cpu_seconds={cpu_seconds(resource.RUSAGE_CHILDREN):.0f}")
    if round(abs(secret - plain), 4) > 0.01:
        sys.exit("the two are more than one point apart")


if __name__ == "__main__":
    main()
