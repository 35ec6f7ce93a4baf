"""Which rows and files are read, and that all the others are counted and named."""

import json
import shlex
from pathlib import Path

import pytest
from toys import write_table

from experiments.config.compose import Composer
from experiments.config.overrides import from_keywords, protect
from simcse_core import InputError, load_corpus
from simcse_core.data.corpus import read_corpus
from simcse_core.data.rows.columns import PAIRS, SENTENCES
from simcse_core.data.rows.text import ReadOptions

NAMES = ["anchor", "positive"]


def pairs_with(**columns):
    rows = [[f"a{i}", f"b{i}", *cells] for i, cells in enumerate(zip(*columns.values(), strict=True))]
    return write_table("p.csv", [*NAMES, *columns], rows)


def anchors(path, columns=None, **where):
    return [row[0] for row in read_corpus(path, PAIRS.named(columns), ReadOptions(where=where)).rows()]


def where_of(override):
    return Composer().compose([protect(override, may_sweep=False)]).config.data.where


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("answer", "accept", "reject"),
        ("Looks OK?", "yes", "no"),
        ("#3 x.y", "1E+00", "0.0"),
        ("标签", "是", "否"),
        ("verdict", "it's good, really", "a: b"),
        ("code", "007", "7"),
    ],
)
def test_the_override_in_a_refusal_keeps_the_right_rows_when_it_is_typed_in_a_shell(column, good, bad):
    path = pairs_with(**{column: [good] * 80 + [bad] * 3})  # in the first rows, nothing is rejected
    with pytest.raises(InputError, match=r"\(80 rows\), .* \(3 rows\)") as refusal:
        anchors(path)
    override = shlex.split(str(refusal.value).partition(" as in ")[2].partition(". If every")[0])[0]
    assert anchors(path, **where_of(override)) == [f"a{i}" for i in range(80)]


@pytest.mark.parametrize(
    "values", [[i / 7 for i in range(60)], [i * 7 % 40 for i in range(60)], ["", "spam", ""], [5, 1, 3], [0, 0]]
)
def test_grades_and_flags_are_refused_under_any_name(values):
    with pytest.raises(InputError, match="not every row is a positive"):
        anchors(pairs_with(x=values))


@pytest.mark.parametrize(
    "column",
    [{"score": [1] * 30}, {"n": range(30)}, {"qid": [i // 2 for i in range(30)]}, {"label": map(hex, range(30))}],
)
def test_a_column_that_can_decide_nothing_is_left_under_any_name(column):
    assert len(anchors(pairs_with(**column))) == 30


def test_choosing_by_one_column_does_not_excuse_another():
    path = pairs_with(lang=["en", "de", "fr"] * 4, label=[0, 1] * 6)
    with pytest.raises(InputError, match=r"data.where=\{lang:\[en,de\],label:1\}"):
        anchors(path, lang=["en", "de"])
    assert anchors(path, lang=["EN", "de"], label=["true"]) == ["a1", "a3", "a7", "a9"]


def test_naming_unusual_columns_does_not_confirm_that_rejected_rows_are_positives():
    Path("p.tsv").write_text("a\tb\t1\nc\td\t0\ne\tf\t1\n")
    with pytest.raises(InputError, match=r"data.where=\{2:1\}.*data.where=\{2:\[1,0\]\}"):
        anchors("p.tsv", [0, 1])
    assert anchors("p.tsv", [0, 1], **where_of("data.where={2:1}")) == ["a", "e"]
    assert anchors("p.tsv", [0, 1], **where_of("data.where={2:[1,0]}")) == ["a", "c", "e"]


def test_each_condition_has_its_own_cache_and_counts_what_it_leaves(caplog):
    path = pairs_with(answer=["Accept.", "reject", "accept", "reject", "reject"])
    assert anchors(path, answer=["accept"]) == ["a0", "a2"] and "leaves out 3" in caplog.text
    assert anchors(path, answer=["reject"]) == ["a1", "a3", "a4"]


@pytest.mark.parametrize(
    ("where", "message"),
    [({"anser": ["a"]}, "no column 'anser'"), ({"answer": ["a", "c"]}, r"no row .* 'a' \(2 rows\), 'b' \(2 rows\)")],
)
def test_a_mistyped_condition_is_refused(where, message):
    with pytest.raises(InputError, match=message):
        anchors(pairs_with(answer="abab"), **where)


def test_a_condition_chooses_among_splits_but_never_trains_on_test_rows():
    path = pairs_with(origin=["train", "dev", "test"] * 2)
    assert anchors(path) == ["a0", "a3"]
    assert anchors(path, origin=["train", "dev"]) == ["a0", "a1", "a3", "a4"]
    with pytest.raises(InputError, match="no train rows"):
        anchors(path, origin=["test"])


def test_a_condition_reads_a_text_file_as_its_table():
    Path("c.txt").write_text("text\tis_test\none\t0\ntwo\t1\nthree\t0\n")
    assert list(read_corpus("c.txt", SENTENCES, ReadOptions(where={"is_test": ["0"]})).rows()) == [["one"], ["three"]]


def test_a_condition_from_python_is_the_typed_one():
    [override] = from_keywords({"data": {"where": {"is ok": 1, "lang": ["en", "no"]}}})
    assert where_of(override) == {"is_ok": ["1"], "lang": ["en", "no"]}
    with pytest.raises(InputError, match=r"data.where=\{label:1\}"):
        where_of("data.where=label")


def test_a_list_that_rejects_some_passages_is_refused():
    Path("p.jsonl").write_text(json.dumps({"query": "q", "pos": ["a", "b"], "selected": [1, 0]}))
    with pytest.raises(InputError, match="'selected' says no"):
        anchors("p.jsonl")


@pytest.mark.parametrize("above", [["one"], ["one", "two"], [*"abcdefgh", ""], [f"line {i}" for i in range(40)]])
def test_a_word_in_a_list_is_not_taken_for_its_header(above):
    Path("c.csv").write_text("\n".join([*above, "Text", "three", "four"]))
    with pytest.raises(InputError, match=f"{len(list(filter(None, above)))} lines above 'Text'"):
        load_corpus("c.csv")
    assert len(load_corpus("c.csv", columns=[0])) == len(list(filter(None, above))) + 3


def test_a_title_and_a_repeated_header_are_named(caplog):
    Path("c.csv").write_text("My export\n\ntext,\none,\ntext,\ntwo,\n")
    assert list(load_corpus("c.csv").rows()) == [["one"], ["two"]]
    assert "'My export'" in caplog.text and "'line 5'" in caplog.text


def test_every_file_in_a_folder_is_read_or_named(caplog):
    data, others = ["1.txt", "_2.txt", "license-plates.txt", "readme-first.txt"], ["README.txt", "_SUCCESS", ".a.txt"]
    for folder in ("parts", "elsewhere"):
        Path(folder).mkdir()
    for name in (*data, *others, "_log.json", "../elsewhere/linked.txt"):
        Path("parts", name).write_text(Path(name).name)
    Path("parts/more").symlink_to("../elsewhere")
    assert sorted(text for [text] in load_corpus("parts").rows()) == sorted([*data, "linked.txt"])
    assert all(repr(name) in caplog.text for name in (*others, "_log.json"))
