"""Made-up rows in the layouts that the field publishes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
import toys

from simcse_core import InputError, load_corpus
from simcse_core.data import pair_tasks, retrieval_tasks, supervised
from simcse_core.data.rows.text import ReadOptions

FIRST, SECOND, LABELS = ['"Go," she said', "b", "c", "d"], ["e", 'a 5" nail', "g", "h"], [1, 0, 1, 0]


def write(name, lines):
    Path(name).write_text("".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines))
    return Path(name)


def tabs(header, row):
    return write("t.tsv", [header, *map(row.format, range(4), FIRST, SECOND, LABELS)])


LABELLED = {
    "MRPC": lambda: tabs("\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String", "{3}\t7{0}\t8{0}\t{1}\t{2}"),
    "QQP": lambda: tabs("id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate", "{0}\t1{0}\t2{0}\t{1}\t{2}\t{3}"),
    "MTEB": lambda: write("t.jsonl", [{"sent1": FIRST, "sent2": SECOND, "labels": LABELS}]),
    "decimals": lambda: tabs("sentence1\tsentence2\tlabel", "{1}\t{2}\t{3}.0"),
    "exponents": lambda: tabs("sentence1\tsentence2\tlabel", "{1}\t{2}\t{3}E+00"),
}


@pytest.mark.parametrize("layout", LABELLED)
def test_labelled_pairs_are_a_task_and_their_matches_train(layout, caplog):
    path = LABELLED[layout]()
    for task in (
        pair_tasks.load_pairs("t", path, "auto"),
        pair_tasks.load_pairs("t", path, "pairs"),
    ):
        assert (task.kind, task.first, task.second, task.gold) == ("pairs", FIRST, SECOND, LABELS)
    if layout != "MTEB":
        assert list(supervised.load_qqp(str(path), None).rows()) == [[FIRST[0], "e"], ["c", "g"]]
        assert "2 rows of t.tsv are labelled 0" in caplog.text


def test_lists_of_different_lengths_are_refused():
    with pytest.raises(InputError, match="different lengths: 3, 4"):
        pair_tasks.load_pairs("t", write("t.jsonl", [{"s1": FIRST, "s2": SECOND, "labels": LABELS[:3]}]), "auto")


def test_xnli():
    path = write("t.tsv", ["premise\thypo\tlabel", "a\tb\tcontradictory", "a\tc\tentailment"])
    assert [row[2] for row in supervised.load_nli(str(path), None).rows()] == ["contradiction", "entailment"]


def passages(text):
    return [{"docid": "1", "title": "On", "text": text}]


@pytest.mark.parametrize(
    "record",
    [
        lambda q: {"query": q, "pos": ["On a"], "neg": ["On b"], "pos_scores": [0.9], "neg_scores": [0], "prompt": "P"},
        lambda q: {"query_id": q, "query": q, "positive_passages": passages("a"), "negative_passages": passages("b")},
        lambda q: {"question": q, "positive_ctxs": passages("a"), "hard_negative_ctxs": passages("b"), "answers": []},
    ],
    ids=["FlagEmbedding", "Tevatron", "DPR"],
)
def test_training_files_of_retrievers(record):
    corpus = load_corpus(write("t.jsonl", map(record, "qr")), paired=True)
    assert list(corpus.rows()) == [["q", "On a", "On b"], ["r", "On a", "On b"]]


@pytest.mark.parametrize(
    "names",
    [
        ["corpus.jsonl", "queries.jsonl", "qrels/test.jsonl"],
        ["corpus/test-00000-of-00001.parquet", "queries/test-00000-of-00001.parquet", "qrels/test-0-of-1.parquet"],
        ["corpus/corpus-00000-of-00001.parquet", "queries/queries-00000-of-00001.parquet", "data/test-0.parquet"],
    ],
)
def test_a_retrieval_task_as_mteb_saves_it_is_the_beir_one(names):
    beir = toys.save_beir("beir", 6)
    texts = [pd.read_json(beir / name, lines=True) for name in ("corpus.jsonl", "queries.jsonl")]
    frames = [frame.drop(columns="metadata", errors="ignore").rename(columns={"_id": "id"}) for frame in texts]
    for name, frame in zip(names, [*frames, pd.read_csv(beir / "qrels/test.tsv", sep="\t")], strict=True):
        (path := Path("mteb", name)).parent.mkdir(parents=True, exist_ok=True)
        frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_json(path, orient="records", lines=True)
    assert (
        retrieval_tasks.load_beir("t", Path("mteb"), "test").digest
        == retrieval_tasks.load_beir("t", beir, "test").digest
    )


def add(path, text):
    path.write_text(path.read_text() + text)


def test_beirs_flaws_are_counted_and_scored_as_trec_eval_scores_them(caplog):
    folder = toys.save_beir("beir", 16)
    add(folder / "qrels/test.tsv", "q8\tgone\t3\nq0\tlost\t1\nunasked\td1\t1\n")
    add(folder / "corpus.jsonl", (folder / "corpus.jsonl").read_text().splitlines()[0])
    task = retrieval_tasks.load_beir("t", folder, "test")
    assert all(name in caplog.text for name in ("'gone', 'lost'", "'unasked'", "count once: 'd0'"))

    vectors = np.random.default_rng(0).normal(size=(9 + 16, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    qrels = {}
    for query, document, grade in pd.read_csv(folder / "qrels/test.tsv", sep="\t").itertuples(index=False):
        qrels.setdefault(query, {})[document] = grade
    asked = [f"q{i}" for i in (*range(8, 16), 0)]
    run = {query: {f"d{j}": vectors[i] @ vectors[9 + j] for j in range(16)} for i, query in enumerate(asked)}
    oracle = pd.DataFrame(pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10", "recall.10"}).evaluate(run)).T.mean()
    scored = task.score(vectors)
    assert [scored.score, scored.beside["recall@10"]] == pytest.approx(list(100 * oracle[["ndcg_cut_10", "recall_10"]]))
    assert task.chance["recall@10"] == pytest.approx(100 * 10 / 16 * (7 + 2 / 3) / 9)
    assert task.geometry(vectors).alignment == pytest.approx(((vectors[:8] - vectors[17:]) ** 2).sum(1).mean())


def test_judgements_of_another_corpus_are_refused():
    folder = toys.save_beir("beir", 6)
    (folder / "corpus.jsonl").write_text((folder / "corpus.jsonl").read_text().replace('"_id": "d', '"_id": "doc'))
    with pytest.raises(InputError, match="lacks 4 of the 4 judged documents"):
        retrieval_tasks.load_beir("t", folder, "test")


def test_a_condition_chooses_among_a_folders_queries():
    folder = toys.save_beir("beir", 12)
    task = retrieval_tasks.load_beir("t", folder, "test", ReadOptions(where={"_id": ["q6", "q8"]}))
    assert (task.relevant, len(task.documents)) == ([{6: 2, 7: 1}, {8: 2, 9: 1}], 12)
