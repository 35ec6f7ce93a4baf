"""Slices agree with scipy and scikit-learn, find a planted fault, and raise few false alarms."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

import experiments
from experiments.analysis.bootstrap import PartialSpearman, Resamples
from experiments.analysis.slice_comparing import Predictions, Slicer, as_one_model
from experiments.analysis.slices import divisions_of
from experiments.records.data import Gold, TaskFacts
from experiments.records.features import Subsets, features_of

SOURCES = ["forum", "news", "rare"]


@pytest.fixture(scope="module")
def study(quick, tmp_path_factory):
    """Three arms of three seeds, whose predictions each test replaces with its own."""
    folder = tmp_path_factory.mktemp("slicing")
    [study] = experiments.train(*quick, "dropout.p=0.1,0.2,0.3", "seed=0,1,2", f"output_dir={folder}").studies.values()
    return study


@dataclass(frozen=True)
class Invented(Predictions):
    kind: str = "similarity"
    by_run: dict = field(default_factory=dict)

    @property
    def facts(self):
        return TaskFacts(name="invented", rows=0, hash=self.study.record.dev.hash, sentences_in_train=0, kind=self.kind)

    def of(self, result, at):
        return self.by_run[result.id]


def invent_set(kind, rng, items=600):
    quality = rng.integers(21, size=items) / 4
    gold = {"similarity": quality, "pairs": quality > 3}.get(kind, np.ones(items))
    features = {"length": rng.integers(3, 30, items)}
    if kind in ("similarity", "pairs"):
        overlap = (12 * quality + rng.integers(40, size=items)).astype(int)
        features |= {"length_gap": rng.poisson(3, items), "overlap": overlap}
    return Gold(
        name="invented",
        credit="",
        threshold=0.5,
        gold=gold.astype(float).tolist(),
        features={name: values.tolist() for name, values in features.items()},
        subsets={"source": Subsets.of(rng.choice(SOURCES, items, p=[0.6, 0.32, 0.08]).tolist())},
    )


def invent_runs(study, stored, kind, rng, noise_of_first=1.0, added_to_first=0.0, luck=1):
    """Errors come from the item, from the arm on that item, and from the seed, whose `luck` moves a run's quality."""
    gold, length = np.array(stored.gold), np.array(stored.features["length"])
    signal, of_items = (gold - gold.mean()) / (gold.std() or 1), rng.normal(0, 0.6, len(gold))
    by_run = {}
    for i, arm in enumerate(study.arms):
        of_arm = rng.normal(0, 0.3, len(gold))
        for result in arm.results:
            noise = (of_items + of_arm + rng.normal(0, 0.2, len(gold))) * rng.normal(1, 0.02 * luck)
            noise += rng.normal(0, 0.002 * luck) * length
            value = signal + (noise * noise_of_first + added_to_first if i == 0 else noise)
            as_scores = {"classification": value < 0.7, "retrieval": (0.6 - value).clip(0, 1)}
            by_run[result.id] = as_scores.get(kind, value).astype(np.float32)
    return by_run


def compare(study, stored, kind, by_run, as_runs=False):
    sides = [as_one_model(arm, arm.results[0]) if as_runs else arm for arm in study.arms[:2]]
    return Slicer(Invented(study, "dev", kind, by_run), stored=stored).compare(*sides)


def alarms(sliced):
    found = [(one.title, one.gap.sign) for one in (*sliced.slices, *sliced.leans)]
    found += [(f"{one.title}, against the rest", one.beyond_rest.sign) for one in sliced.slices if one.beyond_rest]
    return {title: sign for title, sign in found if sign}


def partial_spearman(x, y, given):
    precision = np.linalg.inv(stats.spearmanr(np.c_[x, y, given]).statistic)
    return -100 * precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])


ORACLES = {
    "similarity": lambda predictions, gold: 100 * stats.spearmanr(predictions, gold).statistic,
    "pairs": lambda predictions, gold: 100 * average_precision_score(gold, predictions),
    "retrieval": lambda predictions, gold: 100 * predictions.astype(float).mean(),
    "classification": lambda predictions, gold: 100 * predictions.astype(float).mean(),
}


@pytest.mark.parametrize("kind", ORACLES)
def test_slices_agree_with_other_libraries(study, kind):
    rng = np.random.default_rng(0)
    stored = invent_set(kind, rng)
    by_run, gold = invent_runs(study, stored, kind, rng), np.array(stored.gold)
    sliced = compare(study, stored, kind, by_run)
    found = {one.title: one for one in (*sliced.slices, *sliced.leans)}

    def means(statistic):
        return [np.mean([statistic(by_run[result.id]) for result in arm.results]) for arm in study.arms[:2]]

    length, gaps, sizes = np.array(stored.features["length"]), [], []
    bands = [title for title in found if title.startswith("Length:")]
    for title in bands:
        low, high = (int(word) for word in title.split() if word.isdigit())
        chosen = (low <= length) & (length <= high)
        a, b = means(lambda predictions, chosen=chosen: ORACLES[kind](predictions[chosen], gold[chosen]))
        assert (found[title].items, *found[title].means, found[title].gap.mean) == pytest.approx(
            (sum(chosen), a, b, a - b)
        )
        gaps, sizes = [*gaps, a - b], [*sizes, sum(chosen)]
    assert len(bands) == 3 and sum(sizes) == len(gold)
    assert found[bands[0]].beyond_rest.mean == pytest.approx(gaps[0] - np.average(gaps[1:], weights=sizes[1:]))
    if kind in ("similarity", "pairs"):
        overlap = stored.features["overlap"]
        assert found["shared words"].means == pytest.approx(means(lambda own: partial_spearman(own, overlap, gold)))
    else:
        assert not sliced.leans


def test_a_resample_of_a_slice_or_a_lean_is_the_statistic_of_the_items_that_were_drawn():
    rng = np.random.default_rng(1)
    stored = invent_set("similarity", rng, items=80)
    gold, overlap = np.array(stored.gold), np.array(stored.features["overlap"])
    predictions, odd = (gold + rng.normal(size=80)).round(1), np.arange(1, 80, 2)
    items = Resamples(stored, "similarity", rng)
    of_slice, [leans] = (
        items.of_items(odd).score(predictions[odd]),
        PartialSpearman(items, [overlap]).score(predictions),
    )
    for resample in (0, 7, 499):
        drawn = np.arange(80).repeat(items.blocks[0][resample])
        assert leans[resample] == pytest.approx(partial_spearman(predictions[drawn], overlap[drawn], gold[drawn]))
        drawn = drawn[drawn % 2 == 1]
        assert of_slice[resample] == pytest.approx(ORACLES["similarity"](predictions[drawn], gold[drawn]))


def test_the_interval_of_two_runs_is_scipys_bootstrap_at_the_corrected_level(study):
    rng = np.random.default_rng(2)
    stored = invent_set("retrieval", rng)
    by_run = invent_runs(study, stored, "retrieval", rng)
    sliced = compare(study, stored, "retrieval", by_run, as_runs=True)
    first, second = (by_run[arm.results[0].id] for arm in study.arms[:2])
    forum = 100 * (first - second)[np.array(stored.subsets["source"].of_items) == 0]
    # Three sources and three lengths, each against zero and against the rest, make 12 tests.
    error = stats.bootstrap([forum], np.mean, n_resamples=2000, method="basic", rng=0).standard_error
    low, high = sliced.slices[0].gap.interval
    assert (high - low) / 2 == pytest.approx(stats.norm.isf(0.025 / 12) * error, rel=0.1)


@pytest.mark.parametrize("kind", ORACLES)
def test_an_arm_that_is_worse_only_on_long_sentences_is_found(study, kind):
    rng = np.random.default_rng(3)
    stored = invent_set(kind, rng, items=900)
    is_long = np.array(stored.features["length"]) > 20
    fault = {"added_to_first": 0.7 * is_long}
    if kind in ("similarity", "pairs"):
        fault = {"noise_of_first": np.where(is_long, 2.5, 1)}
    sliced = compare(study, stored, kind, invent_runs(study, stored, kind, rng, **fault))
    short, middling, long = (one for one in sliced.slices if one.title.startswith("Length:"))
    assert (short.gap.sign, middling.gap.sign, long.gap.sign, long.beyond_rest.sign) == (0, 0, -1, -1)
    # Every other slice has long sentences too, so it may be worse, but it does not stand out.
    assert all(title.startswith("Length:") for title in alarms(sliced) if title.endswith("the rest"))


def test_an_arm_that_scores_by_length_across_slices_is_seen_in_its_lean_and_in_no_band_of_length(study):
    rng = np.random.default_rng(4)
    stored = invent_set("similarity", rng)
    bands = next(slices for slices in divisions_of(stored, "similarity") if slices[0].by == "Length gap")
    penalty = np.zeros(len(stored.gold))
    penalty[bands[-1].items] = -0.6
    found = alarms(compare(study, stored, "similarity", invent_runs(study, stored, "similarity", rng, 1, penalty)))
    assert found["equal lengths"] == 1 and not {"long texts", "shared words"} & found.keys()
    assert not [title for title in found if title.startswith("Length gap") and not title.endswith("the rest")]


def test_arms_that_agree_on_a_small_slice_do_not_get_an_interval_of_no_width(study):
    stored = invent_set("classification", np.random.default_rng(5))
    sliced = compare(study, stored, "classification", {run.id: np.ones(600, np.float32) for run in study.results})
    assert [one.gap.interval for one in sliced.slices] == [(-300 / one.items, 300 / one.items) for one in sliced.slices]


def test_a_slice_with_few_items_or_one_gold_score_is_left_out(study):
    rng = np.random.default_rng(6)
    subsets = Subsets.of(["few"] * 20 + ["flat"] * 100 + ["fine"] * 100)
    gold = [*range(20), *[3] * 100, *range(100)]
    stored = Gold(name="", credit="", threshold=0, gold=gold, subsets={"topic": subsets})
    sliced = compare(study, stored, "similarity", {run.id: rng.random(220) for run in study.results})
    assert {"Topic: few", "Topic: flat"} <= {piece.title for piece in sliced.left_out}
    [fine] = (one for one in sliced.slices if one.title.startswith("Topic"))
    assert fine.title == "Topic: fine" and fine.beyond_rest is None


@pytest.mark.parametrize("seed", range(20))
def test_bands_hold_each_item_once_and_never_part_equal_values(seed):
    rng = np.random.default_rng(seed)
    values = rng.poisson(rng.choice([0.01, 0.5, 9]), rng.integers(2, 400))
    stored = Gold(name="", credit="", threshold=0, gold=[1] * len(values), features={"length": values.tolist()})
    for bands in divisions_of(stored, "retrieval"):
        assert sorted(np.concatenate([band.items for band in bands])) == list(range(len(values)))
        assert all(values[a.items].max() < values[b.items].min() for a, b in pairwise(bands))


def test_features_by_hand():
    pairs = [("A dog runs.", "the DOG, the cat and a bird"), ("猫が寝る", "猫"), ("हिन्दी भाषा", "हिन्दी"), ("...", "a")]
    expected = {"length": [5, 3, 2, 1], "length_gap": [4, 3, 1, 1], "overlap": [67, 100, 100, 0]}
    assert features_of("similarity", pairs) == expected
    assert features_of("retrieval", pairs[:1]) == {"length": [3], "overlap": [67]}
    assert features_of("classification", [("one two",)]) == {"length": [2]}


def test_a_subset_is_named_only_by_a_short_common_value():
    values = ["news"] * 10 + ["word " * 20] * 10 + ["/home/ann/mail.txt"] * 10 + ["Ann's own sentence"] * 9
    assert Subsets.of(values).names == ["(value 1)", "news", "(value 3)", "(other)"]
    assert Subsets.of(values).of_items == [1] * 10 + [2] * 10 + [0] * 10 + [3] * 9


@pytest.mark.slow
@pytest.mark.parametrize("as_runs", [False, True], ids=["arms", "runs"])
@pytest.mark.parametrize("kind", ORACLES)
def test_equal_arms_seldom_show_anything(study, kind, as_runs):
    rng, tables, with_an_alarm = np.random.default_rng(7), 300, 0
    for _ in range(tables):
        stored = invent_set(kind, rng)
        by_run = invent_runs(study, stored, kind, rng, luck=0 if as_runs else 1)  # a lucky run truly is a better model
        with_an_alarm += bool(alarms(compare(study, stored, kind, by_run, as_runs)))
    print(
        f"\n{kind}, {'two runs' if as_runs else 'three seeds'}: {with_an_alarm / tables:.1%} of tables show something"
    )
    assert stats.binomtest(with_an_alarm, tables, 0.05, alternative="greater").pvalue > 0.05
