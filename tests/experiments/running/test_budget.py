"""seeds=auto, prune and confirm, from the command to the report."""

import json
import re
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest
import runs
from scipy.stats import ttest_rel

import experiments
from experiments.analysis.claims import judge_study
from experiments.analysis.comparing import Comparer
from experiments.analysis.looks import Looks
from simcse_core import DivergedError, InputError, Trainer

GRID = ["train.lr=0.001,0.01", "dropout.p=0.05,0.3", "loss.temperature=0.05,0.5"]
SEARCH = ["hydra/sweeper=optuna", "train.lr=tag(log,interval(1e-4,1e-2))", "dropout.p=interval(0,0.4)"]
STUDY = """
margin: 0.001
arms: {a: {}, b: {overrides: [dropout.p=0.3]}, aside: {overrides: [dropout.p=0.2]}}
claims: [{text: A is more uniform, metric: uniformity, checkpoint: last, higher: a, lower: b}]
"""


@pytest.fixture
def longer(quick):
    return [*quick, "train.max_steps=16", "train.lr=0.003"]


@pytest.fixture
def steps_taken(monkeypatch):
    taken, real = [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self, batch: (taken.append(1), real(self, batch))[1])
    return taken


def point_of(result):
    return result["config"]["train"]["lr"], result["config"]["dropout"]["p"], result["config"]["loss"]["temperature"]


def test_halving_keeps_the_better_half_and_its_survivor_is_the_unpruned_cell(longer, steps_taken, simcse):
    experiments.train(*longer, *GRID, "output_dir=whole")
    histories = {point_of(folder.result()): folder.history() for folder in runs.folders("whole")}
    left, expected = sorted(histories), {}
    for step in (2, 4, 8):
        left.sort(
            key=lambda point: -max(row["dev"] for row in histories[point] if "dev" in row and 0 < row["step"] <= step)
        )
        expected |= dict.fromkeys(left[len(left) // 2 :], step)
        left = left[: len(left) // 2]

    steps_taken.clear()
    results = experiments.train(*longer, *GRID, prune=True)
    assert len(steps_taken) == 4 * 2 + 2 * 4 + 8 + 16
    [survivor] = runs.results("outputs")
    assert [point_of(survivor)] == left and runs.numbers("outputs").items() <= runs.numbers("whole").items()
    stopped = results.arms.dropna(subset="stopped_at")
    points = zip(stopped["train.lr"], stopped["dropout.p"], stopped["loss.temperature"], strict=True)
    assert dict(zip(points, stopped["stopped_at"], strict=True)) == expected
    assert stopped["dev"].isna().all() and len(results.runs) == 1 and "stopped at step 8" in str(results)
    assert len(list(Path("outputs").glob("runs/*/history.jsonl"))) == 8 and not list(Path("outputs").rglob("*.pt"))
    assert "1 done, 7 stopped" in simcse("status").out
    assert set(results.verdicts(baseline=stopped["arm"].iloc[0]).frame()["Verdict"]) == {"no verdict"}

    at_first = {point: next(row["dev"] for row in rows if row["step"] == 2) for point, rows in histories.items()}
    of_lr = sum(dev if point[0] == 0.01 else -dev for point, dev in at_first.items()) / 4
    assert results.effects.set_index("key").loc["train.lr", "effect"] == pytest.approx(abs(of_lr))

    steps_taken.clear()
    assert experiments.train(*longer, *GRID, prune=True).arms.equals(results.arms) and not steps_taken
    assert experiments.train(*longer, *GRID).arms["dev"].notna().all()
    assert runs.numbers("outputs") == runs.numbers("whole")


def test_a_pause_does_not_outlive_a_file_that_its_run_read(longer, steps_taken):
    Path("mine/pairs").mkdir(parents=True)
    Path("mine/pairs/tail.yaml").write_text("_target_: tail.add\n")
    Path("tail.py").write_text("def add(text, rng):\n    return text + open('word.txt').read()\n")
    for word in (" dog", " water"):
        Path("word.txt").write_text(word)
        steps_taken.clear()
        experiments.train(*longer, "pairs=tail", "dropout.p=0.05,0.3", prune=True, config_dir="mine")
        assert len(steps_taken) == 2 + 16


def test_a_point_that_diverges_loses_and_the_winner_is_still_confirmed(longer, monkeypatch):
    real = Trainer.step

    def step(self, batch):
        if self.settings.lr == 0.01:
            raise DivergedError("The loss is not finite")
        return real(self, batch)

    monkeypatch.setattr(Trainer, "step", step)
    with pytest.raises(experiments.CellsFailedError) as failed:
        experiments.train(*longer, "train.lr=0.001,0.01", "dropout.p=0.05,0.3", prune=True, confirm=2)
    search, confirmed = (failed.value.results[name] for name in failed.value.results)
    assert list(search.arms["failed"]) == [0, 0, 1, 1] and search.effects.empty
    assert confirmed.arms.set_index("arm").loc["winner", "train.lr"] == 0.001


def test_confirm_judges_on_fresh_seeds_and_the_test_sets_alone(quick, toy_data, no_images):
    real = [f"data.dir={toy_data}", "data.dev=stsb_dev", "eval.tasks=[sts16]", "report=true", "train.lr=0.003"]
    results = experiments.train(*quick, *real, "dropout.p=0,0.1,0.5", "loss.temperature=0.05,1", "seed=0,1", confirm=3)
    search, confirmed = (results[name] for name in results)
    assert "sts16" not in search.runs and not set(search.runs["seed"]) & set(confirmed.runs["seed"])
    best = search.arms.loc[search.arms["dev"].idxmax()]
    arms, scores = confirmed.arms.set_index("arm"), confirmed.runs.pivot(index="seed", columns="arm", values="sts16")
    keys = ["dropout.p", "loss.temperature"]
    assert list(arms.loc["winner", keys]) == list(best[keys]) and list(arms.loc["baseline", keys]) == [0.1, 0.05]
    [claim] = confirmed.claims.to_dict("records")
    assert claim["seeds"] == 3 and claim["difference"] == pytest.approx((scores["winner"] - scores["baseline"]).mean())

    stem = "outputs/reports/sweep-dropout.p-loss.temperature"
    in_search = [float(row["in the search"]) for row in runs.rows_of(f"{stem}-confirm.csv")]
    assert in_search == pytest.approx([best["dev"], search.arms.set_index(keys).loc[(0.1, 0.05), "dev"]])
    effects = {row["key"]: row for row in runs.rows_of(f"{stem}.effects.csv")}
    by_seed = search.runs.pivot_table("dev", "seed", "loss.temperature")
    assert float(effects["loss.temperature"]["p"]) == pytest.approx(ttest_rel(by_seed[0.05], by_seed[1]).pvalue)
    assert len(effects) == 3 and "What mattered" in Path(f"{stem}.md").read_text()
    assert len(search.chart("by-dropout-p").spec["data"]["values"]) == 6


def test_a_search_that_the_baseline_wins_has_nothing_to_compare(quick):
    results = experiments.train(*quick, "dropout.p=choice(0.1)", confirm=2)["sweep-dropout.p-confirm"]
    assert list(results.runs["arm"]) == ["baseline"] * 2 and results.claims.empty


def test_optuna_with_pruning_and_a_confirmation(longer, steps_taken, simcse, no_images):
    command = ["train", *longer, *SEARCH, "hydra.sweeper.n_trials=16", "prune=true", "confirm=2", "report=true"]
    assert "Steps: 144." in simcse(*command, "dry_run=true").out and not Path("outputs").exists()
    steps_taken.clear()
    out = simcse(*command).out
    assert len(steps_taken) == 2 * 40 + 4 * 16 and not re.search(r"\d{8}", out.replace(str(Path.cwd()), ""))
    search = experiments.load()["search-train.lr-dropout.p"]
    assert search.arms["stopped_at"].count() == 14 and search.effects["share"].sum() == pytest.approx(1)
    assert "stopped early" in search.pivot(rows="arm").latex()
    steps_taken.clear()
    simcse(*command)
    assert not steps_taken and len(runs.studies("outputs")) == 2


@pytest.fixture
def study(quick):
    Path("mine/study").mkdir(parents=True)
    Path("mine/study/s.yaml").write_text(STUDY)
    return partial(experiments.train, *quick, "study=s", config_dir="mine")


def looks_of(results):
    [claim] = judge_study(Comparer(results.studies["s"]))
    return claim.comparisons[0].difference.looks


def test_a_tuned_study_prunes_each_arms_search_and_never_its_table(study):
    Path("mine/study/s.yaml").write_text(f"{STUDY}tuning: {{seeds: [1], search: {{train.lr: [1e-3, 1e-2]}}}}")
    results = study("train.max_steps=8", "arms=[a,b]", seeds="auto", max_seeds=3, prune=True)
    assert list(results) == ["s"] and list(results.runs["seed"]) == [0, 2, 3] * 2
    stopped = experiments.load()["s-tuning"].arms.dropna(subset="stopped_at")
    assert [name[0] for name in stopped["arm"]] == ["a", "b"]


@pytest.fixture
def open_until_five(monkeypatch):
    runs.open_until_five_seeds(monkeypatch.setattr)


def test_auto_adds_seeds_to_the_arms_of_an_open_claim_alone(study, open_until_five, steps_taken):
    notes = " ".join(study(seeds="auto", max_seeds=7, dry_run=True).estimate.notes)
    assert "Cells to run: 9 to 17." in notes and not Path("outputs").exists()
    results = study(seeds="auto", max_seeds=7)
    assert list(results.arms["seeds"]) == [5, 5, 3] and looks_of(results) == Looks((3,), 7)
    steps_taken.clear()
    assert study(seeds="auto", max_seeds=7).arms.equals(results.arms) and not steps_taken
    assert len(runs.studies("outputs")) == 1


def test_auto_in_a_sweep_races_each_arm_against_the_best(quick, open_until_five):
    assert list(experiments.train(*quick, "dropout.p=0.1,0.3", seeds="auto").arms["seeds"]) == [5, 5]


def test_auto_after_fixed_seeds_counts_that_first_look(study, open_until_five):
    study(seeds=[0, 1, 2])
    assert looks_of(study(seeds="auto")) == Looks((3,), 3) and len(runs.studies("outputs")) == 2


def test_a_table_that_grew_by_hand_is_judged_more_strictly_than_the_same_runs_planned_at_once(study):
    study(seeds=[0], arms=["a", "b"])
    study(seeds=[0, 1, 2], arms=["a", "b"])
    grown = study(seeds=[3, 4], arms=["a", "b"])
    shutil.copytree("outputs/runs", "once/runs")
    once = study(seeds=[0, 1, 2, 3, 4], arms=["a", "b"], output_dir="once")
    assert looks_of(grown) == Looks((3,), 3) and looks_of(once) == Looks((), 5)
    [strict], [plain] = (results.claims.to_dict("records") for results in (grown, once))
    assert strict["difference"] == plain["difference"] and strict["low"] < plain["low"]
    assert "earlier look" in str(grown) and "earlier look" not in str(once)

    # Commands that were started together, as on two machines, gave nobody a look.
    for path in Path("outputs/studies").iterdir():
        path.write_text(json.dumps(json.loads(path.read_text()) | {"created": "2020-01-01T00:00:00+00:00"}))
    assert experiments.load().claims["low"][0] == plain["low"]


@pytest.mark.parametrize(
    ("words", "fact"),
    [
        ("study=dropout prune=true", "tuning"),
        ("study=dropout confirm=3", "tuning"),
        ("prune=true", "-m"),
        ("confirm=3 seed=0,1", "sweep"),
        ("seeds=auto", "two arms"),
        ("dropout.p=0,0.1 max_seeds=5", "seeds=auto"),
        ("dropout.p=0,0.1 seeds=auto max_seeds=2", "max_seeds"),
        ("dropout.p=0,0.1 seeds=auto prune=true", "confirm=N"),
        ("dropout.p=0,0.1 seeds=auto confirm=3", "same seeds"),
        ("dropout.p=0,0.1 seeds=auto seed=0,1", "not both"),
        ("dropout.p=0,0.1 confirm=1", "confirm"),
        ("dropout.p=0,0.1 prune=true,false", "swept"),
        ("dropout.p=0,0.1 prune=true post.kind=whitening", "post.kind"),
        ("dropout.p=0,0.1 prune=true eval.every=4", "eval.every=1"),
        ("dropout.p=0,0.1 confirm=2 data.test=absent.csv", "absent.csv"),
        ("hydra/sweeper=optuna dropout.p=interval(0,0.3) seeds=auto", "Optuna"),
    ],
)
def test_keys_that_cannot_go_together_are_refused_before_training(quick, words, fact):
    with pytest.raises(InputError, match=fact):
        experiments.train(*quick, *words.split())
    assert not Path("outputs/runs").exists()


def stored(output_dir):
    """Return all that a command left, but for its times."""
    studies = [{key: study[key] for key in ("name", "arms", "seeds")} for study in runs.studies(output_dir)]
    pauses = {path.parent.name: path.read_text() for path in Path(output_dir).glob("runs/*/paused.json")}
    return runs.numbers(output_dir), studies, pauses


@pytest.mark.slow
@pytest.mark.parametrize("search", [GRID, [*SEARCH, "hydra.sweeper.n_trials=10"]])
def test_a_kill_in_each_round_changes_nothing(simcse, longer, search):
    command = ["train", "-m", *longer, *search, "prune=true", "confirm=2"]
    # The rungs write 8, 4 and 2 pauses. Then come the survivor's result, and those of the confirmation.
    kills = [("paused", 3), ("studies", 1), ("checkpoint", 1), ("paused", 3), ("result", 0), ("result", 2)]
    for name, skip in kills:
        assert runs.finish(runs.start(command, partial(runs.die_while_writing, name, skip))) == -signal.SIGKILL
    simcse(*command)
    simcse(*command, "output_dir=unbroken")
    assert stored("outputs") == stored("unbroken")


@pytest.mark.slow
def test_a_kill_in_each_round_of_auto_changes_nothing(simcse, longer, open_until_five):
    Path("mine/study").mkdir(parents=True)
    Path("mine/study/s.yaml").write_text(STUDY)
    command = ["train", "--config-dir", "mine", *longer, "study=s", "seeds=auto", "max_seeds=7"]
    simcse(*command, "output_dir=unbroken")
    assert len(runs.results("unbroken")) == 13
    for name, skip in [("result", 4), ("studies", 1), ("result", 1), ("result", 1)]:
        assert runs.finish(runs.start(command, partial(runs.die_while_claims_are_open, name, skip))) == -signal.SIGKILL
    simcse(*command)
    assert stored("outputs") == stored("unbroken")


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["workers=2", "hydra/launcher=joblib", "hydra/launcher=submitit_local"])
def test_pruning_is_the_same_under_every_launcher(simcse, longer, launcher):
    command = ["train", "-m", *longer, "dropout.p=0.05,0.1,0.3", "eval.every=8", "prune=true"]
    simcse(*command, launcher)
    simcse(*command, "output_dir=here")
    assert stored("outputs") == stored("here") and len(runs.results("here")) == 2


def test_a_look_is_not_lost_when_another_arm_is_edited(study):
    study(seeds=[0, 1, 2])
    Path("mine/study/s.yaml").write_text(STUDY.replace("dropout.p=0.2", "dropout.p=0.25"))
    assert looks_of(study(seeds=[0, 1, 2, 3])) == Looks((3,), 3)


def test_an_unfinished_table_is_not_judged_as_if_it_had_planned_those_seeds_alone(study):
    study(seeds=[0, 1, 2], arms=["a", "b"])
    for folder in runs.folders("outputs"):
        if folder.result()["config"]["seed"] == 2:
            shutil.rmtree(folder.path)
    assert looks_of(experiments.load()) == Looks((), 3)


def test_auto_stays_the_first_command_when_it_is_repeated_after_fixed_seeds(study, monkeypatch):
    wanted = "experiments.analysis.more_seeds.seeds_wanted"
    monkeypatch.setattr(wanted, lambda *_: [])
    study(seeds="auto", arms=["a", "b"])
    study(seeds=[0, 1, 2, 3], arms=["a", "b"])
    monkeypatch.setattr(wanted, lambda *_: [(("a", "b"), 5)])
    looks = looks_of(study(seeds="auto", arms=["a", "b"]))
    assert looks.planned == 20 and 3 in looks.earlier


def test_the_winner_is_that_of_the_whole_table(quick):
    scores = experiments.train(*quick, "train.lr=0.001,0.003,0.01", "output_dir=all").arms.set_index("train.lr")["dev"]
    best, *others = scores.sort_values(ascending=False).index
    experiments.train(*quick, f"train.lr=choice({best})")
    results = experiments.train(*quick, f"train.lr={others[0]},{others[1]}", confirm=2)
    assert results["sweep-train.lr-confirm"].arms["train.lr"][0] == best


def test_pruning_hides_no_run_of_an_earlier_sweep(quick):
    experiments.train(*quick, "dropout.p=0.1,0.3", seed=0)
    experiments.train(*quick, "dropout.p=0.1,0.3", seed=1, prune=True)
    assert sorted(experiments.load().runs["seed"]) == [0, 0, 1]


def test_untrained_arms_have_effects_with_no_interval(quick):
    results = experiments.train(*quick, "loss.objective=none", "model.pooler=cls,mean", "seed=0,1,2")
    [effect] = results.effects.to_dict("records")
    assert effect["effect"] == pytest.approx(abs(results.arms["dev"].diff()[1]))
    assert (effect["p"], effect["low"], effect["seeds"]) == (None, None, 1)


def test_trials_that_draw_the_same_point_all_count_for_the_curve(quick):
    search = [*quick, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=12", "dropout.p=0.1,0.2,0.3"]
    results = experiments.train(*search)
    curve = results.chart("trials").spec["data"]["values"]
    assert len(curve) == 12 and curve[-1]["Score"] == pytest.approx(results.arms["dev"].max())


def test_optuna_passes_a_key_over_the_trials_that_lack_it_and_refuses_one_that_all_lack(quick):
    search = [*quick, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=6", "pairs=dropout,crop"]
    assert set(experiments.train(*search, "pairs.rate=interval(0.1,0.3)").arms["pairs.name"]) == {"dropout", "crop"}
    with pytest.raises(InputError, match=r"pairs\.rat\b"):
        experiments.train(*search, "pairs.rat=interval(0.1,0.3)")


def test_a_dry_run_allows_for_the_baseline_winning(quick):
    estimate = experiments.train(*quick, "dropout.p=0.1,0.3", confirm=3, dry_run=True).estimate
    assert "Cells to run: 5 to 8." in estimate.notes[0]
