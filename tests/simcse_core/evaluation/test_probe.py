"""The batched probe, against a stock torch loop, scikit-learn, and SentEval's own figure."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

from experiments.bench.probe_timing import fit_in_turn
from simcse_core import Encoder, score
from simcse_core.data.classification_tasks import load_transfer
from simcse_core.evaluation import probe
from simcse_core.evaluation.classification import PENALTIES, Classification, stratified_folds
from simcse_core.evaluation.probe_settings import MODES, Fits


def blobs(rows, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, classes, rows)
    return (rng.normal(size=(classes, 8))[labels] + 1.5 * rng.normal(size=(rows, 8))).astype(np.float32), labels


def task_of(labels, splits=None, **settings):
    splits = splits or ["train"] * len(labels)
    return Classification("toy", [(str(i),) for i in range(len(labels))], list(labels), splits, **settings)


@pytest.mark.parametrize("seed", range(5))
def test_the_folds_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels, rows = rng.choice(4, 200, p=[0.1, 0.2, 0.3, 0.4]), rng.random(200) < 0.8
    places = np.flatnonzero(rows)
    theirs = [
        places[fold].tolist()
        for _, fold in StratifiedKFold(5, shuffle=True, random_state=1111).split(places, labels[rows])
    ]
    assert [np.flatnonzero(fold).tolist() for fold in stratified_folds(labels, rows, 5)] == theirs


def test_labels_with_fewer_rows_than_folds_still_fill_every_fold():
    labels = np.arange(20) % 4  # which StratifiedKFold refuses
    folds = stratified_folds(labels, np.ones(20, bool), 10)
    assert folds.sum(1).tolist() == [2] * 10 and folds.sum(0).tolist() == [1] * 20


@pytest.mark.parametrize("mode", ["test", "dev"])
def test_fits_made_at_once_give_the_answers_of_those_made_in_turn(mode):
    features, labels = blobs(300)
    held_out = stratified_folds(labels, np.ones(300, bool), 4)
    fits = Fits(~held_out, held_out, np.array([1e-5, 1e-2, 0.3, 3.0]))
    arguments = (features, labels, fits, MODES[mode])
    at_once, in_turn = probe.fit_all(*arguments), fit_in_turn(*arguments)
    assert (at_once == in_turn).all() and len({row.tobytes() for row in at_once}) == 4


def test_a_fit_learns_nothing_from_rows_that_are_not_its_own():
    features, labels = blobs(300)
    held_out = stratified_folds(labels, np.ones(300, bool), 3)
    fits = Fits(~held_out, np.roll(held_out, 1, axis=0), np.zeros(3))
    relabelled = np.where(held_out[0], (labels + 1) % 3, labels)
    before, after = (probe.fit_all(features, own, fits, MODES["dev"]) for own in (labels, relabelled))
    assert (before[0] == after[0])[~held_out[0]].all() and (before[1] != after[1])[~held_out[0]].any()


@pytest.mark.parametrize("shape", ["nested", "train and test", "all three"])
def test_no_tested_row_is_learnt_from_or_stops_a_fit_or_chooses_its_penalty(shape):
    labels = np.arange(200) % 2
    splits = {"nested": None, "train and test": ["train"] * 150 + ["test"] * 50}
    task = task_of(labels, splits.get(shape, ["train"] * 100 + ["dev"] * 50 + ["test"] * 50), nested=shape == "nested")
    tested = stratified_folds(labels, np.ones(200, bool), 10) if task.nested else (np.arange(200) >= 150)[None]
    calls = []

    def right_on_unseen_rows_at_the_third_penalty(fits):
        calls.append(fits)
        assert not (fits.learns & fits.validates).any() and fits.validates.any(1).all()
        return ~fits.learns & (fits.penalties >= PENALTIES[2])[:, None]

    dev, test = task.run(right_on_unseen_rows_at_the_third_penalty)
    assert (dev.score, test.score, len(test.predictions)) == (100, 100, tested.sum())
    assert [len(fits.penalties) for fits in calls] == {"nested": [400, 10], "train and test": [40, 1]}.get(shape, [4])
    seen = (calls[0].learns | calls[0].validates).reshape(4, len(tested), -1, 200)
    assert not (seen & tested[:, None]).any()
    for last in calls[1:]:
        assert not ((last.learns | last.validates) & tested).any()
        assert set(last.penalties) == {PENALTIES[2]}  # of equals, the smallest
        assert set(last.validates.sum(1)) == {int(0.05 * (~tested[0]).sum())}


def test_it_comes_close_to_an_exact_logistic_regression():
    features, labels = blobs(2000)
    exact = 100 * cross_val_score(LogisticRegression(), features, labels, cv=5).mean()
    scored = score(task_of(labels, mode="dev", nested=True), features)
    assert scored.score == pytest.approx(exact, abs=1.5) == 100 * scored.predictions.mean()


def test_a_pair_of_texts_gives_the_absolute_difference_and_the_product():
    task = Classification("toy", [("a", "b")], [0], ["train"])
    assert task.features(np.array([[1.0, -2], [3, 4]])).tolist() == [[2, 6, 3, -8]]


def test_trec_matches_senteval(real_data):
    """SentEval itself gives dev 67.41 to 67.55 and test 73.6 to 74.2, over three of its seeds."""
    task, encoder = load_transfer("trec", real_data), Encoder.load("google/bert_uncased_L-2_H-128_A-2", pooler="mean")
    fit = partial(probe.fit_all, encoder.encode(task.sentences), np.array(task.labels), mode=MODES["test"])
    dev, test = task.run(fit)
    assert dev.score == pytest.approx(67.5, abs=0.4) and test.score == pytest.approx(74.0, abs=1.5)


def test_the_probe_of_a_users_task_is_the_optimum_of_the_penalised_likelihood():
    features, labels = blobs(150)
    x = features - features[:100].mean(0)
    x = np.hstack([x / np.sqrt((x[:100] ** 2).sum(1).mean()), np.ones((150, 1))])

    def objective(flat):
        weights = flat.reshape(9, 3)
        return -10 * log_softmax(x[:100] @ weights, 1)[range(100), labels[:100]].sum() + (weights[:8] ** 2).sum() / 2

    expected = (x[100:] @ minimize(objective, np.zeros(27)).x.reshape(9, 3)).argmax(1) == labels[100:]
    found = task_of(labels, ["train"] * 100 + ["test"] * 50, converges=True).score(features)
    assert found.predictions.tolist() == expected.tolist() and found.score == pytest.approx(100 * expected.mean())


@pytest.mark.parametrize("seed", range(5))
def test_nearly_equal_embeddings_get_nearly_equal_scores_whatever_their_scale(seed):
    features, labels = blobs(300, seed=seed)
    labels = labels.tolist()
    task, noise = task_of(labels, nested=True, converges=True), np.random.default_rng(seed).normal(size=features.shape)
    assert task.score(0.01 * (features + 0.01 * noise) + 5).score == pytest.approx(task.score(features).score, abs=0.7)
    assert task.digest != task_of(labels, nested=True).digest
