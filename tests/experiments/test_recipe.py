import csv
from pathlib import Path

import pytest
import runs
import wandb
from scipy.stats import gmean
from transformers import AlbertConfig, AutoModel, AutoTokenizer

import experiments
from experiments.config.compose import Composer
from experiments.config.schema import flatten
from experiments.planning.expand import expand

ADAM_KEYS = ["lr", "layer_decay", "head_lr_scale", "betas", "eps", "weight_decay", "max_grad_norm"]
SCHEDULE_KEYS = ["warmup_steps", "warmup_share", "decay_steps"]
OPTIMISER_KEYS = {f"train.{key}" for key in ADAM_KEYS + SCHEDULE_KEYS}


def changed(config, *base):
    ours, theirs = (flatten(c.model_dump()) for c in (config, Composer().compose(base).config))
    return {key for key in ours if ours[key] != theirs[key]}


@pytest.fixture
def brief(quick, no_images):
    return ["train", *quick]


@pytest.mark.parametrize("scale", ["sample", "laptop", "short", "paper"])
def test_fast_changes_the_optimiser_alone(scale):
    fast = Composer().compose([f"scale={scale}", "recipe=fast"]).config
    assert {"recipe"} < changed(fast, f"scale={scale}") <= {"recipe", *OPTIMISER_KEYS}


@pytest.mark.parametrize("scale", ["sample", "laptop", "short", "paper"])
def test_steady_changes_the_optimiser_and_the_length_alone(scale):
    steady = Composer().compose([f"scale={scale}", "recipe=steady"]).config
    assert {"recipe"} < changed(steady, f"scale={scale}") <= {"recipe", "train.max_steps", *OPTIMISER_KEYS}
    assert (steady.train.max_steps, steady.train.decay_steps) == (200, None)


def test_steadys_rate_falls_to_zero_however_many_steps_there_are(simcse, brief):
    simcse(*brief, "recipe=steady", "train.max_steps=4", "log_every=1")
    [folder] = runs.folders("outputs")
    assert [row["lr"] for row in folder.history() if "lr" in row] == pytest.approx([1e-4, 7.5e-5, 5e-5, 2.5e-5])


@pytest.mark.parametrize("search", ["recipe", "steady_search"])
def test_a_search_varies_the_optimiser_on_one_arm_and_sees_no_test_set(search):
    [study] = expand(Composer(), [f"study={search}", "scale=short"])
    bookkeeping = {"recipe", "recipe_modified", "log_every", "eval.every", "train.max_steps"}
    assert all(changed(arm.config, "scale=short") <= OPTIMISER_KEYS | bookkeeping for arm in study.arms)


@pytest.mark.parametrize(
    ("arguments", "label"),
    [("", "paper"), ("recipe=fast", "fast"), ("recipe=fast train.eps=1e-6", "fast (modified)")],
)
def test_the_table_the_card_and_wandb_name_the_recipe(simcse, brief, monkeypatch, arguments, label):
    monkeypatch.setenv("WANDB_MODE", "offline")
    out = simcse(*brief, *arguments.split()).out
    wandb.teardown()
    simcse("report")
    [folder], [logged] = runs.folders("outputs"), runs.read_wandb("outputs")
    assert f"One run, scale=sample, recipe={label}\n" in out
    assert all(f"recipe={label}" in Path(f"outputs/reports/{name}").read_text() for name in ("run.tex", "index.html"))
    assert f"| recipe | {label} |" in (folder.model / "README.md").read_text().replace("\\", "")
    assert (logged["config"]["recipe"], logged["config"]["recipe_modified"]) == (label.split()[0], "modified" in label)


def test_each_row_of_a_mixed_table_has_its_own_recipe_and_steps(simcse, brief):
    Path("conf/study").mkdir(parents=True)
    arms = "{a: {overrides: [train.max_steps=2]}, b: {overrides: [train.max_steps=4, recipe=fast, train.eps=1e-6]}}"
    Path("conf/study/mixed.yaml").write_text(f"arms: {arms}")
    unfixed = [argument for argument in brief if "max_steps" not in argument]
    out = simcse(*unfixed, "-cd", "conf", "study=mixed", "seed=0", "report=true").out
    rows = list(csv.DictReader(Path("outputs/reports/mixed.csv").read_text().splitlines()))
    assert [(row["recipe"], row["recipe modified"]) for row in rows] == [("paper", "False"), ("fast", "True")]
    assert "recipe=paper / fast (modified)" in out
    assert all(f"{r['best']['step']} of {r['last']['step']}" in out for r in runs.results("outputs"))


def test_a_fast_table_says_whom_it_favours_and_draws_the_gradient_norm(simcse, brief):
    assert "favours that arm" in simcse(*brief, "study=dropout", "recipe=fast", "arms=[p0,p0.1]", "seeds=[0,1]").out
    chart = experiments.load().chart("gradients")
    norms = [f.history()[1]["grad_norm"] for f in runs.folders("outputs") if f.result()["config"]["dropout"]["p"] == 0]
    assert chart.spec["data"]["values"][0] == {"Arm": "p = 0", "Step": 1, "Norm": pytest.approx(gmean(norms), rel=1e-4)}


def test_a_steady_table_says_that_its_intervals_may_be_too_narrow(simcse, brief):
    command = [*brief, "study=dropout", "recipe=steady", "seeds=[0,1]"]
    assert "too narrow an interval" in simcse(*command, "arms=[p0,p0.1]").out
    assert "too narrow an interval" not in simcse(*command, "arms=[p0.1]", "output_dir=one_arm").out


def test_a_recipes_cautions_come_from_its_yaml_and_reach_a_table_that_mixes_recipes(simcse, brief):
    for folder in ("conf/study", "conf/recipe"):
        Path(folder).mkdir(parents=True)
    Path("conf/recipe/mine.yaml").write_text("# @package _global_\ntrain: {lr: 0.1}\ncautions: [{text: Mine is wild}]")
    arms = "{a: {}, b: {overrides: [recipe=fast]}, c: {overrides: [recipe=mine]}}"
    Path("conf/study/mixed.yaml").write_text(f"arms: {arms}")
    out = simcse(*brief, "-cd", "conf", "study=mixed", "seed=0").out
    Path("conf/recipe/mine.yaml").unlink()  # the study's file has kept them
    simcse("report")
    for text in (
        out,
        *(Path(f"outputs/reports/{name}").read_text() for name in ("mixed.md", "mixed.tex", "index.html")),
    ):
        assert "favours that arm" in text and "Mine is wild" in text
    assert "wild" not in simcse(*brief, "study=dropout", "arms=[p0]", "seed=0").out


def test_sparse_scoring_under_fast_is_warned_of_before_training(simcse, brief):
    command = [*brief, "recipe=fast", "train.max_steps=500", "dry_run=true"]
    assert "every 250 steps can miss" in simcse(*command, "eval.every=250").out
    assert "can miss" not in simcse(*command, "eval.every=25").out


def test_a_study_that_sets_its_own_recipe_and_budget_does_not_pass_as_the_papers():
    [study] = expand(Composer(), ["study=recipe_check", "scale=paper"])
    assert study.arms[0].differs == {
        "train.lr": (1e-4, 3e-5),
        "train.max_grad_norm": (1e-4, 1),
        "train.eps": (1e-10, 1e-8),
        "train.max_steps": (300, "1 epoch(s)"),
        "eval.every": (25, 250),
    }


def test_a_studys_own_learning_rate_does_not_pass_as_the_papers():
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/mine.yaml").write_text("{source: Table 3, overrides: [train.lr=1e-3], arms: {simcse: {}}}")
    [study] = expand(Composer(Path("conf")), ["study=mine", "scale=paper"])
    assert study.arms[0].differs == {"train.lr": (1e-3, 3e-5)}


def test_what_an_arm_varies_is_not_listed_as_unlike_the_paper():
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/mine.yaml").write_text(
        "{source: Table A.1, overrides: [train.lr=1e-3], arms: {large: {overrides: [train.batch_size=512]}}}"
    )
    [study] = expand(Composer(Path("conf")), ["study=mine", "scale=paper"])
    assert study.arms[0].config.train.batch_size == 512
    assert study.arms[0].differs == {"train.lr": (1e-3, 3e-5)}


def test_rates_by_part_make_other_cells_and_the_caption_names_them(quick, no_images):
    results = experiments.train(*quick, "train.layer_decay=0.5,1", "train.head_lr_scale=1,4", seeds=[0])
    assert results.runs["cell"].nunique() == results.runs["uniformity"].nunique() == 4
    assert "train.layer_decay=0.5" in " ".join(experiments.train(*quick, "train.layer_decay=0.5").table().notes)


def test_the_heads_rate_makes_no_new_cell_where_there_is_no_head(simcse, brief):
    for scale in (1, 4):
        simcse(*brief, "model.head=none", f"train.head_lr_scale={scale}")
    assert len(runs.folders("outputs")) == 1


def test_layer_decay_is_refused_before_training_for_a_model_that_repeats_one_layer(simcse, brief, models):
    tokenizer = AutoTokenizer.from_pretrained(models["bert"])
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "num_hidden_layers": 3}
    AutoModel.from_config(AlbertConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained("albert")
    tokenizer.save_pretrained("albert")
    error = simcse(*brief, "-m", "model.name=albert", "train.layer_decay=1,0.8", code=2).err
    assert "albert does not. Set train.layer_decay=1" in error and not runs.folders("outputs")
