"""The studies beyond Tables 1 and 3, and the baselines."""

import json
from pathlib import Path

import numpy as np
import pytest
import runs
from scipy.stats import spearmanr
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import experiments
from experiments.config import CONF
from experiments.config.compose import Composer
from simcse_core import Encoder, load_corpus, load_sts

NOT_RUN = {"objective": 0, "sources": 9, "sts": 9, "pooling": 0, "hard_negatives": 1, "temperature": 0}
NOT_RUN |= {"mlm_loss": 0, "trajectory": 0, "recipe_check": 0, "key_arms": 0, "more_arms": 0, "transfer": 5}
NOT_RUN |= {"steady_check": 0, "views": 0, "replication": 0}


def arms_of(output_dir="outputs"):
    return {arm["name"]: arm for arm in runs.studies(output_dir)[0]["arms"]}


def cosine_score(pairs, first, second):
    cosines = (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
    return pytest.approx(100 * spearmanr(cosines.round(6), pairs.gold).statistic, abs=0.02)


def test_every_study_is_tested():
    assert {path.stem for path in CONF.glob("study/*.yaml")} == {
        *NOT_RUN,
        "adapt",
        "backward",
        "dropout",
        "augmentation",
        "recipe",
        "steady_search",
        "successors",
    }


@pytest.mark.slow
@pytest.mark.parametrize("study", NOT_RUN)
def test_a_study_runs_on_the_sample_and_its_arms_differ(simcse, quick, fake_wordnet, study):
    out = simcse("train", *quick, f"study={study}", "seed=0", "train.lr=0.003", "post.flow_steps=5").out
    arms, results = arms_of().values(), runs.results("outputs")
    assert sum(bool(arm["not_run"]) for arm in arms) == out.count("(not run)") == NOT_RUN[study]
    assert len(results) == len({cell["id"] for arm in arms for cell in arm["cells"]})
    twins = int(study == "hard_negatives")  # the sample's NLI rows are its triplets, so two of those arms train alike
    assert len({result["best"]["uniformity"] for result in results}) == len(results) - twins
    assert "STS-B" not in out and "Paper" not in out


@pytest.mark.slow
def test_the_successors_run_on_the_sample_and_one_with_no_teacher_says_so(quick):
    results = experiments.train(*quick, "study=successors", "seed=0")
    assert results.runs["uniformity"].nunique() == 8 and len(results.claims) == 8
    assert any("RankCSE" in note and "teacher" in note for note in results.table().notes)


def test_a_claim_is_left_out_if_the_chosen_arms_cannot_test_it(quick):
    claims = experiments.train(*quick, "study=dropout", "arms=[p0.5,fixed]", "seed=0").claims
    assert set(claims["claim"]) == {"The fixed mask is worst"}


@pytest.mark.slow
def test_sources_are_cut_to_the_smallest_and_absent_ones_say_how_to_supply_them(simcse, quick, toy_data):
    real = [f"data.dir={toy_data}", *(f"data.{key}=null" for key in ("triplets", "nli", "qqp", "flickr30k"))]
    command = ["train", *quick, *real, "study=sources", "seed=0", "arms=[flickr30k,all,all_full,paranmt,anli]"]
    out = simcse(*command).out
    rows = {name: arm["cells"] and arm["data"]["train"]["rows"] for name, arm in arms_of().items()}
    assert rows == {"flickr30k": 12, "all": 12, "all_full": 60, "paranmt": [], "anli": []}  # QQP has 12
    assert next(line for line in out.splitlines() if line.startswith("NLI all, full ")).split()[-2:] == ["60", "0.50"]
    assert "data.paranmt=FILE" in out and "data.anli=FILE" in out
    Path("p.csv").write_text("sent0,sent1\na,b\nc,d\ne,f\n")
    Path("a.csv").write_text("sent0,sent1,hard_neg\na,b,c\nd,e,f\n")
    simcse(*command, "data.paranmt=p.csv", "data.anli=a.csv", "output_dir=all")
    assert [arm["data"]["train"]["rows"] for arm in arms_of("all").values()] == [3, 3, 3, 60, 102]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("pairs=supervised", ("bert-base", 512, 5e-5, 3)),
        ("preset=sup-roberta-base", ("roberta-base", 512, 5e-5, 3)),
        ("preset=sup-bert-large", ("bert-large", 512, 1e-5, 3)),
        ("preset=unsup-bert-large", ("bert-large", 64, 1e-5, 1)),
        ("preset=unsup-roberta-base", ("roberta-base", 512, 1e-5, 1)),
        ("preset=unsup-roberta-large", ("roberta-large", 512, 3e-5, 1)),
        ("pairs=qqp", ("bert-base", 512, 5e-5, 3)),
        ("pairs=supervised scale=laptop", ("L-2", 64, 1e-4, 3)),
    ],
)
def test_recipes_are_the_papers(arguments, expected):
    config = Composer().compose(arguments.split()).config
    assert expected[0] in config.model.name
    assert (config.train.batch_size, config.train.lr, config.train.epochs) == expected[1:]


def test_a_supervised_model_keeps_its_head_and_has_a_card(simcse, quick):
    simcse("train", *quick, "pairs=supervised")
    [folder] = runs.folders("outputs")
    card = (folder.model / "README.md").read_text()
    assert Encoder.load(str(folder.model)).head_use == "keep"
    assert f"| Sample pairs | {folder.result()['best']['dev']:.2f} |" in card
    assert "| recipe | paper |" in card and "model-labelled" in card


def test_an_untrained_arm_has_one_cell_and_the_papers_row(simcse, quick, toy_data):
    real = [f"data.dir={toy_data}", "data.corpus=null", "data.dev=stsb_dev"]
    out = simcse("train", *quick, *real, "study=sts", "arms=[bert_first_last,sup_roberta]", "seeds=[1,2]").out
    [result] = runs.results("outputs")
    average = np.mean([score for task, score in result["scores"].items() if task != "stsb_dev"])
    ours, paper = [line.split() for line in out.partition("Test sets")[2].splitlines()[2:4]]
    assert (result["best"]["step"], ours[-1], paper[-1]) == (0, f"{average:.1f}", "56.70")
    assert "It runs at scale=paper" in out
    assert "Training: none" in out and "Pairs:" not in out


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_whitening_matches_plain_numpy(simcse, quick, toy_data, models, request, real):
    data = request.getfixturevalue("real_data") if real else toy_data
    name = "google/bert_uncased_L-2_H-128_A-2" if real else models["bert"]
    whitening = ["loss.objective=none", "model.pooler=first_last", "post.kind=whitening", "post.sentences=null"]
    simcse(
        "train",
        *quick,
        f"model.name={name}",
        *whitening,
        f"data.dir={data}",
        "data.triplets=null",
        "eval.tasks=[stsb_test]",
    )
    encoder, pairs = Encoder.load(name, pooler="first_last", fast=False), load_sts("stsb_test", data)
    x = encoder.encode(list({text for row in load_corpus(data / "triplets.csv", paired=True).rows() for text in row}))
    _, singular, directions = np.linalg.svd(x.astype(float) - x.mean(0, dtype=float), full_matrices=False)
    kept = singular > 1e-5 * singular[0]
    whitened = (
        (encoder.encode(texts) - x.mean(0)) @ directions[kept].T / singular[kept]
        for texts in (pairs.first, pairs.second)
    )
    assert runs.results("outputs")[0]["scores"]["stsb_test"] == cosine_score(pairs, *whitened)


@pytest.mark.parametrize(("mode", "dense"), [("mean", False), ("cls", False), ("max", False), ("mean", True)])
def test_a_sentence_transformers_model_is_scored_with_its_own_pooling(simcse, models, toy_data, mode, dense):
    layers = [modules.Transformer(models["bert"]), modules.Pooling(32, mode)]
    if dense:
        layers.append(modules.Dense(32, 8))
    model, pairs = SentenceTransformer(modules=layers, device="cpu"), load_sts("stsb_dev", toy_data)
    model.save("st", create_model_card=False)
    simcse("eval", "model.name=st", f"data.dir={toy_data}", "eval.tasks=[stsb_dev]", "out=s.json")
    expected = cosine_score(pairs, *(model.encode(texts).astype(float) for texts in (pairs.first, pairs.second)))
    assert json.loads(Path("s.json").read_text())["scores"]["stsb_dev"] == expected


def test_the_worked_example_of_the_docs(simcse, quick):
    example = CONF.parent / "docs/example"
    out = simcse("train", "--config-dir", example / "conf", "study=repetition", *quick, "seed=0").out
    shares = sorted(result["changed"]["sentences"] for result in runs.results("outputs"))
    assert "Swap and repeat" in out and shares[0] == 0 < shares[1] < shares[2]


def test_a_fit_and_a_cut_that_are_not_the_papers_are_stated(simcse, quick):
    out = simcse("train", *quick, "study=sts", "arms=[bert_whitening]", "post.sentences=null").out
    ours, papers = arms_of()["bert_whitening"]["differs"]["the whitening fit"]
    assert ours.endswith("sentences of the triplets") and papers == "all of SNLI and MNLI"
    assert "Last and Untrained" in out
    simcse("train", *quick, "study=sources", "arms=[entailment]", "seed=0", "output_dir=cut")
    arm = arms_of("cut")["entailment"]
    assert arm["differs"]["the cut"] == [str(arm["data"]["train"]["rows"]), "134000"]


def test_hard_negative_arms_need_hard_negatives(simcse, quick):
    Path("two.csv").write_text("sent0,sent1\na,b\nc,d\n")
    assert "would be equal" in simcse("train", *quick, "study=hard_negatives", "data.triplets=two.csv", code=2).err


def test_a_head_is_never_random_at_test_time_or_put_on_another_pooler(simcse, quick):
    assert "no trained head" in simcse("train", *quick, "loss.objective=none", "model.head=keep", code=2).err
    simcse("train", *quick, "pairs=supervised", "post.kind=whitening", "post.pooler=mean")
    saved = Encoder.load(str(runs.folders("outputs")[0].model))
    assert (saved.pooler, saved.head, saved.post.in_features) == ("mean", None, 32)
