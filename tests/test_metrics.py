import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import mpc
from mpc import metrics
from tests.layers.reference import fetch, normal
from tests.parties import MODES, UNIT, in_mode, locally, on_shares, rounded, secretly

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 2, 200)
SCORES = np.round(8 * (0.3 * LABELS + 0.7 * RANDOM.random(200))) / 8  # with many ties, some of them at 0.5
BOUND = 2 * UNIT + 2e-6


def all_three(scores, labels):
    return metrics.accuracy(scores, labels), metrics.auc(scores, labels), *metrics.precision_recall(scores, labels)


def expected():
    chosen = SCORES > 0.5
    return (
        np.mean(chosen == LABELS),
        roc_auc_score(LABELS, SCORES),
        precision_score(LABELS, chosen),
        recall_score(LABELS, chosen),
    )


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        (SCORES, LABELS[:, None] * 1.0),
        (SCORES[:, None], LABELS == 1),
        (np.stack([1 - SCORES, SCORES], 1), LABELS),
        (np.stack([1 - SCORES, SCORES], 1) + rounded(normal(200, 1)), LABELS),
    ],
)
def test_like_scikit_learn(scores, labels):
    np.testing.assert_allclose(secretly(all_three, scores, labels), expected(), atol=BOUND)


@pytest.mark.parametrize("mode", MODES)
def test_in_a_program(mode):
    def run():
        scores, labels = mpc.data("scores", [-1, 1]), mpc.data("labels", [-1, 1])
        return fetch(*all_three(scores, labels), scores=SCORES[:, None], labels=LABELS[:, None])

    np.testing.assert_allclose(in_mode(mode, run), expected(), atol=BOUND)


def test_accuracy_of_many_classes_and_of_logits():
    assert secretly(metrics.accuracy, [[3, 7, 7], [1, 0, -1], [0, 0, 2], [5, 1, 1]], [1.0, 0, 2, 1]) == 0.75
    assert secretly(metrics.accuracy, [4, 2, 7, 7], [4.0, 2, 7, 1]) == 0.75
    assert secretly(lambda x, y: metrics.accuracy(x, y, threshold=0), [0.25, -0.25], [1, 0]) == 1


@pytest.mark.parametrize(
    ("scores", "labels", "results"),
    [
        ([0.1, 0.2], [0, 0], [1, 0.5, 0, 0]),
        ([0.9, 0.2], [1, 1], [0.5, 0.5, 1, 0.5]),
        ([0.9], [1], [1, 0.5, 1, 1]),
        ([-7e13, 7e13], [0, 1], [1, 1, 1, 1]),
    ],
)
def test_edge_cases(scores, labels, results):
    np.testing.assert_allclose(secretly(all_three, scores, labels), results, atol=BOUND)


def test_auc_of_many_rows():
    """Its counts of pairs are beyond the range of a product of reals."""
    labels = RANDOM.integers(0, 2, 100_000)
    scores = rounded(np.round(normal(100_000) + labels, 2))
    assert secretly(metrics.auc, scores, labels) == pytest.approx(roc_auc_score(labels, scores), abs=BOUND)


@pytest.mark.parametrize(
    ("metric", "scores", "labels", "message"),
    [
        (metrics.auc, np.ones((2, 3)), [0, 1], "two classes"),
        (metrics.auc, [0.1, 0.2], [-1, 1], "label is -1"),
        (metrics.accuracy, [0.1, 0.2], [1], "one for each prediction"),
        (metrics.accuracy, np.ones((2, 3)), [1, 3], "from 0 to 2"),
        (metrics.accuracy, np.ones(0), np.ones(0), "at least one"),
        (lambda x, y: metrics.precision_recall(x, y, threshold=0.9), np.ones((2, 2)), [0, 1], "single column"),
    ],
)
def test_mistakes(metric, scores, labels, message):
    with pytest.raises(mpc.Error, match=message):
        locally(on_shares, metric, scores, labels)
