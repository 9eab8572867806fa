"""Two checks that are too heavy for the test suite. Each exits with an error if it fails.

mpc run benchmarks/endurance.py large    # a tensor of more than 2 GB crosses the network
mpc run benchmarks/endurance.py long     # memory stays flat over 100,000 training steps
"""

import resource
import sys
import time

import numpy as np

import mpc

LARGE_VALUES = 2**28 + 2**20  # of 8 bytes each: just over 2 GiB
STEPS, WARM_STEPS = 100_000, 10_000
ALLOWED_GROWTH_MB = 5.0  # 58 bytes a step


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def large() -> None:
    x = mpc.share(np.arange(LARGE_VALUES) if mpc.role() == 0 else None, owner=0)
    values = x.reveal(to=1)
    if values is not None:
        for start in range(0, LARGE_VALUES, 2**20):
            if not np.array_equal(values[start : start + 2**20], np.arange(start, start + 2**20)):
                sys.exit(f"wrong values from position {start} on")
        print(f"verified_gb={values.nbytes / 1e9:.2f}")
    print(f"sent_gb={mpc.stats().bytes_sent / 1e9:.2f} peak_mb={peak_mb():.0f}")


def long() -> None:
    rows = np.random.default_rng(0).standard_normal((10, 13))
    feed = {"x": mpc.share(rows, owner=0), "y": mpc.share(rows[:, :1], owner=1)}
    prediction = mpc.layers.fc(input=mpc.data("x", [10, 13]), size=1)
    loss = mpc.layers.mean(mpc.layers.square_error_cost(input=prediction, label=mpc.data("y", [10, 1])))
    mpc.optimizer.SGD(learning_rate=0.001).minimize(loss)
    executor = mpc.Executor()
    executor.run(mpc.default_startup_program())
    peaks = []
    for steps in (WARM_STEPS, STEPS - WARM_STEPS):
        for _ in range(steps):
            executor.run(feed=feed, fetch_list=[loss])
        peaks.append(peak_mb())
    print(f"peak_mb_at_{WARM_STEPS}={peaks[0]:.1f} peak_mb_at_{STEPS}={peaks[1]:.1f}")
    if peaks[1] - peaks[0] > ALLOWED_GROWTH_MB:
        sys.exit(f"memory grew by more than {ALLOWED_GROWTH_MB:g} MB")


def main() -> None:
    checks = {"large": large, "long": long}
    if len(sys.argv) != 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    mpc.init()
    start = time.perf_counter()
    checks[sys.argv[1]]()
    print(f"seconds={time.perf_counter() - start:.1f}")


if __name__ == "__main__":
    main()
