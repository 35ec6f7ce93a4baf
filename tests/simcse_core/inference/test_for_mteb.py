"""Against the real package, on local tasks."""

import pytest
import toys
from datasets import Dataset
from sentence_transformers import SentenceTransformer

from simcse_core import Encoder, ScoredPairs, SimCSE, score
from simcse_core.evaluation.retrieval import Retrieval

FIRST, SECOND, GOLD = toys.unequal_pairs(60)
IDS = [str(i) for i in range(60)]


@pytest.fixture
def mteb(monkeypatch, tmp_path):
    monkeypatch.setenv("MTEB_CACHE", str(tmp_path / "mteb"))
    import mteb

    return mteb


@pytest.fixture
def tasks(mteb):
    from mteb.abstasks import AbsTaskRetrieval, AbsTaskSTS

    def about(kind, main_score):
        source = {"path": "local", "revision": "1"}
        return mteb.TaskMetadata(
            name=f"Toy{kind}",
            type=kind,
            main_score=main_score,
            description="Toy",
            dataset=source,
            eval_langs=["eng-Latn"],
        )

    class Similarity(AbsTaskSTS):
        metadata, min_score, max_score = about("STS", "spearman"), 0, 5

        def load_data(self, **_):
            self.dataset = {"test": Dataset.from_dict({"sentence1": FIRST, "sentence2": SECOND, "score": GOLD})}
            self.data_loaded = True

    class Search(AbsTaskRetrieval):
        metadata = about("Retrieval", "ndcg_at_10")

        def load_data(self, **_):
            split = {
                "queries": Dataset.from_dict({"id": [f"q{i}" for i in IDS], "text": FIRST}),
                "corpus": Dataset.from_dict({"id": IDS, "text": SECOND}),
                "relevant_docs": {f"q{i}": {i: 1} for i in IDS},
                "top_ranked": None,
            }
            self.dataset, self.data_loaded = {"default": {"test": split}}, True

    return lambda: [Similarity(), Search()]


def ours(encoder):
    tasks = ScoredPairs("toy", FIRST, SECOND, GOLD), Retrieval("toy", FIRST, SECOND, [{i: 1} for i in range(60)])
    return pytest.approx([score(task, encoder.encode(task.sentences)).score for task in tasks], abs=0.01)


def scores(result):
    return [100 * one.get_score() for one in result.task_results]


@pytest.mark.slow
def test_a_saved_model_gets_our_scores_as_simcse_and_as_a_sentence_transformer(mteb, tasks, models, tmp_path):
    encoder = Encoder.load(models["bert"], pooler="mean", template="so {text}")
    encoder.save(tmp_path / "model")
    for model in (SimCSE("model"), SentenceTransformer("model")):
        assert scores(mteb.evaluate(model, tasks(), cache=None)) == ours(encoder)


@pytest.mark.slow
def test_mteb_does_not_reuse_the_scores_of_other_weights_or_another_pooler(mteb, tasks, tmp_path):
    cache, seen = mteb.ResultCache(tmp_path / "cache"), []
    for seed, pooler in ((0, "mean"), (0, "cls_before_pooler"), (1, "mean")):
        model = SimCSE(toys.save_model(tmp_path / "model", seed=seed), pooler=pooler)
        seen.append(scores(mteb.evaluate(model, tasks()[:1], cache=cache))[0])
    assert len(set(seen)) == 3


def test_a_mistyped_keyword_is_still_refused(models):
    with pytest.raises(TypeError, match="'normalise'"):
        SimCSE(models["bert"], pooler="mean").encode("a", normalise=False)
