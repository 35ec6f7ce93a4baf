"""Files in the forms that people have: each gives the rows of the plain one, or says what it left out."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import pandas as pd
import pytest
from datasets import Dataset, DatasetDict
from toys import write_table

from simcse_core import InputError, load_corpus, load_scored_pairs
from simcse_core.data import classification_tasks, pair_tasks, retrieval_tasks, supervised

ROWS = [["Café, crème", "NA"], ["007", 'She said "no".'], ["third", "1.50"], ["fourth", "last"]]
NAMES = ["anchor", "positive"]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def rows_of(source, **settings):
    return list(load_corpus(source, **{"paired": True} | settings).rows())


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def json_lines(name, records):
    return write(name, "".join(json.dumps(record) + "\n" for record in records))


def packed(suffix, library):
    return write(f"p.CSV.{suffix}", library.compress(write_table("p.csv", NAMES, ROWS).read_bytes()))


def workbook():
    pd.DataFrame([["Export of May", None], [None, None], NAMES, *ROWS]).to_excel("p.xlsx", header=False, index=False)
    return "p.xlsx"


def shards(given):
    write_table("parts/part-2.csv", NAMES, ROWS[:1])
    write_table("parts/part-10.csv", NAMES[::-1], [row[::-1] for row in ROWS[1:]])
    write("parts/README.md", "Not data")
    return given


def saved(dataset):
    dataset.save_to_disk("saved")
    return "saved"


def named_splits():
    write_table("parts/train.csv", NAMES, ROWS)
    write_table("parts/test.csv", NAMES, [["held", "out"], ["so is", "this"]])
    return "parts"


FORMS = {
    "gzip": lambda: packed("gz", gzip),
    "bzip2": lambda: packed("bz2", bz2),
    "xz": lambda: packed("xz", lzma),
    "workbook": workbook,
    "JSON array": lambda: write("p.json", "\ufeff" + json.dumps(RECORDS, indent=2)),
    "JSON lines in .json": lambda: json_lines("p.json", RECORDS),
    "JSON lines in .txt": lambda: json_lines("p.txt", RECORDS),
    "a table in another suffix": lambda: write_table("p.en", NAMES, ROWS),
    "folder": lambda: shards("parts"),
    "glob": lambda: shards("parts/part-*.csv"),
    "folder of splits": named_splits,
    "save_to_disk": lambda: saved(Dataset.from_list(RECORDS)),
    "save_to_disk of splits": lambda: saved(
        DatasetDict(test=Dataset.from_list(RECORDS[:2]), train=Dataset.from_list(RECORDS))
    ),
    "a long field that is not read": lambda: write_table(
        "p.csv", [*NAMES, "html"], [[*r, "x" * 200_000] for r in ROWS]
    ),
    "lists of one": lambda: json_lines("p.jsonl", [{"query": a, "pos": [b]} for a, b in ROWS]),
    "split column": lambda: write_table(
        "p.csv", ["Split", *NAMES], [["dev", "a", "b"], *(["Train", *row] for row in ROWS), ["test", "c", "d"]]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_plain_rows(form):
    assert rows_of(FORMS[form]()) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gb18030"])
def test_another_encoding_is_named_and_never_guessed(encoding):
    write("other.csv", write_table("p.csv", NAMES, ROWS).read_text().encode(encoding))
    assert rows_of("other.csv", encoding=encoding) == ROWS
    with pytest.raises(InputError, match=r"data\.encoding"):
        rows_of("other.csv")


def test_columns_by_number_and_by_any_name(caplog):
    bare = write_table("bare.csv", ["9", *ROWS[0]], [["9", *row] for row in ROWS[1:]])
    assert rows_of(bare, columns=[1, 2]) == ROWS and "read without a header" in caplog.text
    assert rows_of(write_table("headed.csv", NAMES, ROWS), columns=[0, 1]) == ROWS
    assert rows_of(write_table("zh.csv", ["句子", "答案"], ROWS), columns=["句子", "答案"]) == ROWS
    with pytest.raises(InputError, match="no column 3 among its 3"):
        rows_of(bare, columns=[1, 3])


def test_a_file_of_pairs_is_a_corpus_of_its_first_column(caplog):
    assert rows_of(write_table("p.tsv", ["sentence1", "sentence2"], ROWS), paired=False) == [row[:1] for row in ROWS]
    assert "not used: 'sentence2'" in caplog.text


def test_numbered_negatives_and_lists_are_all_used():
    numbered = write_table("n.csv", [*NAMES, "negative_1", "negative_2"], ["abcd", "efgh"])
    assert rows_of(numbered) == [list("abcd"), list("efgh")]
    listed = json_lines("l.jsonl", [{"query": "q", "pos": ["a", "b"], "neg": ["x", "y", "z"]}])
    assert rows_of(listed) == [list("qax"), list("qby"), list("qaz")]


@pytest.mark.parametrize("column", ["score", "Similarity", "gold_label", "isDuplicate", "relatedness score"])
def test_a_judgement_beside_positive_pairs_is_refused_until_the_columns_are_named(column):
    path = write_table("p.csv", [*NAMES, column], [[*row, 0] for row in ROWS])
    with pytest.raises(InputError, match=f"{column!r} has .* not every row is a positive pair"):
        rows_of(path)
    assert rows_of(path, columns=NAMES) == ROWS


def test_an_unused_column_is_named_at_every_read_though_the_rows_are_cached(caplog):
    path = write_table("p.csv", [*NAMES, "author"], [[*row, "me"] for row in ROWS])
    assert rows_of(path) == rows_of(path) == ROWS
    assert caplog.text.count("not used: 'author'") == 2


def test_every_reader_takes_its_own_split():
    rows = [
        [f"{split} {i}", f"other {i}", i % 2, split] for split in ("train", "validation", "test") for i in range(24)
    ]
    path = write_table("all.csv", ["sentence1", "sentence2", "label", "split"], rows)
    read = {
        "train": [[row[0] for row in supervised.load_qqp(path, None).rows()], *load_corpus(path).take(range(24))],
        "validation": [load_scored_pairs(path, (0, 1), 0.5).first],
        "test": [
            pair_tasks.load_pairs("t", path, "similarity").first,
            pair_tasks.load_pairs("t", path, "pairs").first,
            retrieval_tasks.load_query_pairs("t", path, None).queries,
        ],
    }
    for split, by_reader in read.items():
        assert [{text.split()[0] for text in texts} for texts in by_reader] == [{split}] * len(by_reader)
    labelled = classification_tasks.load_classification("t", path, ["sentence1", "label"], None)
    assert (labelled.splits.count("train"), labelled.splits.count("test"), len(labelled.splits)) == (24, 24, 48)


@pytest.mark.parametrize(("splits", "message"), [(["test"] * 4, "no train rows"), ("abab", "not train, dev or test")])
def test_a_split_column_that_cannot_be_honoured_is_refused(splits, message):
    with pytest.raises(InputError, match=message):
        rows_of(write_table("p.csv", [*NAMES, "split"], [[*row, s] for row, s in zip(ROWS, splits, strict=True)]))


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("{0}\tA cat sleeps.\t3.5", "separated by tabs"),
        ("row-{0}||A cat.||A dog.||5", "separated by bars"),
        ("{0},A cat sleeps.,yes", "separated by commas"),
        ('{{"text": "Cat {0}."}}', "a JSON object"),
        ("First, 1,000 cats slept; then {0} woke.", None),
    ],
)
def test_a_table_in_a_text_file_gets_a_warning_and_prose_does_not(caplog, line, says):
    assert len(load_corpus(write("c.txt", "\n".join(map(line.format, range(9)))))) == 9
    assert says in caplog.text and "data.columns" in caplog.text if says else not caplog.text


def test_a_missing_value_is_never_a_word(caplog):
    frame = pd.DataFrame({"anchor": [1.5, float("nan"), 2.5], "positive": ["a", "b", "c"]})
    Dataset.from_dict(frame.to_dict("list")).to_parquet("p.parquet")
    frame.to_excel("p.xlsx", index=False)
    for name in ("p.parquet", "p.xlsx", json_lines("p.jsonl", frame.to_dict("records"))):
        assert rows_of(name) == [["1.5", "a"], ["2.5", "c"]]
    rows_of(write_table("p.csv", NAMES, [*ROWS, ["nan", "b"]]))
    assert "1 rows of p.csv have the text 'nan'" in caplog.text


def test_the_remedy_for_skipped_rows_keeps_them(caplog):
    path = write_table("t.csv", [*NAMES, "hard_neg"], [[f"a{i}", "b", "c" if i < 3 else ""] for i in range(100)])
    assert len(rows_of(path)) == 3
    assert "97 of the 100 rows" in caplog.text and "'data.columns=[anchor,positive]'" in caplog.text
    assert len(rows_of(path, columns=NAMES)) == 100


def test_labels_of_0_and_1_are_not_taken_for_nli():
    with pytest.raises(InputError, match="pairs=qqp"):
        supervised.load_nli(str(write_table("n.csv", ["premise", "hypothesis", "label"], ["ab0", "cd1"])), None)


@pytest.mark.parametrize("neutral", [[], [["other", "n", "neutral"]], [["p", "n", "neutral"]]])
def test_triplets_need_no_neutrals(neutral):
    rows = [[premise, label[0], label] for premise in "pqr" for label in ("entailment", "contradiction")]
    nli = supervised.load_nli(str(write_table("n.csv", ["premise", "hypothesis", "label"], rows + neutral)), None)
    assert list(supervised.nli_triplets(nli, False).rows()) == [list("pec"), list("qec"), list("rec")]


@pytest.mark.parametrize("name", ["rows.arrow", "keys.npy", "facts.json", ".digests.json"])
def test_a_cut_cache_is_built_again(monkeypatch, tmp_path, name):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    rows_of(path := write_table("p.csv", NAMES, ROWS))
    [file] = Path("cache").rglob(name)
    file.write_bytes(file.read_bytes()[:20])
    assert rows_of(path) == ROWS and load_corpus(path, paired=True).overlap(["third"]) == 1


def test_a_cache_that_cannot_be_written_gets_one_line(monkeypatch):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(write("a file", "")))
    with pytest.raises(InputError, match=r"Cannot write to the cache .* HF_DATASETS_CACHE"):
        rows_of(write_table("p.csv", NAMES, ROWS))


@pytest.mark.parametrize("name", ["snli_1.0_{}.txt", "wiki.{}.txt", "sts-{}-00000-of-00001.txt", "trial_{}_data.txt"])
def test_a_split_is_found_anywhere_in_a_shards_name(name):
    for split in ("train", "dev", "test"):
        write(f"parts/{name.format(split)}", f"one of {split}\ntwo of {split}\n")
    assert rows_of("parts", paired=False) == [["one of train"], ["two of train"]]
    write(f"parts/{name.format('train_test')}", "which\n")
    with pytest.raises(InputError, match="could hold test or train rows"):
        rows_of("parts", paired=False)


def test_a_split_column_is_honoured_when_columns_are_chosen_by_number():
    write("p.csv", "body,split\none,train\ntwo,test\nthree,train\n")
    assert rows_of("p.csv", paired=False, columns=["0"]) == [["one"], ["three"]]


def test_a_column_that_only_looks_like_a_split_or_a_judgement_is_left(caplog):
    write("p.csv", "text,type\none,training\ntwo,hiring\n")
    write("folds.csv", "text,split\none,0\ntwo,1\n")
    assert rows_of("p.csv", paired=False) == rows_of("folds.csv", paired=False, columns=["text"]) == [["one"], ["two"]]
    assert rows_of(write_table("q.csv", [*NAMES, "target_lang"], [[*row, "fr"] for row in ROWS])) == ROWS
    rows_of(write_table("r.csv", [*NAMES, "neg"], [[*row, "0.25"] for row in ROWS]))
    assert "has only numbers, such as 0.25" in caplog.text


def test_sheets_named_after_splits_are_splits():
    with pd.ExcelWriter("p.xlsx") as book:
        for name, rows in {"Notes": [["a", "b"]], "Test": [["held", "out"]] * 2, "train": ROWS}.items():
            pd.DataFrame(rows, columns=NAMES).to_excel(book, sheet_name=name, index=False)
    assert rows_of("p.xlsx") == ROWS


@pytest.mark.parametrize(("column", "message"), [("Looks OK", "not every row is a positive"), ("is_test", "rows out")])
def test_a_yes_or_no_column_of_any_name_is_not_passed_over(column, message):
    path = write_table("p.csv", [*NAMES, column], [[*row, str(i > 1)] for i, row in enumerate(ROWS)])
    for read in (rows_of, lambda path: retrieval_tasks.load_query_pairs("mine", path, None)):
        with pytest.raises(InputError, match=message):
            read(path)


@pytest.mark.parametrize("text", [pd.DataFrame(RECORDS).to_json(), json.dumps({"anchor": RECORDS}, indent=1)])
def test_json_that_is_not_rows_says_how_to_save_it(text):
    with pytest.raises(InputError, match='orient="records"'):
        rows_of(write("p.json", text))


def test_a_class_is_the_same_with_the_decimals_that_pandas_adds():
    train = write_table("a.csv", ["text", "label"], [[f"a {i}", f"{i % 2}.0"] for i in range(20)])
    test = write_table("b.csv", ["text", "label"], [[f"b {i}", f"{i % 2}"] for i in range(4)])
    assert sorted(classification_tasks.load_classification("mine", test, None, train).labels) == [0] * 12 + [1] * 12


def test_numbered_negatives_are_read_in_the_order_of_their_numbers():
    assert rows_of(write("p.csv", "neg_10,anchor,positive,neg_2\nd,a,b,c\nh,e,f,g\n")) == [list("abcd"), list("efgh")]


@pytest.mark.parametrize("other", ["bug.", "\uff42\uff55\uff47", "BUG"])
def test_a_class_that_is_spelt_in_two_ways_is_refused(other):
    rows = [[f"text {i}", label] for i, label in enumerate(["bug", "caf\u00e9", "cafe\u0301"] * 8)]
    assert set(
        classification_tasks.load_classification("t", write_table("a.csv", ["text", "label"], rows), None, None).labels
    ) == {0, 1}
    with pytest.raises(InputError, match="spell them alike"):
        classification_tasks.load_classification(
            "t", write_table("b.csv", ["text", "label"], [*rows, ["x", other]]), None, None
        )
