"""loss.mask_false_negatives, from the command to the stored run."""

import math
from pathlib import Path

import pytest
import runs
import toys

import experiments
from simcse_core import InputError
from simcse_core.data import hub

PLAIN = """
from simcse_core.methods.losses import contrastive_loss
def loss(z1, z2, z3, temperature):
    return 2 * contrastive_loss(z1, z2)
"""


def write(name, sentences):
    Path(name).write_text("\n".join(sentences))
    return f"data.corpus={name}"


def test_copies_of_a_users_text_are_no_negatives_and_the_papers_file_keeps_the_papers_loss(quick, monkeypatch):
    copies, one_step = [toys.SENTENCES[0]] * 8, [*quick, "train.max_steps=1", "dropout.p=0"]
    mine = experiments.train(*one_step, write("mine.txt", copies))
    assert mine.history.loss.dropna().tolist() == [0] and "is no negative" in str(mine)
    assert experiments.train(*one_step, write("wiki1m_for_simcse.txt", copies)).best().cell == mine.best().cell
    monkeypatch.setitem(hub.PAPER_ROWS, "corpus", len(copies))  # it takes the paper's size as well as its name
    papers = experiments.train(*one_step, "data.corpus=wiki1m_for_simcse.txt")
    assert papers.history.loss.dropna().tolist() == pytest.approx([math.log(8)])
    turned_off = experiments.train(*one_step, "data.corpus=mine.txt", "loss.mask_false_negatives=false")
    assert turned_off.best().cell == papers.best().cell != mine.best().cell


def test_another_positive_of_the_same_anchor_is_no_negative(quick):
    toys.write_table("pairs.csv", ["anchor", "positive"], [["a dog", text] for text in toys.SENTENCES[:8]])
    results = experiments.train(*quick, "pairs=supervised", "data.triplets=pairs.csv", "train.max_steps=1")
    assert results.history.loss.dropna().tolist() == [0]


def test_data_without_repeats_keeps_its_cell(quick):
    corpus = write("mine.txt", list(dict.fromkeys(toys.SENTENCES))[:16])
    for value in ("false", "auto", "true"):
        experiments.train(*quick, corpus, f"loss.mask_false_negatives={value}")
    [result] = runs.results("outputs")
    assert "loss.mask_false_negatives" not in result["identity"]


def test_a_loss_that_cannot_mask_is_never_set_against_one_that_does(quick, caplog):
    Path("conf/method").mkdir(parents=True)
    Path("conf/method/plain.yaml").write_text("_target_: plain.loss\n")
    Path("plain.py").write_text(PLAIN)
    shared = [*quick, write("mine.txt", toys.SENTENCES[:8] * 2), "train.max_steps=1"]

    def masks(*overrides, **settings):
        results = experiments.train(*shared, *overrides, config_dir="conf", **settings)
        return results.runs["loss.mask_false_negatives"].tolist()

    assert masks("method=simcse,arccse") == [True, True]
    assert masks("method=choice(plain)") == [False]  # in a table of its own
    assert masks("method=simcse,plain", output_dir="together") == [False, False]
    assert not any(masks("method=simcse,arccse,plain", "confirm=2", output_dir="confirmed"))
    Path("conf/study").mkdir()
    Path("conf/study/both.yaml").write_text("arms: {a: {}, b: {overrides: [method=plain]}}")
    assert masks("study=both", "arms=[a]", "seed=0") == [False]  # as in the whole study
    assert "false_negatives=None" in caplog.text
    with pytest.raises(InputError, match="method=plain"):
        masks("method=plain", "loss.mask_false_negatives=true")
