"""What a table, a DataFrame or a card says is no more than the runs can bear."""

import re
import time
from pathlib import Path

import numpy as np
import pytest
import runs
import toys

import experiments
from simcse_core import Encoder

SWEEP = ["train.lr=0.003,0.01", "seeds=[0,1,2]"]


def comparison_on(quick, pairs, name):
    toys.write_table(f"{name}.csv", ["sentence1", "sentence2", "score"], pairs)
    dev = [f"data.dev={name}.csv", "data.dev_scale=[0,5]", "data.dev_threshold=2", "eval.every=4"]
    results = experiments.train(*quick, *SWEEP, *dev, output_dir=name)
    results.write_report(baseline="train.lr=0.003")
    return results.claims.iloc[0]


@pytest.mark.parametrize("times", [1, 20])
def test_three_pairs_give_no_verdict_however_often_they_are_repeated(quick, no_images, times):
    pairs = [next(pair for pair in toys.scored_pairs(50, 0) if pair[2] == score) for score in (0, 2, 4)]
    found = comparison_on(quick, pairs * times, "three")
    assert found["verdict"] == "no verdict" and "3 distinct" in found["remark"]


def test_repeated_pairs_do_not_narrow_an_interval(quick, no_images):
    pairs = list(toys.scored_pairs(40, 0))
    swapped = [(second, first, score) for first, second, score in pairs]
    once, often = comparison_on(quick, pairs, "once"), comparison_on(quick, (pairs + swapped) * 5, "often")
    assert [often["low"], often["high"]] == pytest.approx([once["low"], once["high"]], abs=0.01)


def test_a_mean_in_pandas_counts_a_collapsed_seed_and_arms_has_the_tables_own(quick, monkeypatch):
    experiments.train(*quick, "train.lr=0.003,0.01", "seeds=[0,1]")
    monkeypatch.setattr(Encoder, "encode_ids", lambda _, sentences: np.ones((len(sentences), 32), np.float32))
    results = experiments.train(*quick, "train.lr=choice(0.01)", "seed=2")
    of_arm = results.runs.query("`train.lr` == 0.01")
    assert list(of_arm["collapsed"]) == [False, False, True]
    assert of_arm["dev"].mean() == pytest.approx(of_arm["dev"][:2].sum() / 3)
    whole, with_a_collapse = results.arms.to_dict("records")
    assert f"{whole['dev']:.1f} ± {whole['dev_sd']:.1f}" in results.table().rows[0]
    assert np.isnan(with_a_collapse["dev"]) and (with_a_collapse["seeds"], with_a_collapse["collapsed"]) == (3, 1)


def test_a_card_says_if_its_model_is_worse_than_the_one_it_started_from(quick):
    experiments.train(*quick, "train.lr=0.003,0.01,0.03,1", "seeds=[0,1]", save_model=True)
    found = set()
    for run in runs.folders("outputs"):
        best, start = run.result()["best"]["dev"], run.result()["start"]["dev"]
        found.add(is_worse := best is None or best < start)
        assert bool(re.search(rf"worse than.*{start:.2f}", (run.model / "README.md").read_text())) == is_worse
    assert found == {True, False}


def test_studies_named_in_other_alphabets_keep_their_names(simcse, quick, no_images):
    Path("conf/study").mkdir(parents=True)
    names = ["丢弃", "температура", "हिन्दी"]
    for i, name in enumerate(names):
        Path(f"conf/study/{name}.yaml").write_text(f"arms: {{a: {{overrides: [dropout.p=0.{i}]}}}}")
        simcse("train", *quick, "-cd", "conf", f"study='{name}'", "seed=0", "report=true")
    assert sorted(experiments.load()) == sorted(names)
    labels = [Path(f"outputs/reports/{name}.tex").read_text().partition(r"\label")[2].splitlines()[0] for name in names]
    assert len(set(labels)) == 3 and all(map(str.isascii, labels))


def test_runs_are_filtered_by_method_as_it_is_typed_for_train(simcse, quick):
    simcse("train", "-m", *quick, "method=simcse,arccse")
    assert [run["method.name"] for run in experiments.load().ranked("method=arccse")] == ["arccse"]
    assert "method=arccse" not in simcse("runs", "method=simcse").out


def test_a_download_is_named_with_its_size(capsys, monkeypatch, tmp_path):
    from experiments.cli import terminal

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(terminal, "POLL_SECONDS", 0.01)
    (blobs := tmp_path / "models--google-bert--bert-base-uncased/blobs").mkdir(parents=True)
    (blobs / "0a1b.incomplete").write_bytes(bytes(3_000_000))
    assert terminal.download_progress(tmp_path, since=time.time() + 60) is None
    with terminal.waiting("Checking"):
        runs.wait_for(lambda: "Downloading google-bert/bert-base-uncased: 3 MB" in capsys.readouterr().out)
