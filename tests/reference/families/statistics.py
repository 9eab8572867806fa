import numpy as np

from tests import exact
from tests.reference.row import PRODUCT_TOP, UNIT, Error, Row, booleans, reals
from tests.systems import system

TITLE = "Statistics and linear algebra"
SHAPE = (8, 512)


def samples(spread, top=2.0**45):
    """Each row has another spread, from one unit up, around another mean."""

    def draw(rng):
        spreads = np.geomspace(UNIT, spread, SHAPE[0])[:, None]
        return rng.uniform(-1, 1, SHAPE) * spreads + reals(top, (SHAPE[0], 1))(rng)

    return draw


def positive_definite(rng):
    return dict(zip("ab", system(rng, 64, 1e6, solution=100), strict=True))


NARROW, WIDE, MASK = samples(2.0**23), samples(2.0**45), booleans(SHAPE)
NO_VALUES = "wrong; too few values is an error"
HALF_RANGE = "results in half of the value range"

ROWS = [
    Row(
        "mean average",
        "f(x, 1)",
        {"x": reals(PRODUCT_TOP, SHAPE)},
        "any number of values in the product range; larger ones if each 65,536 have a sum in the value range",
        Error(1.5),
        NO_VALUES,
        expected=lambda x: exact.average(x, np.ones(SHAPE)),
    ),
    Row(
        "mean",
        "f(x, 1, where=c)",
        {"x": reals(PRODUCT_TOP, SHAPE), "c": MASK},
        "the same",
        Error(2, 2e-6),
        "wrong; 0 if nothing is selected",
        "secret `where`",
    ),
    Row(
        "average",
        "f(x, 1, np.arange(512) * 1e-9)",
        {"x": WIDE},
        "the value range; the weights are not rounded",
        Error(1, 1e-10),
        "wrong; weights that sum to 0 are an error",
        "public weights",
        expected=lambda x: exact.average(x, np.arange(512)),
    ),
    Row(
        "average",
        "f(x, 1, w)",
        {"x": samples(2.0**44, 2.0**44), "w": reals(shape=SHAPE, signed=False)},
        f"the value range; {HALF_RANGE}",
        Error(2, 1e-10),
        "wrong; 0 if the weights sum to 0",
        "secret weights",
        expected=lambda x, w: exact.average(x, w),
    ),
    Row(
        "var",
        "f(x, 1)",
        {"x": NARROW},
        "values and results in the value range",
        Error(1),
        NO_VALUES,
        expected=exact.variance,
    ),
    Row(
        "std",
        "f(x, 1)",
        {"x": WIDE},
        "values and results in the value range",
        Error(2, 1e-6),
        NO_VALUES,
        expected=lambda x: np.sqrt(exact.variance(x)),
    ),
    Row(
        "var",
        "f(x, 1, where=c)",
        {"x": NARROW, "c": MASK},
        f"the value range; {HALF_RANGE}",
        Error(2, 1e-10),
        "wrong",
        "with `where`",
        expected=lambda x, c: exact.variance(x, c),
    ),
    Row(
        "std",
        "f(x, 1, where=c)",
        {"x": WIDE, "c": MASK},
        f"the value range; {HALF_RANGE}",
        Error(2, 2e-6),
        "wrong",
        "with `where`",
        expected=lambda x, c: np.sqrt(exact.variance(x, c)),
    ),
    Row(
        "cov",
        "f(x)",
        {"x": NARROW},
        "values and results in the value range; no weights",
        Error(1),
        NO_VALUES,
        expected=exact.covariance,
    ),
    Row(
        "corrcoef",
        "f(x)",
        {"x": WIDE},
        "the value range; no variable is constant",
        Error(2, 1e-5),
        "0 for a constant variable, and 1 on the diagonal",
        "never beyond 1 in size",
        expected=exact.correlation,
    ),
    Row(
        "linalg.norm",
        "f(x, axis=1)",
        {"x": samples(2.0**40, 2.0**40)},
        "results in the value range",
        Error(2, 1e-6),
        "wrong",
        "Euclidean and Frobenius",
    ),
    Row(
        "linalg.norm",
        "f(x, 1, axis=1)",
        {"x": reals(2.0**27, SHAPE)},
        "results in the value range",
        outside="wrong",
        case="`ord=1`; `inf` costs a `max` more",
    ),
    Row(
        "linalg.solve",
        "f(a, b)",
        positive_definite,
        "positive definite, up to 64 unknowns and a condition number of 1,000,000; results in the value range",
        Error(1, absolute=1e-4),
        "wrong",
        "here 64 unknowns of up to 100",
    ),
]
