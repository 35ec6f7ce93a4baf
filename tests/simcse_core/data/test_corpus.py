import csv
import json
import random
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from simcse_core import InputError, load_corpus
from simcse_core.data.hub import SAMPLE

TEXTS = ["A cat, a dog; a bird.", "NA", "007", "null", 'She said "no".', "Café crème", "1.50", "2020-01-01", "# one"]


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def table(name, rows, before="", encoding="utf-8", **dialect):
    with Path(name).open("w", newline="", encoding=encoding) as file:
        file.write(before)
        csv.writer(file, **dialect).writerows(rows)
    return name


def as_parquet():
    parquet.write_table(pa.table({"id": range(10), "Text": [*TEXTS, None]}), "c.parquet")
    return "c.parquet"


def columns_of(corpus):
    return corpus.take(range(len(corpus)))


ROWS = [["id", "text"], *enumerate(TEXTS)]
FORMS = {
    "text": lambda: write("c.txt", "\n".join(TEXTS)),
    "bom, crlf and blank lines": lambda: write("c.TXT", "\ufeff" + "\r\n \r\n".join(TEXTS)),
    "cr": lambda: write("c", "\r".join(TEXTS)),
    "csv": lambda: table("c.csv", ROWS, encoding="utf-8-sig"),
    "semicolons": lambda: table("c.csv", ROWS, "sep=;\n", delimiter=";"),
    "tabs": lambda: table("c.tsv", ROWS, delimiter="\t"),
    "unquoted tabs": lambda: write("c.tsv", "".join(f"{a}\t{b}\n" for a, b in ROWS)),
    "title": lambda: table("c.csv", ROWS, "Sentences,\n,\n"),
    "case and order": lambda: table("c.csv", [[" TEXT ", "n"], *([t, 1] for t in TEXTS), ["", ""]]),
    "one column": lambda: table("c.csv", [["sentence"], *([t] for t in TEXTS)]),
    "one column, typed": lambda: write("c.csv", "\n".join(["text", *TEXTS])),
    "line break in a cell": lambda: table("c.csv", [["text"], *([t.replace("said ", "said\n")] for t in TEXTS)]),
    "joined files": lambda: table("c.csv", ROWS[:4] + ROWS[:1] + ROWS[4:]),
    "json lines": lambda: write(
        "c.jsonl", "\n\n".join(json.dumps({"text": t}) for t in TEXTS).replace('"1.50"', "1.50")
    ),
    "parquet": as_parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_text_and_hash(form):
    corpus = load_corpus(FORMS[form]())
    assert columns_of(corpus) == [TEXTS]
    assert corpus.digest == load_corpus(write("clean.txt", "\n".join(TEXTS))).digest


@pytest.mark.parametrize("seed", range(30))
def test_whatever_a_csv_writer_writes_is_read_back(seed):
    rng = random.Random(seed)
    rows = [["w" + "".join(rng.choices("ab é,;\t\"'|\\", k=rng.randint(0, 8))) for _ in range(3)] for _ in range(12)]
    dialect = {"delimiter": rng.choice(",;\t|"), "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    corpus = load_corpus(table("t.csv", [["sent0", "sent1", "hard_neg"], *rows], **dialect), paired=True)
    assert columns_of(corpus) == [[" ".join(cell.split()) for cell in column] for column in zip(*rows, strict=True)]


def test_one_two_and_three_columns_all_work():
    three = table("three.csv", [["hard_neg", "sent1", "sent0"], "cba", "fed", ["", "h", "g"]])
    two = table("two.csv", [["anchor", "positive"], "ab", "de"])
    assert columns_of(load_corpus(three, paired=True)) == [["a", "d"], ["b", "e"], ["c", "f"]]
    assert load_corpus(three, paired=True).skipped == 1
    assert columns_of(load_corpus(two, paired=True)) == [["a", "d"], ["b", "e"]]
    assert columns_of(load_corpus(two)) == [["a", "d"]]
    assert columns_of(load_corpus(three, columns=["Sent1"])) == [["b", "e", "h"]]


def test_stray_quotes_in_a_tab_separated_file_swallow_no_rows():
    corpus = load_corpus(write("p.tsv", 'sent0\tsent1\n"Stop\tone\ntwo\tthree"\nfour\tfive\n'), paired=True)
    assert columns_of(corpus) == [['"Stop', "two", "four"], ["one", 'three"', "five"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.txt", b"fine\ncaf\xe9\n", "c.txt, line 2: not UTF-8"),
        ("c.txt", "one\ntwo".encode("utf-16"), "c.txt, line 1: not UTF-8"),
        ("c.txt", "one\n" + "x" * 100_001, "line 2: longer than the limit of 100,000"),
        ("c.txt", "\n\nonly one\n", "fewer than two"),
        ("c.csv", "", "an empty file"),
        ("c.csv", "id,body\n1,a\n2,b\n", r"no header names the columns text \(found 'id,body'\).*data.columns"),
        ("c.csv", "text,sentence\na,b\nc,d\n", "both 'text' and 'sentence'"),
        ("c.csv", "id,text\n1,a\n2,b, c\n", "c.csv, line 3: 3 cells"),
        ("c.csv", "text,id\na,1\nb,2\nc", "c.csv, line 4: 1 cells"),
        ("c.csv", 'id,text\n1,a\n2,"b\n3,c\n', "line 3: a stray or unclosed quote"),
        ("c.csv", 'id,text\n1,"a\n2,b\n3,c"\n4,d\n', "line 2: a quote opens here"),
        ("c.jsonl", '{"text": "a"}\n{"text": \n', "line 2: not one JSON object"),
        ("c.jsonl", '{"text": "a"}\n{"body": "b"}\n', "line 2: no header names"),
        ("c.jsonl", '{"text": ["a"]}\n', "line 1: a cell holds a list"),
        ("c.parquet", "not parquet", "Cannot read c.parquet"),
        ("c.xlsx", "PK", "Cannot read c.xlsx"),
        ("c.xls", "x", "cannot read a .xls file"),
        ("c.txt.gz", "one\ntwo", "Cannot read c.txt.gz"),
        ("c.jsonl", "[" * 100_000, "line 1: its JSON is nested too deeply"),
        ("c.json", "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_names_its_line_and_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        load_corpus(write(name, content))


def test_a_missing_file_is_not_taken_for_a_hub_name():
    with pytest.raises(InputError, match="No such file"):
        load_corpus("data/corpus.txt")


def test_empty_rows_duplicates_and_overlap_are_counted():
    corpus = load_corpus(write("c.txt", "A man's dog.\n\nOther\nA man's dog.\nother!\nLast\n"))
    assert (len(corpus), corpus.skipped, corpus.duplicates) == (5, 1, 2)
    assert corpus.overlap(["a man 's dog .", "LAST", "\u201clast\u201d", "absent"]) == 2


def test_a_changed_file_is_read_again():
    assert load_corpus(write("c.txt", "a\nb")).digest != load_corpus(write("c.txt", "a\nc")).digest


def test_the_sample_is_whole():
    corpus, triplets = load_corpus(SAMPLE / "corpus.txt"), load_corpus(SAMPLE / "triplets.csv", paired=True)
    assert (len(corpus), corpus.duplicates, len(triplets), triplets.width) == (512, 0, 100, 3)


def test_real_corpora_have_their_documented_sizes(real_data):
    assert len(load_corpus(real_data / "corpus.txt")) == 93_345
    assert len(load_corpus(real_data / "triplets.csv", paired=True)) == 27_560
