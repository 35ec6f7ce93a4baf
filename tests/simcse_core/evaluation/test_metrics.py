import numpy as np
import pytest
from scipy.spatial.distance import pdist

from simcse_core import DivergedError, ScoredPairs, alignment, geometry, score, uniformity
from simcse_core.evaluation import metrics

PAIRS = ScoredPairs("toy", list("abcd"), list("efgh"), [0.0, 4.0, 4.5, 5.0])


def at_angles(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 1)


def test_a_case_worked_by_hand():
    embeddings = at_angles(0, 0, 0, 0, 180, 60, 90, 0) * np.arange(1, 9)[:, None]
    # Ranks 1 3 2 4 against 1 2 3 4: 1 - 6 * 2 / (4 * 15). Above 4, and not at it: distances of 2 and 0.
    assert score(PAIRS, embeddings).score == pytest.approx(80)
    assert geometry(PAIRS, embeddings).alignment == pytest.approx(1)
    assert uniformity(at_angles(0, 120, 240)) == pytest.approx(-6)


@pytest.mark.parametrize("rows", [2, 50, 2100])
def test_geometry_matches_scipy_and_ignores_length(rows):
    rng = np.random.default_rng(rows)
    x = rng.normal(1, size=(rows, 8))
    unit, stretched = x / np.linalg.norm(x, axis=1, keepdims=True), x * rng.uniform(0.1, 100, (rows, 1))
    assert uniformity(stretched) == pytest.approx(np.log(np.exp(-2 * pdist(unit, "sqeuclidean")).mean()))
    assert alignment(stretched, x[::-1]) == pytest.approx(np.mean(np.linalg.norm(unit - unit[::-1], axis=1) ** 2))
    np.testing.assert_allclose(metrics.singular_values(stretched), np.linalg.svd(unit)[1], rtol=1e-5)


def test_equal_sentences_tie_exactly():
    x = np.random.default_rng(0).normal(size=(500, 64)).astype(np.float32)
    assert set(metrics.cosines(x, x)) == {1}


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_collapsed_embeddings_have_no_score(noise):
    embeddings = 1 + noise * np.random.default_rng(0).normal(size=(8, 32))
    assert score(PAIRS, embeddings).score is None
    assert score(PAIRS, 0 * embeddings).score is None


def test_a_narrow_cone_is_not_a_collapse():
    assert score(PAIRS, 1 + 0.01 * np.random.default_rng(0).normal(size=(8, 32))).score is not None


def test_embeddings_that_are_not_finite_are_an_error():
    with pytest.raises(DivergedError):
        score(PAIRS, np.full((8, 2), np.nan))
