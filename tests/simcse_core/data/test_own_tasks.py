import json
from pathlib import Path

import pytest
import toys

from simcse_core import InputError
from simcse_core.data import classification_tasks, pair_tasks, retrieval_tasks

READERS = {
    "similarity": lambda path: pair_tasks.load_pairs("t", path, "similarity"),
    "pairs": lambda path: pair_tasks.load_pairs("t", path, "pairs"),
    "retrieval": lambda path: retrieval_tasks.load_query_pairs("t", path, None),
    "classification": lambda path: classification_tasks.load_classification("t", path, None, None),
}
PAIRS = list(toys.scored_pairs(30, 0))
TABLES = {
    "similarity": (["sentence1", "sentence2", "score"], PAIRS),
    "pairs": (["question1", "question2", "label"], [(a, b, int(score > 2)) for a, b, score in PAIRS]),
    "retrieval": (["query", "document", "relevance"], PAIRS),
    "classification": (["text", "label"], list(toys.labelled_texts(30, 0))),
}
SAVED_AS = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";"),
    "capitals": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "a title": lambda text: "Exported on Monday\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n", 3),
}


def read(kind, text):
    Path("task.csv").write_text(text, newline="")
    return READERS[kind](Path("task.csv"))


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("kind", READERS)
def test_a_file_as_it_gets_saved_gives_the_clean_ones_task(kind, way):
    clean = toys.write_table("clean.csv", *TABLES[kind])
    assert read(kind, SAVED_AS[way](clean.read_text())).digest == READERS[kind](clean).digest


def test_labels_may_be_words_or_floats():
    rows = "".join(f"a{label},b,{label}\n" for label in ("1.0", "0.0", "TRUE", "false", "Yes", "no"))
    assert read("pairs", "sentence1,sentence2,label\n" + rows).gold == [1, 0] * 3


def test_rows_of_one_query_are_joined_and_a_document_of_grade_zero_is_searched():
    task = read("retrieval", "query,doc,relevance\nq,a,1\nr,b,1\nq,b,2\nq,c,0\nnone,d,0\nb,a,1\n")
    assert (task.queries, task.documents) == (["q", "r", "b"], ["a", "b", "c", "d"])
    assert (task.relevant, task.itself) == ([{0: 1, 1: 2}, {1: 1}, {0: 1}], {2: 1})


def test_alignment_takes_the_top_fifth_of_a_similarity_scale():
    assert read("similarity", "sentence1,sentence2,score\na,b,-10\nc,d,40\n").threshold == 30


ROWS = "".join(f"text {i},{'ab'[i % 2]}\n" for i in range(30))


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("pairs", "sentence1,sentence2,label\na,b,1\nc,d,2\n", "line 3: the label '2' is neither 0 nor 1"),
        ("pairs", "sentence1,sentence2,label\na,b,1\nc,d,1\n", "needs pairs labelled 1 and pairs labelled 0"),
        ("pairs", "sentence1,sentence2,label\na,b,1\nc,,0\n", "line 3: a cell is empty"),
        ("retrieval", "query,doc,relevance\nq,a,1\nq,a,0\n", "line 3: an earlier line gives"),
        ("retrieval", "query,doc,relevance\nq,a,high\n", "'high' is not a number"),
        ("retrieval", "query,doc\nq,a\nq,b\n", "two queries"),
        ("classification", "text,label\na,x\nb,y\n", "at least 20"),
        ("classification", "text,label\n" + ROWS + "more,A\n", "the labels 'a' and 'A'"),
        ("classification", "text,label\n" + ROWS.replace(",b", ",a"), "only the label 'a'"),
        ("classification", "text,label\n" + "".join(f"a,{i}\n" for i in range(30)), "Is the column right"),
        ("classification", "subject,team\n" + ROWS, "`columns: "),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(kind, text, message):
    with pytest.raises(InputError, match=message):
        read(kind, text)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("x", "a"), ("y", "c")], "the label 'c', which no training row"),
        ([("text 0", "a"), ("text 2", "a")], "are also in"),
    ],
)
def test_test_rows_must_suit_the_rows_to_learn_from(rows, message):
    Path("train.csv").write_text("text,label\n" + ROWS)
    with pytest.raises(InputError, match=message):
        classification_tasks.load_classification(
            "t", toys.write_table("t.csv", ["text", "label"], rows), None, Path("train.csv")
        )


@pytest.mark.parametrize(("kind", "limit"), [("retrieval", "MAX_DOCUMENTS"), ("classification", "MAX_ROWS")])
def test_a_file_past_its_limit_is_refused(monkeypatch, kind, limit):
    monkeypatch.setattr(retrieval_tasks if kind == "retrieval" else classification_tasks, limit, 25)
    with pytest.raises(InputError, match="more than the limit of 25"):
        READERS[kind](toys.write_table("big.csv", *TABLES[kind]))


def test_a_beir_folder_gives_the_queries_of_one_split_and_all_documents_with_their_titles():
    folder = toys.save_beir("beir", 6)
    with (folder / "corpus.jsonl").open("a") as file:
        file.write(json.dumps({"_id": 7, "title": "A title", "text": "and  its\ntext"}) + "\n")
    task = retrieval_tasks.load_beir("t", folder, "test")
    assert task.relevant == [{3: 2, 4: 1}, {4: 2, 5: 1}, {5: 2, 0: 1}]
    assert (len(task.documents), task.documents[-1]) == (7, "A title and its text")
    with pytest.raises(InputError, match="Set `split` to one of: dev, test"):
        retrieval_tasks.load_beir("t", folder, "train")
