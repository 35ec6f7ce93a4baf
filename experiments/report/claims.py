"""Judge a study's claims."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from experiments.config import Claim
from experiments.report import stats
from experiments.report.view import View
from experiments.results import ArmResults, Spread
from experiments.store import Record
from simcse_core.data.tasks import TEST_TASKS, title_of
from simcse_core.seeding import stream_seed

GEOMETRY = ("alignment", "uniformity")
ON_DEV = ("dev", *GEOMETRY)  # the metrics that each stored checkpoint has
CHECKPOINTS = {"best": "selected checkpoint", "last": "last step"}
IF_THEY_STAND = "if the estimates stand"
NO_VERDICT = "no verdict"


@dataclass
class Comparison:
    """Is `higher` above `lower`?"""

    higher: str
    lower: str
    mean: float | None = None
    found: stats.Difference | None = None
    adjusted_p: float | None = None
    verdict: str = NO_VERDICT
    seeds_needed: int | None = None
    remark: str = ""

    @property
    def seeds_text(self) -> str:
        return str(self.found.seeds) if self.found else "-"

    @property
    def p_text(self) -> str:
        return "-" if self.adjusted_p is None else "<0.001" if self.adjusted_p < 0.001 else f"{self.adjusted_p:.3f}"


def _settling(seeds: int | None, what: str) -> str:
    return f"about {seeds} seeds would settle {what}" if seeds else f"more seeds would not settle {what}"


@dataclass
class Judged:
    text: str
    basis: str  # the metric, split and checkpoint
    digits: int
    comparisons: list[Comparison] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """A claim holds if all its comparisons do, and reverses if any does."""
        verdicts = {comparison.verdict for comparison in self.comparisons}
        if len(verdicts) == 1:
            return verdicts.pop()
        if verdicts == {"holds", NO_VERDICT}:
            return "holds where judged"
        return "reverses" if "reverses" in verdicts else "inconclusive"

    @property
    def summary(self) -> str:
        first, count = self.comparisons[0], len(self.comparisons)
        if self.verdict == NO_VERDICT:
            return first.remark
        if count == 1:
            outlook = first.remark and f"{IF_THEY_STAND}, {first.remark}"
            return "; ".join(filter(None, [self.estimate(first), f"p (Holm) {first.p_text}", outlook]))
        verdicts = Counter(comparison.verdict for comparison in self.comparisons)
        counted = f"of {count} comparisons, " + ", ".join(f"{verdict}: {n}" for verdict, n in sorted(verdicts.items()))
        needed = [c.seeds_needed for c in self.comparisons if c.verdict == "inconclusive"]
        if self.verdict != "inconclusive":
            return counted
        outlook = _settling(max(filter(None, needed)) if all(needed) else None, "them all")
        return f"{counted}; {IF_THEY_STAND}, {outlook}"

    def estimate(self, comparison: Comparison) -> str:
        def signed(value: float) -> str:
            return f"{value:+.{self.digits}f}"

        if comparison.mean is None:
            return "-"
        interval = f" [{', '.join(map(signed, comparison.found.interval))}]" if comparison.found else ""
        return signed(comparison.mean) + interval


class _Measure:
    """A metric of one run, and its values over bootstrap resamples that every run shares."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.sets: dict[str | None, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        self.kept: dict[tuple[str, str, str], np.ndarray] = {}

    def tasks(self, metric: str) -> list[str]:
        return {"avg": TEST_TASKS, "tests": self.view.study["tasks"]}.get(metric, [metric])

    def is_scored(self, result: Record, metric: str) -> bool:
        return metric in ON_DEV or set() < set(self.tasks(metric)) <= set(result["data"]["tests"])

    def can_resample(self, result: Record, metric: str, at: str) -> bool:
        """Not if the checkpoint's arrays were left out, as they are from many published runs."""
        return metric not in ON_DEV or f"{at}.predictions" in self.view.arrays(result)

    def value(self, result: Record, metric: str, at: str) -> float | None:
        if metric in ON_DEV:
            return result[at][metric]
        return Spread([result["scores"][task] for task in self.tasks(metric)]).mean

    def resampled(self, result: Record, metric: str, at: str) -> np.ndarray:
        if metric in ("avg", "tests"):
            return np.mean([self.resampled(result, task, at) for task in self.tasks(metric)], 0)
        if (key := (result["id"], metric, at)) not in self.kept:
            self.kept[key] = self._resample(result, metric, at)
        return self.kept[key]

    def _resample(self, result: Record, metric: str, at: str) -> np.ndarray:
        task = None if metric in ON_DEV else metric
        if task not in self.sets:
            record = self.view.gold(result, task)
            gold = np.array(record["gold"])
            counts = stats.resample_counts(len(gold), np.random.default_rng(stream_seed(0, task or "dev")))
            self.sets[task] = counts, stats.centred_ranks(gold, counts), gold > record["threshold"]
        (counts, ranks, close), arrays = self.sets[task], self.view.arrays(result)
        if metric == "uniformity":
            return stats.resampled_uniformity(arrays[f"{at}.closeness"], counts)
        if metric == "alignment":
            return stats.resampled_alignment(arrays[f"{at}.predictions"], close, counts)
        return stats.resampled_spearman(arrays[f"{task or at}.predictions"], ranks, counts)


def _matched(higher: ArmResults, lower: ArmResults) -> list[tuple[Record, Record]]:
    """Runs of the same seed. An arm in which nothing is random matches every seed."""
    any_seed = higher.spec["deterministic"] or lower.spec["deterministic"]
    return [
        (a, b) for a in higher.results for b in lower.results if any_seed or a["config"]["seed"] == b["config"]["seed"]
    ]


def _compare(view: View, measure: _Measure, names: tuple[str, str], metric: str, at: str) -> Comparison:
    arms = {arm.spec["name"]: arm for arm in view.arms}
    labels = [arms[name].spec["label"] if name in arms else name for name in names]
    comparison = Comparison(labels[0], labels[1])
    if not all(name in arms for name in names) or not (runs := _matched(*(arms[name] for name in names))):
        comparison.remark = "not run, or no seed is finished in both arms"
        return comparison
    higher, lower = (arms[name] for name in names)
    if any(arm.spec.get("provisional") for arm in (higher, lower)):
        comparison.remark = "the tuning grid is not finished"
        return comparison
    if not all(measure.is_scored(result, metric) for pair in runs for result in pair):
        comparison.remark = "the test sets were not scored"
        return comparison
    values = np.array([[measure.value(result, metric, at) for result in pair] for pair in runs], float)
    if np.isnan(values).any():
        comparison.remark = "the embeddings collapsed, so there is no score"
        return comparison
    by_seed = values[:, 0] - values[:, 1]
    comparison.mean = float(by_seed.mean())
    if any(state == "failed" for arm in (higher, lower) for state, _ in arm.states):
        comparison.remark = "a seed failed, and the others alone could flatter its arm"
    elif len(runs) == 1 and not (higher.spec["deterministic"] and lower.spec["deterministic"]):
        comparison.remark = "one seed, so seed noise is unknown"
    elif not all(measure.can_resample(result, metric, at) for pair in runs for result in pair):
        comparison.remark = f"a run has no stored predictions of the {CHECKPOINTS[at]}"
    else:
        resampled = [measure.resampled(a, metric, at) - measure.resampled(b, metric, at) for a, b in runs]
        comparison.found = stats.difference(by_seed, np.array(resampled))
    return comparison


def _basis(view: View, metric: str, at: str) -> str:
    dev = title_of(view.study["dev_set"])
    tests = "the mean of " * (len(view.study["tasks"]) > 1) + ", ".join(map(title_of, view.study["tasks"]))
    what = {"dev": dev, "avg": "the mean of the 7 test sets", "tests": tests} | {m: f"{m} on {dev}" for m in GEOMETRY}
    return f"{what.get(metric) or title_of(metric)}, {CHECKPOINTS[at]}"


def judge(view: View, claims: Sequence[Claim] | None = None) -> list[Judged]:
    """The study's own claims, or else these. Either is one family for Holm's correction."""
    measure, judged = _Measure(view), []
    distinct: dict[tuple[tuple[str, str], str, str], Comparison] = {}
    for claim in claims or map(Claim.model_validate, view.study["claims"]):
        metric, at = "dev" if claim.metric == view.study["dev_set"] else claim.metric, claim.checkpoint
        if metric == "dev" and view.study["grid"] and view.study["tasks"]:  # dev chose the settings, so it cannot judge
            metric, at = "avg" if set(view.study["tasks"]) == set(TEST_TASKS) else "tests", "best"
        judged.append(Judged(claim.text, _basis(view, metric, at), 3 if metric in GEOMETRY else 2))
        for names in claim.comparisons:
            if (key := (names, metric, at)) not in distinct:
                distinct[key] = _compare(view, measure, *key)
            judged[-1].comparisons.append(distinct[key])
    tested = [(comparison, comparison.found) for comparison in distinct.values() if comparison.found]
    for (comparison, found), p in zip(tested, stats.holm([found.p_value() for _, found in tested]), strict=True):
        comparison.adjusted_p, comparison.verdict = p, stats.verdict(found, p)
        if comparison.verdict == "inconclusive":
            comparison.seeds_needed = found.seeds_to_settle(stats.ALPHA / len(tested))
            comparison.remark = _settling(comparison.seeds_needed, "it")
    return judged


def agreement(view: View) -> str | None:
    """How our order of the arms compares with the paper's."""
    for task in (view.study["dev_set"], "avg"):
        both = [(arm.score(task).mean, arm.spec["paper"][task]) for arm in view.arms if task in arm.spec["paper"]]
        scored = [(ours, paper) for ours, paper in both if ours is not None]
        if (rho := stats.rank_correlation([ours for ours, _ in scored], [paper for _, paper in scored])) is not None:
            return f"Rank correlation of our {len(scored)} arms with the paper's: {rho:.2f} ({title_of(task)})."
    return None
