import json
import math
import shutil
from pathlib import Path

import pytest
import toys
from torch.utils.flop_counter import FlopCounterMode

from experiments.bench import calls, page_timing
from experiments.bench.flops import step_flops
from simcse_core import Encoder, SimCSE
from simcse_core.evaluation import ScoredPairs
from simcse_core.evaluation.pairs import LabelledPairs
from simcse_core.evaluation.retrieval import Retrieval


@pytest.mark.parametrize(("family", "pooler"), [("bert", "cls"), ("distilbert", "cls"), ("distilbert", "mean")])
def test_needed_operations_are_what_torch_counts_when_nothing_is_padded(models, family, pooler):
    encoder = Encoder.load(models[family], pooler=pooler).train()
    ids = encoder.tokenize(toys.SENTENCES[:6], 8)
    with FlopCounterMode(display=False) as counter:
        encoder(ids).sum().backward()
    assert step_flops(encoder, [8] * 6) == counter.get_total_flops()


@pytest.mark.slow
@pytest.mark.parametrize(("family", "pooler"), [("bert", "cls"), ("distilbert", "mean"), ("gpt2", "last")])
def test_every_contender_runs_and_computes_the_same_loss(simcse, quick, models, decoders, family, pooler):
    model = [f"model.name={(models | decoders)[family]}", f"model.pooler={pooler}"]
    simcse("bench", *quick, *model, "dropout.p=0", "loss.temperature=0.2", "out=bench.json")
    found = json.loads(Path("bench.json").read_text())["contenders"]
    ours = ["ours", "ours, equal views", *([] if family == "gpt2" else ["ours, sampled backward"])]
    assert list(found) == [*ours, "plain transformers", "sentence-transformers"]
    assert all(len(row["rounds"]) == 4 for row in found.values()) and found["sentence-transformers"]["scoring_seconds"]
    for peer in ("plain transformers", "sentence-transformers"):
        assert found[peer]["first_loss"] == pytest.approx(found["ours"]["first_loss"], rel=1e-4)
    assert 0.1 < found["ours"]["first_loss"] < 0.99 * math.log(8)  # neither solved nor at chance, where all would agree


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["pairs=crop", "pairs=supervised", "model.lora.rank=2"])
def test_the_peer_gets_our_texts_and_so_computes_our_loss(simcse, quick, setting):
    simcse("bench", setting, *quick, "dropout.p=0", "loss.temperature=0.2", "out=bench.json")
    found = json.loads(Path("bench.json").read_text())
    ours, peer = (found["contenders"][name]["first_loss"] for name in ("ours", "sentence-transformers"))
    assert peer == pytest.approx(ours, rel=1e-4)
    assert found["peer_lacks"] == (["the augmenter"] if setting == "pairs=crop" else [])


@pytest.mark.parametrize("kind", ["similarity", "pairs", "retrieval"])
def test_the_peers_evaluator_gives_our_score(models, kind):
    from sentence_transformers import SentenceTransformer

    unequal = [pair for pair in toys.scored_pairs(60, 0) if pair[0] != pair[1]][:40]  # rounding would rank equal ones
    first, second, gold = map(list, zip(*unequal, strict=True))
    task = {
        "similarity": ScoredPairs("toy", first, second, gold),
        "pairs": LabelledPairs("toy", first, second, [float(grade > 2) for grade in gold]),
        "retrieval": Retrieval("toy", first, second, [{i: 1.0} for i in range(40)]),
    }[kind]
    ours = calls.Score(task).ours(SimCSE(models["bert"], pooler="mean"))()
    assert calls.Score(task).of_peer(SentenceTransformer(str(models["bert"])), 8)() == pytest.approx(ours, abs=0.01)


@pytest.mark.slow
def test_many_kinds_of_work_end_in_one_table(simcse, quick, models, decoders):
    named = f"model.name={models['bert']},{decoders['gpt2']}"
    printed = simcse("bench", *quick, "model.pooler=mean", named, "work=sampled,encode", "out=all.json")
    found = json.loads(Path("all.json").read_text())
    ratios = {(one["work"], Path(one["model"]).name): one["peer"] / one["ours"] for one in found["measurements"]}
    row = next(line for line in printed.out.splitlines() if line.strip().startswith("Encode one"))
    assert row.split()[2:] == [
        f"{ratios['Encode one', Path(one).name]:.1f}" for one in (models["bert"], decoders["gpt2"])
    ]
    assert len(ratios) == 5 and "padding-free" in found["skipped"][0]  # a decoder cannot sample


@pytest.mark.slow
def test_the_other_kinds_of_work_run(simcse, quick):
    simcse("bench", *quick, "train.max_length=4", "work=larger,long,search,commands", "out=all.json")
    found = json.loads(Path("all.json").read_text())
    assert not found["skipped"] and len(found["measurements"]) == 11


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["work=pairs", "pairs=crop"], "sets pairs"),
        (["work=encode", "model.pooler=first_last"], "first_last"),
        (["work=larger", "train.batch_size=100", "train.max_length=4"], "fewer than 1000 rows"),
    ],
)
def test_a_row_that_would_not_be_what_it_says_is_refused(simcse, quick, words, cause):
    assert cause in simcse("bench", *quick, *words, code=2).err


def test_an_unknown_kind_of_work_is_refused_with_the_choices(simcse):
    assert "encode" in simcse("bench", "work=encoding", code=2).err


@pytest.mark.slow
def test_the_peers_script_makes_our_table_where_no_mask_is_drawn(simcse, quick):
    words = [*quick, "study=dropout", "arms=[p0,fixed]", "seed=0", "train.lr=0.003", "loss.temperature=0.2"]
    simcse("bench", *words, "out=table.json")
    found = json.loads(Path("table.json").read_text())
    ours, peer = found["ours"], found["peer"]
    assert ours["cells_an_hour"] == pytest.approx(2 * 3600 / ours["seconds"]) and not Path("outputs").exists()
    assert peer["scores"]["p = 0, seed 0"] == pytest.approx(ours["scores"]["p = 0, seed 0"], abs=0.05)
    assert peer["scores"]["Fixed 0.1, seed 0"] != peer["scores"]["p = 0, seed 0"]


def test_a_study_that_the_peer_cannot_train_is_refused(simcse, quick):
    assert "pairs=dropout" in simcse("bench", *quick, "study=augmentation", "arms=[crop10]", code=2).err
    assert "decays to zero" in simcse("bench", *quick, "study=dropout", "train.decay_steps=9", code=2).err
    assert "train.layer_decay" in simcse("bench", *quick, "study=dropout", "train.layer_decay=0.9", code=2).err


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_is_timed_with_a_folders_runs_repeated(simcse, quick, monkeypatch):
    monkeypatch.setattr(page_timing, "RUNS", 5)
    monkeypatch.setattr(page_timing, "ROUNDS", 1)
    simcse("train", "-m", *quick, "dropout.p=0,0.1")
    assert "6 runs in 3 studies" in simcse("bench", "page=outputs", "out=page.json").out
    times = json.loads(Path("page.json").read_text())["milliseconds"]
    assert len(times["Answer a filter"]) == len(page_timing.FILTERS) and len(times["Open the explorer"]) == 1
    assert not Path("outputs/reports").exists()
