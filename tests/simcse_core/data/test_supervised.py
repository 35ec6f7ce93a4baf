from collections import Counter
from pathlib import Path
from random import Random

import pytest
from datasets import Dataset

from simcse_core import InputError, load_corpus
from simcse_core.data import hub, supervised


def first_words(corpus):
    return Counter(tuple(text.split()[0] for text in row[1:]) for row in corpus.rows())


def test_nli_by_label_and_as_triplets(toy_data):
    nli = supervised.load_nli(None, toy_data)
    assert (len(nli), nli.skipped) == (60, 20)
    assert first_words(supervised.nli_pairs(nli, "neutral")) == {("neutral",): 20}
    assert len(supervised.nli_pairs(nli, "all")) == 60
    with_neutral = supervised.nli_triplets(nli, True)
    assert first_words(with_neutral) == {("entailment", "contradiction", "neutral"): 20}
    assert list(supervised.nli_triplets(nli, False).rows()) == [row[:3] for row in with_neutral.rows()]


def test_nli_from_the_hub_has_numbered_labels(monkeypatch):
    rows = Dataset.from_dict({"premise": list("abcd"), "hypothesis": list("efgh"), "label": [0, 1, 2, -1]})
    monkeypatch.setattr(hub, "hub_dataset", lambda name: rows)
    assert [row[2] for row in supervised.load_nli(None, None).rows()] == ["entailment", "neutral", "contradiction"] * 2


def test_an_unknown_label_is_named():
    Path("n.csv").write_text("premise,hypothesis,label\na,b,Entailment\nc,d,maybe\n")
    with pytest.raises(InputError, match="line 3: the label 'maybe'"):
        supervised.load_nli("n.csv", None)


def test_only_duplicate_questions_are_positives(toy_data):
    assert first_words(supervised.load_qqp(None, toy_data)) == {("1",): 12}
    with pytest.raises(InputError, match="not every row is a positive pair"):
        load_corpus(toy_data / "pairs/qqp/quora-dev.csv", paired=True)


def test_captions_pair_within_an_image(toy_data):
    rows = list(supervised.load_flickr30k(None, toy_data).rows())
    assert len(set(map(frozenset, rows))) == 30 and all(a.split()[0] == b.split()[0] for a, b in rows)


@pytest.mark.parametrize(("window", "expected"), [(1, "ab bc cd de gh"), (3, "ab ac ad bc bd be cd ce de gh")])
def test_next_sentences_never_cross_an_article(window, expected):
    Path("c.txt").write_text("\n" + "\n".join("abcde") + "\n\nf\n\n\ng\nh\n")
    corpus = load_corpus("c.txt").neighbours(window)
    drawn = {a + b for a, b in zip(*corpus.take(list(range(len(corpus))) * 50, Random(0)), strict=True)}
    assert drawn == set(expected.split())
    Path("c.txt").write_text("\n".join("abcdefgh"))
    assert load_corpus("c.txt").neighbours(window).digest != corpus.digest


def test_the_real_sources(real_data):
    assert len(supervised.load_qqp(None, real_data)) == 7585
    assert len(supervised.load_nli(None, real_data)) == 9842 + 9824
