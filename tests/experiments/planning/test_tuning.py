"""Equal tuning: one search for every arm, on seeds of its own, and a table from fresh seeds."""

import math
from pathlib import Path

import pytest
import runs

import experiments
from experiments.config.compose import Composer
from experiments.planning.expand import expand
from experiments.planning.tuning import points_of
from simcse_core import DivergedError, InputError, Trainer

ARMS = "arms: {a: {}, b: {overrides: [dropout.p=0.3]}}\nclaims: [{text: B wins, higher: b, lower: a}]\n"


@pytest.fixture
def study(quick):
    Path("mine/study").mkdir(parents=True)

    def run(tuning, *overrides, rest=ARMS):
        Path("mine/study/s.yaml").write_text(f"tuning: {tuning}\n{rest}")
        return experiments.train(*quick, "study=s", "seeds=[0,1]", *overrides, config_dir="mine")

    return run


def test_dev_chooses_on_its_own_seeds_and_the_test_sets_judge_fresh_ones(study, toy_data, monkeypatch):
    tuning, real = (
        "{seeds: [7, 8], search: {train.lr: [1e-4, 1e-3, 1e-2]}}",
        [f"data.dir={toy_data}", "data.dev=stsb_dev"],
    )
    results = study(tuning, *real, rest=f"{ARMS}tasks: [sts16]")
    stored = runs.results("outputs")
    searched = [result for result in stored if result["config"]["seed"] in (7, 8)]
    assert (len(searched), len(stored)) == (12, 16) and all(set(run["scores"]) == {"stsb_dev"} for run in searched)
    for arm, p in (("a", 0.1), ("b", 0.3)):
        totals = dict.fromkeys([1e-4, 1e-3, 1e-2], 0)
        for run in searched:
            if run["config"]["dropout"]["p"] == p:
                totals[run["config"]["train"]["lr"]] += run["best"]["dev"]
        rows = results.runs.query(f"arm == '{arm}'")
        assert list(rows["seed"]) == [0, 1] and set(rows["train.lr"]) == {max(totals, key=totals.get)}
    [claim] = results.claims.to_dict("records")
    means = results.runs.groupby("arm")["sts16"].mean()
    assert claim["on"].startswith("STS16") and claim["difference"] == pytest.approx(means["b"] - means["a"])
    budget = ["3 points", "0.0001, 0.001, 0.01", "[7, 8]"]
    at_the_top = ", ".join(results.runs.query("`train.lr` == 1e-2")["arm"].unique())
    said = [note for note in results.table().notes if note.startswith("The highest train.lr won")]
    assert [note.partition("in: ")[2] for note in said] == ([f"{at_the_top}."] if at_the_top else [])
    assert any(all(fact in note for fact in budget) for note in results.table().notes)
    assert set(experiments.load()) == {"s", "s-tuning"}

    monkeypatch.setattr(Trainer, "step", lambda *_: pytest.fail("a stored cell was trained again"))
    assert study(tuning, *real, rest=f"{ARMS}tasks: [sts16]").runs.equals(results.runs)


def test_arms_and_seeds_that_are_run_apart_join_but_another_budget_does_not(study):
    tuning = "{search: {train.lr: [1e-4, 1e-2]}}"
    study(tuning, "arms=[a]", "seeds=[0]")
    study(tuning, "arms=[b]", "seeds=[0]")
    assert sorted(study(tuning, "arms=[b]", "seeds=[1]").runs["arm"]) == ["a", "b", "b"]
    assert list(study("{search: {train.lr: [1e-4, 1e-2, 1e-5]}}", "arms=[b]", "seeds=[0]").runs["arm"]) == ["b"]


@pytest.mark.parametrize("fault", [DivergedError("too fast"), OSError("the disk is away")])
def test_a_point_that_diverges_has_lost_and_one_that_fails_otherwise_holds_its_arm_back(study, monkeypatch, fault):
    real = Trainer.step

    def step(trainer, batch):
        if trainer.settings.lr == 1e-2 and trainer.encoder.backbone.embeddings.dropout.p == 0.3:
            raise fault
        return real(trainer, batch)

    monkeypatch.setattr(Trainer, "step", step)
    with pytest.raises(experiments.CellsFailedError) as raised:
        study("{search: {train.lr: [1e-4, 1e-2]}}", "seeds=[0]")
    results = raised.value.results
    rates = list(results.runs.query("arm == 'b'")["train.lr"])
    assert rates == ([1e-4] if isinstance(fault, DivergedError) else [])
    assert ("not finished" in " ".join(results.table().notes)) == (not rates)


def test_an_arm_that_is_untrained_or_lacks_a_key_has_fewer_tries_and_the_caption_says_so(study):
    arms = "arms: {a: {}, arc: {overrides: [method=arccse]}, raw: {overrides: [loss.objective=none]}}"
    results = study("{search: {method.margin: [5, 10, 20]}}", "seeds=[0]", rest=arms)
    assert list(results.runs["arm"]) == ["a", "arc", "raw"]
    assert "a 1, arc 3" in " ".join(results.table().notes)


def test_an_arm_that_gets_its_teacher_later_joins_the_table(study, models):
    tuning, arms = "{search: {train.lr: [1e-4]}}", "arms: {a: {}, rank: {overrides: [method=rankcse]}}"
    assert list(study(tuning, "seeds=[0]", rest=arms).runs["arm"]) == ["a"]
    later = study(tuning, "seeds=[0]", "arms=[rank]", f"method.teacher={models['bert']}", rest=arms)
    assert list(later.runs["arm"]) == ["a", "rank"]


def test_trials_cover_each_range_evenly():
    search = {"lr": "tag(log,interval(1e-5,1e-1))", "p": "interval(0,0.4)", "n": "int(interval(0,80))", "s": ["x", "y"]}
    points = points_of(search, trials=4)
    lr, p, n, s = (sorted(point[key] for point in points) for key in search)
    assert [math.log10(value) for value in lr] == pytest.approx([-4.5, -3.5, -2.5, -1.5], abs=0.01)
    assert (p, n, s) == ([0.05, 0.15, 0.25, 0.35], [10, 30, 50, 70], ["x", "x", "y", "y"])
    assert points == points_of(search, trials=4)


def test_every_successor_gets_the_same_three_rates():
    [planned] = expand(Composer(), ["study=successors", "scale=laptop", "arms=[simcse,consert]"])
    assert [arm.config.train.lr for arm in planned.arms] == [3e-5, 1e-4, 3e-4] * 2
    assert set(planned.tuning.tries.values()) == {3} and len(planned.tuning.tries) == 9 and len(planned.seeds) == 5


@pytest.mark.parametrize(
    ("tuning", "override", "message"),
    [
        ("{seeds: [1], search: {train.lr: [1, 2]}}", "", "Seed 1 .*tuning.seeds"),
        ("{search: {train.lr: 'interval(0.1,1)'}}", "", "or `trials`"),
        ("{trials: 2, search: {train.lr: 'tag(log,interval(0,1))'}}", "", "above zero"),
        ("{trials: 2, search: {train.lr: fast}}", "", "Give a list, or a range"),
        ("{trials: 100000, search: {train.lr: [1]}}", "", "more than the limit"),
        ("{search: {train.lr: [1]}, by_scale: {sampel: {train.lr: [2]}}}", "", "cannot be 'sampel'"),
        ("{search: {seed: [1, 2]}}", "", "cannot search seed"),
        ("{search: {train.rl: [1, 2]}}", "", "no key train.rl"),
        ("{serach: {train.lr: [1, 2]}}", "", "study.tuning.search is missing"),
        ("{search: {train.lr: [1, 2]}}", "train.lr=3", "would be equal"),
        ("{search: {dropout.p: [0.1, 0.2]}}", "", "would be equal"),
    ],
)
def test_a_search_that_cannot_be_fair_is_refused(study, tuning, override, message):
    with pytest.raises(InputError, match=message):
        study(tuning, *override.split())
    assert not Path("outputs").exists()
