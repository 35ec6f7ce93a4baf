"""Pairs, retrieval and similarity, against scikit-learn, trec_eval and sentence-transformers' evaluators."""

import numpy as np
import pytest
import pytrec_eval
import toys
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import evaluation as theirs
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score

from simcse_core import Encoder, ScoredPairs, geometry, metrics, score
from simcse_core.evaluation import retrieval
from simcse_core.evaluation.pairs import LabelledPairs
from simcse_core.evaluation.retrieval import Retrieval


def at_angles(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 1)


def texts(count):
    return [str(i) for i in range(count)]


def test_pairs_worked_by_hand():
    # From the highest cosine down, the labels are 1 0 1 0: precisions of 1 and 2/3, and 3 of 4 pairs in order.
    task = LabelledPairs("toy", texts(4), texts(4), [1, 0, 1, 0])
    scored = score(task, at_angles(0, 0, 0, 0, 10, 20, 30, 40))
    assert scored.score == pytest.approx(100 * (1 + 2 / 3) / 2)
    assert scored.beside == pytest.approx({"AUC": 75, "accuracy": 75})


@pytest.mark.parametrize("seed", range(10))
def test_pairs_match_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    gold = np.append(rng.random(58) < rng.uniform(0.1, 0.9), [0, 1]).astype(float)
    angles = rng.integers(0, 12, 60) * 10 - 20 * gold + 20
    scored = score(LabelledPairs("toy", texts(60), texts(60), list(gold)), at_angles(*[0] * 60, *angles))
    assert scored.score == pytest.approx(100 * average_precision_score(gold, -angles))
    assert scored.beside["AUC"] == pytest.approx(100 * roc_auc_score(gold, -angles))
    best = max(np.mean((angles <= cut) == gold) for cut in np.unique(angles)[:-1])
    assert scored.beside["accuracy"] == pytest.approx(100 * best)


def test_retrieval_worked_by_hand():
    # Both queries rank the documents 0, 1, 2. The first wants 1. The second wants 2 most, and then 0.
    task = Retrieval("toy", texts(2), texts(3), [{1: 1}, {2: 3, 0: 1}])
    scored = score(task, at_angles(0, 1, 10, 20, 30))
    by_query = [1 / np.log2(3), (1 + 3 / 2) / (3 + 1 / np.log2(3))]
    assert scored.predictions == pytest.approx(by_query) and scored.score == pytest.approx(100 * np.mean(by_query))
    assert scored.beside == pytest.approx({"MRR@10": 75, "recall@10": 100})


def test_a_query_does_not_find_itself():
    embeddings = at_angles(0, 90, 0, 10, 80)
    assert score(Retrieval("toy", texts(2), texts(3), [{1: 1}, {2: 1}], {0: 0}), embeddings).score == 100
    assert score(Retrieval("toy", texts(2), texts(3), [{1: 1}, {2: 1}]), embeddings).score < 100


@pytest.mark.parametrize("seed", range(5))
def test_graded_retrieval_matches_trec_eval_and_scikit_learn_in_blocks_of_any_size(seed, monkeypatch):
    monkeypatch.setattr(retrieval, "SCORES_AT_ONCE", 1 + 100 * seed)
    rng = np.random.default_rng(seed)
    embeddings, grades = rng.normal(size=(12 + 50, 4)), rng.choice([0, 0, 0, 1, 2, 3], (12, 50))
    relevant = [{int(at): float(row[at]) for at in np.flatnonzero(row)} for row in grades]
    scored = score(Retrieval("toy", texts(12), texts(50), relevant), embeddings)

    cosines = metrics.unit(embeddings[:12]) @ metrics.unit(embeddings[12:]).T
    assert scored.score == pytest.approx(100 * ndcg_score(grades, cosines, k=10))
    judged = {str(i): {str(at): int(grade) for at, grade in own.items()} for i, own in enumerate(relevant)}
    run = {str(i): {str(at): float(row[at]) for at in np.argsort(-row)[:10]} for i, row in enumerate(cosines)}
    by_query = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut.10", "recall.10", "recip_rank"}).evaluate(run)
    ours = {"ndcg_cut_10": scored.score, "recall_10": scored.beside["recall@10"], "recip_rank": scored.beside["MRR@10"]}
    assert ours == pytest.approx({name: 100 * np.mean([one[name] for one in by_query.values()]) for name in ours})


def test_each_kind_matches_sentence_transformers_evaluator(models):
    encoder, model = Encoder.load(models["bert"], pooler="mean"), SentenceTransformer(models["bert"])
    first, second, gold = toys.unequal_pairs(120)

    def ours(task):
        scored = score(task, encoder.encode(task.sentences))
        return [scored.score, *scored.beside.values()]

    def expected(evaluator, *names):
        found = evaluator(model)
        return pytest.approx([100 * found[name] for name in names], abs=0.01)

    similarity = theirs.EmbeddingSimilarityEvaluator(first, second, gold)
    assert ours(ScoredPairs("toy", first, second, gold)) == expected(similarity, "spearman_cosine")

    labels = [int(shared > 2) for shared in gold]
    average_precision, _, accuracy = ours(LabelledPairs("toy", first, second, labels))
    pairs = theirs.BinaryClassificationEvaluator(first, second, labels)
    assert [average_precision, accuracy] == expected(pairs, "cosine_ap", "cosine_accuracy")

    relevant = [{i: 1, (i + 7) % 120: 1} for i in range(120)]
    by_id = [dict(zip(texts(120), own, strict=True)) for own in (first, second, [set(map(str, r)) for r in relevant])]
    search = theirs.InformationRetrievalEvaluator(*by_id)
    names = ("cosine_ndcg@10", "cosine_mrr@10", "cosine_recall@10")
    assert ours(Retrieval("toy", first, second, relevant)) == expected(search, *names)


@pytest.mark.parametrize(
    "task", [LabelledPairs("toy", texts(2), texts(2), [0, 1]), Retrieval("toy", texts(2), texts(2), [{0: 1}, {1: 1}])]
)
def test_collapsed_embeddings_have_no_score(task):
    assert score(task, np.ones((4, 3))).score is None


def test_a_retrieval_tasks_alignment_is_to_each_querys_best_document():
    task = Retrieval("toy", texts(2), texts(3), [{0: 1, 1: 2}, {2: 1}])
    found = geometry(task, at_angles(0, 90, 180, 60, 90))
    assert (found.alignment, found.uniformity) == pytest.approx(((1 + 0) / 2, -4))


def test_sampled_uniformity_is_seeded_and_close_to_the_exact_one(monkeypatch):
    x = np.random.default_rng(0).normal(0.5, size=(3000, 16))
    exact = metrics.uniformity(x)
    monkeypatch.setattr(metrics, "EXACT_UP_TO", 1000)
    monkeypatch.setattr(metrics, "GROUP", 500)
    assert metrics.uniformity(x) == metrics.uniformity(x) != exact
    assert metrics.uniformity(x) == pytest.approx(exact, abs=0.005)
