"""Pairs, retrieval and similarity, against scikit-learn, trec_eval and sentence-transformers' evaluators."""

import numpy as np
import pytest
import pytrec_eval
import toys
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import evaluation as theirs
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit

from simcse_core import Encoder, ScoredPairs, geometry, score
from simcse_core.evaluation import metrics, retrieval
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
    # Each pair is a fold. The others put the threshold at 15 to 35 degrees, and only the first pair is on its side.
    assert scored.beside == pytest.approx({"AUC": 75, "accuracy": 25})


def test_labels_that_have_nothing_to_do_with_the_cosines_get_the_accuracy_of_chance():
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        task = LabelledPairs("toy", texts(40), texts(40), rng.integers(0, 2, 40).tolist())
        found.append(score(task, at_angles(*[0] * 40, *rng.uniform(0, 90, 40))).beside["accuracy"])
    assert np.mean(found) == pytest.approx(50, abs=2)  # the best threshold on the same pairs gives 61


def test_chance_is_the_mean_over_random_embeddings():
    rng, relevant = np.random.default_rng(0), [{0: 2.0, 3: 1.0}, {5: 1.0}, {1: 1.0, 2: 1.0, 7: 1.0}]
    task = Retrieval("toy", texts(3), texts(25), relevant)
    scored = [score(task, rng.normal(size=(28, 8))) for _ in range(2000)]
    means = np.mean([[one.score, *one.beside.values()] for one in scored], 0)
    assert list(task.chance.values()) == pytest.approx(means, abs=1)
    pairs = LabelledPairs("toy", texts(4), texts(4), [1, 0, 0, 0])
    assert pairs.chance == {"Average precision": 25, "AUC": 50, "accuracy": 75}


@pytest.mark.parametrize("seed", range(10))
def test_pairs_match_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    gold = np.append(rng.random(58) < rng.uniform(0.1, 0.9), [0, 1]).astype(float)
    angles = rng.integers(0, 12, 60) * 10 - 20 * gold + 20
    scored = score(LabelledPairs("toy", texts(60), texts(60), list(gold)), at_angles(*[0] * 60, *angles))
    assert scored.score == pytest.approx(100 * average_precision_score(gold, -angles))
    assert scored.beside["AUC"] == pytest.approx(100 * roc_auc_score(gold, -angles))
    distinct, right = list(dict.fromkeys(angles)), 0
    folds = np.array([distinct.index(angle) % 10 for angle in angles])
    cosines = np.cos(np.radians(angles))
    for known, held_out in PredefinedSplit(folds).split():
        levels = np.unique(cosines[known])
        cuts = [-2, *(levels[1:] + levels[:-1]) / 2, 2]
        cut = max(cuts, key=lambda cut: np.sum((cosines[known] > cut) == gold[known]))
        right += np.sum((cosines[held_out] > cut + 1e-9) == gold[held_out])
    assert scored.beside["accuracy"] == pytest.approx(100 * right / 60)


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
    assert [average_precision] == expected(pairs, "cosine_ap")
    assert accuracy < 100 * pairs(model)["cosine_accuracy"]  # whose threshold has seen the pairs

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
