"""study=adapt and baseline=untrained."""

import shutil
from pathlib import Path

import library_models
import numpy as np
import pytest
import runs
import toys
from scipy.stats import spearmanr
from transformers import AutoTokenizer

import experiments
from experiments.analysis.claims import judge_study
from experiments.analysis.comparing import Comparer
from experiments.analysis.looks import Looks
from experiments.config.compose import Composer
from experiments.inputs.loader import Loader
from experiments.planning.adapting import fitted
from experiments.planning.expand import expand
from simcse_core import InputError, SimCSE, Trainer

FILES = ["data.dev=dev.csv", "data.test=test.csv", "data.dev_scale=[-1,1]", "data.dev_threshold=0"]
TWO_ARMS = """
adapts: true
overrides: ["seeds=[0,1,2]"]
tuning: {search: {train.lr: [0.005]}}
arms: {untrained: {overrides: [loss.objective=none]}, trained: {label: Trained}}
"""
LESSON = list(zip(toys.WORDS[:64], toys.WORDS[64:128], strict=True))  # the pairs that are trained on


@pytest.fixture
def grade(models):
    """Write a set on which training must win, since it asks for the lesson, or lose, since it asks for no change."""
    untrained = SimCSE(models["bert"], pooler="mean")

    def write(name, winner):
        part = LESSON[:32] if name == "dev.csv" else LESSON[32:]
        pairs = [*part, *((a, b) for (a, _), (_, b) in zip(part, reversed(part), strict=True))]
        grades = [(pair in LESSON) / 2 if winner == "trained" else float(untrained.similarity(*pair)) for pair in pairs]
        toys.write_table(
            name, ["sentence1", "sentence2", "score"], [(*p, g) for p, g in zip(pairs, grades, strict=True)]
        )

    return write


@pytest.fixture
def own_study(quick):
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/two.yaml").write_text(TWO_ARMS)
    toys.write_table("mine.csv", ["anchor", "positive"], LESSON)
    shared = [*quick, "pairs=supervised", "data.triplets=mine.csv", "train.max_steps=40", "eval.every=40"]
    return lambda *more: experiments.train(*shared, "train.batch_size=64", "dropout.p=0.01", *more, config_dir="conf")


@pytest.mark.parametrize(
    ("dev", "test", "advice"),
    [
        ("untrained", "untrained", "Keep the untrained model: no arm"),
        ("trained", "trained", "Use the adapted model"),
        pytest.param("trained", "untrained", "Keep the untrained model: “Trained", marks=pytest.mark.slow),
    ],
)
def test_dev_chooses_the_model_and_the_test_set_judges_it(own_study, grade, monkeypatch, dev, test, advice):
    grade("dev.csv", dev)
    grade("test.csv", test)
    results = own_study("study=two", *FILES)
    assert results.recommendation.startswith(advice)

    means = results.runs.groupby("arm")["test.csv"].mean()
    assert f"{means['trained'] - means['untrained']:+.2f}, 95% interval" in results.recommendation
    [kept] = Path("outputs").glob("runs/*/model")
    for best in (results.best(), experiments.load("outputs").best()):
        assert best.arm == dev and best.folder / "model" == kept
    first, second, grades = np.loadtxt("test.csv", str, delimiter=",", skiprows=1).T
    cosines = (best.model().encode(first.tolist()) * best.model().encode(second.tolist())).sum(1)
    assert 100 * spearmanr(cosines, grades.astype(float))[0] == pytest.approx(best["test.csv"], abs=0.05)

    monkeypatch.setattr(Trainer, "step", lambda *_: pytest.fail("a finished study was trained again"))
    assert own_study("study=two", *FILES).recommendation == results.recommendation


def test_without_a_test_set_there_is_no_verdict(own_study, grade):
    grade("dev.csv", "trained")
    results = own_study("study=two", *(key for key in FILES if "test" not in key), "save_model=false")
    assert results.recommendation.startswith("No verdict without data.test")
    assert not list(Path("outputs").glob("runs/*/model"))


def test_the_kept_model_is_the_best_run_after_more_seeds_too(own_study, grade):
    grade("dev.csv", "trained")
    grade("test.csv", "trained")
    for seeds in ("seeds=[0,1]", "seeds=[2]"):
        assert own_study("study=two", *FILES, seeds, "train.max_steps=10").best().has_model


def test_a_study_file_keeps_its_own_settings_and_needs_tuning(own_study):
    Path("conf/study/own.yaml").write_text(TWO_ARMS.replace('2]"', '2]", train.max_length=5'))
    results = own_study("study=own", "seed=0", "train.max_steps=2", "save_model=false")
    assert results.best("arm=trained")["train.max_length"] == 5
    Path("conf/study/untuned.yaml").write_text("adapts: true\narms: {untrained: {}}")
    with pytest.raises(InputError, match="tuning"):
        own_study("study=untuned")


def test_an_arm_called_untrained_does_not_stand_for_another_arms_start(own_study):
    arms = "{untrained: {overrides: [loss.objective=none]}, still: {overrides: [model.pooler=mean, train.lr=1e-9]}}"
    Path("conf/study/named.yaml").write_text(f"arms: {arms}")
    results = own_study("study=named", "seed=0,1", "train.max_steps=2", "baseline=untrained")
    assert abs(results.arms.dev.diff()[1]) > 1  # [CLS] and the mean differ
    assert results.claims.difference.tolist() == pytest.approx([0], abs=0.05)


def planned(model, *overrides):
    [study] = expand(Composer(), ["study=adapt", f"model.name={model}", "data.dev=sample", *overrides])
    with Loader([]) as loader:
        return {arm.variant_of: arm.config for arm in fitted(study, loader).arms}


def test_the_arms_suit_the_data(models):
    texts = toys.SENTENCES[:30]
    Path("mine.txt").write_text("\n".join(texts))
    toys.write_table("pairs.csv", ["sent0", "sent1"], zip(texts[:10], texts[10:20], strict=True))
    toys.write_table(
        "three.csv", ["sent0", "sent1", "hard_neg"], zip(texts[:10], texts[10:20], texts[20:], strict=True)
    )
    model, of_sentences = models["bert"], ["untrained", "dropout", "crop", "delete"]
    assert list(planned(model, "data.corpus=mine.txt", "scale=sample")) == of_sentences  # and not the sample's triplets
    assert list(planned(model, "data.corpus=mine.txt", "data.triplets=pairs.csv")) == [*of_sentences, "pairs"]
    of_triplets = planned(model, "data.triplets=three.csv")
    assert list(of_triplets) == ["untrained", "pairs", "triplets"]
    assert {config.data_key for config in of_triplets.values()} == {"triplets"}
    assert list(planned(model, "data.corpus=mine.txt", "arms=[crop]")) == ["untrained", "crop"]
    with pytest.raises(InputError, match=r"data\.corpus.*data\.triplets"):
        planned(model)


def test_the_length_and_the_steps_suit_the_corpus_unless_the_command_sets_them(models):
    tokenizer = AutoTokenizer.from_pretrained(models["bert"])
    for words, rows, steps in ((3, 200, 100), (36, 64 * 130, 130)):
        texts = [" ".join(["dog"] * words)] * rows + [" ".join(["dog"] * 55)]  # one long text does not count
        Path("mine.txt").write_text("\n".join(texts[1:]))
        arms = planned(models["bert"], "data.corpus=mine.txt")
        train, tokens = arms["crop"].train, len(tokenizer(texts[0])["input_ids"])
        assert tokens <= train.max_length < tokens + 8
        assert train.max_steps == steps and 7 * arms["crop"].eval.every < steps <= 8 * arms["crop"].eval.every
        assert {config.model.pooler for config in arms.values()} == {"mean"}
    typed = planned(models["bert"], "data.corpus=mine.txt", "train.max_length=9", "train.epochs=2", "model.pooler=cls")
    assert (typed["crop"].train.max_length, typed["crop"].train.max_steps, typed["crop"].model.pooler) == (
        9,
        260,
        "cls",
    )


def test_a_sentence_transformers_model_keeps_its_pooler_and_gets_no_random_head(models, tmp_path):
    folder = library_models.save("normalize", models, tmp_path / "model")  # with [CLS] pooling
    arms = planned(folder, "data.triplets=sample")
    assert (arms["pairs"].model.pooler, arms["pairs"].model.head) == ("auto", "none")


def test_each_arm_of_a_sweep_is_judged_against_its_own_untrained_model(own_study, grade, simcse, no_images):
    grade("dev.csv", "trained")
    grade("test.csv", "untrained")
    sweep = ["model.pooler=mean,first_last", "seed=0,1", "train.lr=0.02", *FILES]
    own_study(*sweep).write_report("untrained")
    from_step_zero = experiments.load("outputs").claims
    assert from_step_zero.verdict.eq("no verdict").tolist() == [False, False, True, True]  # only dev has a step 0

    results = own_study(*sweep, "baseline=untrained")
    assert len(results.arms) == 2 and len(runs.results("outputs")) == 6
    start = own_study(sweep[0], "loss.objective=none", *FILES, "output_dir=apart").arms
    gains = [*(results.arms.dev - start.dev), *(results.arms["test.csv"] - start["test.csv"])]
    assert results.claims.difference.tolist() == pytest.approx(gains, abs=1e-3)
    assert results.claims.low[:2].tolist() == pytest.approx(from_step_zero.low[:2].tolist(), abs=1e-3)
    shown = results.table(tests=True).text()
    assert all(f"{score:.1f}" in shown for score in start["test.csv"]) and shown.count("Untrained") == 2
    assert results.claims.low.notna().all() and "also chose" in results.claims.sentence[0]

    simcse("clean", "outputs", "slim=shared")
    own_study(*sweep)
    assert experiments.load("shared").claims.equals(results.claims)
    assert experiments.load("outputs").claims.equals(results.claims)


def test_a_step_zero_with_a_random_head_does_not_pass_for_the_untrained_model(quick, no_images, simcse):
    sweep = [*quick, "pairs=supervised,dropout", "seed=0,1"]
    experiments.train(*sweep).write_report("untrained")
    simcse("clean", "outputs", "slim=shared")
    shutil.rmtree("outputs")
    assert experiments.load("shared").claims.low.notna().tolist() == [False, True]
    assert experiments.train(*sweep, baseline="untrained").claims.low.notna().all()


def test_a_search_is_pruned_and_confirmed_with_the_baseline(quick):
    results = experiments.train(*quick, "train.lr=0.001,0.01", baseline="untrained", prune=True, confirm=2)
    confirmed = results["sweep-train.lr-confirm"].claims
    assert confirmed.lower.tolist().count("Untrained") == 2 and confirmed.low.notna().all()
    with pytest.raises(InputError, match="seeds"):
        experiments.train(*quick, baseline="untrained")


def test_seeds_that_grow_against_the_untrained_model_count_as_looks(quick):
    experiments.train(*quick, "seeds=[0,1]", baseline="untrained")
    [study] = experiments.train(*quick, "seeds=[2,3]", baseline="untrained").studies.values()
    [claim] = judge_study(Comparer(study), "untrained")
    assert claim.comparisons[0].difference.looks == Looks((2,), 2)

    auto = experiments.train(*quick, "seeds=auto", "max_seeds=5", "train.lr=0.03", "baseline=untrained", "output_dir=b")
    assert len(auto.runs) in (3, 5) and auto.claims.lower.tolist() == ["Untrained"]
