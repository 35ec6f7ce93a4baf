"""Compare two arms on each slice of one set. `Comparer` makes each interval, as it does for a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from experiments.analysis.arms import ArmResults
from experiments.analysis.bootstrap import PartialSpearman, Resamples
from experiments.analysis.comparing import MOMENT_IN_WORDS, Comparer, Gap, Measure, paired_results
from experiments.analysis.slices import Slice, cues_of, divisions_of
from experiments.analysis.stats import ALPHA, FEWEST_ITEMS
from experiments.analysis.studies import StudyResults
from experiments.records.data import Gold, TaskFacts
from experiments.records.run import Moment, Result
from simcse_core.errors import InputError
from simcse_core.seeding import stream_seed

WHOLE = "whole"
WIDEST_GAP = 200.0  # between two correlations x 100
ROUNDING = 1e-3  # in points; a smaller gap may come from float32 alone


@dataclass(frozen=True)
class Estimate:
    """The first arm's value minus the second's."""

    mean: float
    interval: tuple[float, float] | None  # None if the arms cannot be tested

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies on that side of zero, and otherwise 0."""
        low, high = self.interval or (0.0, 0.0)
        return (low > 0) - (high < 0)


@dataclass(frozen=True)
class Finding:
    """Two arms on the whole set, on a slice, or on a cue."""

    title: str
    items: int
    means: tuple[float, float]  # of each arm, over the seeds that both have
    gap: Estimate
    beyond_rest: Estimate | None = None  # a slice's gap minus the mean gap of the other slices of its division


@dataclass(frozen=True)
class Sliced:
    whole: Finding
    slices: list[Finding]
    leans: list[Finding]  # each is titled by its cue
    left_out: list[Slice]  # too small to judge
    tests: int  # how many intervals were corrected together
    pairs: list[tuple[Result, Result]]
    unpaired_seeds: list[int]  # finished in one arm alone, and so not compared
    moments: tuple[Moment, Moment]  # the checkpoint of each arm
    why_untested: str
    is_limited_by_seeds: bool  # on the whole set, more noise comes from them than from the items


def default_set(study: StudyResults) -> str:
    """Return the set that the verdicts use: dev, or else the one test set of a study whose settings dev chose."""
    return study.record.tasks[0] if study.record.is_tuned and len(study.record.tasks) == 1 else "dev"


def as_one_model(arm: ArmResults, result: Result) -> ArmResults:
    """Return an arm that has this run alone and stands for its model, so that no noise of seeds applies to it."""
    [(named, cell)] = [pair for pair in zip(arm.record.cells, arm.cells, strict=True) if pair[0].id == result.id]
    record = arm.record.model_copy(update={"cells": [named], "deterministic": True, "pruning": None})
    return replace(arm, record=record, cells=[cell], provisional=False)


@dataclass(frozen=True)
class Predictions:
    """The stored predictions of a study's runs on one set. A test set has them only for the selected checkpoint."""

    study: StudyResults
    on: str  # "dev", or the name of a test set

    @property
    def facts(self) -> TaskFacts:
        return self.study.record.dev if self.on == "dev" else self.study.record.tests[self.on]

    def facts_in(self, result: Result) -> TaskFacts:
        """Return the set as this run recorded it, which may be under another file's name."""
        return result.data.dev if self.on == "dev" else result.data.tests[self.on]

    def are_scored(self, result: Result) -> bool:
        return (self.on == "dev" or self.on in result.data.tests) and self.facts_in(result).hash == self.facts.hash

    def score(self, result: Result, at: Moment) -> float | None:
        return result.at(at).dev if self.on == "dev" else result.scores[self.on]

    def of(self, result: Result, at: Moment) -> np.ndarray | None:
        """Return None if a slim copy left them out."""
        moment = "best" if result.at(at) == result.best else at
        return self.study.archive.folder_of(result).array(f"{moment if self.on == 'dev' else self.on}.predictions")


class _Values:
    """Computes every metric of a run at once, in each of some resamples."""

    def __init__(self, items: Resamples, divisions: list[list[Slice]], cues: Mapping[str, np.ndarray]) -> None:
        self.whole, self.divisions, self.cues = items, divisions, list(cues)
        self.parts = {piece: items.of_items(piece.items) for slices in divisions for piece in slices}
        self.leans = PartialSpearman(items, list(cues.values())) if cues else None

    def of(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        values = {WHOLE: self.whole.score(predictions)}
        for slices in self.divisions:
            scores = {piece: self.parts[piece].score(predictions[piece.items]) for piece in slices}
            for piece, score in scores.items():
                values[_on(piece)] = score
                if rest := [other for other in slices if other is not piece]:
                    sizes = [len(other.items) for other in rest]
                    values[_beyond_rest(piece)] = score - np.average([scores[other] for other in rest], 0, sizes)
        return values | (dict(zip(self.cues, self.leans.score(predictions), strict=True)) if self.leans else {})


def _on(piece: Slice) -> str:
    """Name a slice's metric. Its title would not do, since a user's subset may have any title."""
    return f"slice {id(piece)}"


def _beyond_rest(piece: Slice) -> str:
    return f"{_on(piece)}, beyond the rest"


class SliceMeasure(Measure):
    """A `Measure` whose metrics are the whole set, each slice, each slice beyond the rest, and the lean on each cue."""

    def __init__(self, predictions: Predictions, stored: Gold) -> None:
        super().__init__(predictions.study)
        self.predictions, kind = predictions, predictions.facts.kind
        # These are the verdicts' resamples, so the whole set gets their interval.
        self.items = Resamples(stored, kind, np.random.default_rng(stream_seed(0, predictions.on)))
        observed, divisions = self.items.as_observed(), divisions_of(stored, kind)
        self.left_out = [p for slices in divisions for p in slices if not _is_enough(observed.of_items(p.items))]
        self.divisions = [[piece for piece in slices if piece not in self.left_out] for slices in divisions]
        self.cues = cues_of(stored) if kind in ("similarity", "pairs") else {}
        self.observed, self._drawn = (_Values(items, self.divisions, self.cues) for items in (observed, self.items))
        self._observed_by_run: dict[tuple[str, Moment], dict[str, np.ndarray] | None] = {}
        self._drawn_by_run: dict[tuple[str, Moment], dict[str, np.ndarray]] = {}

    def _observed_of(self, result: Result, at: Moment) -> dict[str, np.ndarray] | None:
        if (key := (result.id, at)) not in self._observed_by_run:
            predictions = self.predictions.of(result, at)
            self._observed_by_run[key] = None if predictions is None else self.observed.of(predictions)
        return self._observed_by_run[key]

    def is_on_dev(self, metric: str) -> bool:
        return self.predictions.on == "dev"

    def is_scored(self, result: Result, metric: str) -> bool:
        return self.predictions.are_scored(result)

    def can_resample(self, result: Result, metric: str, at: Moment) -> bool:
        return self._observed_of(result, at) is not None

    def value(self, result: Result, metric: str, at: Moment) -> float | None:
        if (score := self.predictions.score(result, at)) is None or metric == WHOLE:
            return score
        observed = self._observed_of(result, at)
        return float(observed[metric][0]) if observed else None

    def resampled(self, result: Result, metric: str, at: Moment) -> np.ndarray:
        if (key := (result.id, at)) not in self._drawn_by_run:
            predictions = self.predictions.of(result, at)
            assert predictions is not None
            self._drawn_by_run[key] = self._drawn.of(predictions)
        return self._drawn_by_run[key][metric]

    def distinct_items(self, result: Result, metric: str) -> int:
        return self.items.distinct_items("dev")  # a slice with too few is left out

    def unseen(self, result: Result, metric: str) -> float:
        return 0.0  # only a test of equivalence needs it


def _is_enough(items: Resamples) -> bool:
    """Whether a slice can be judged. For a ranking, the items with the commonest gold score do not count."""
    gold = items.distinct_gold
    commonest = np.unique(gold, return_counts=True)[1].max() if items.kind in ("similarity", "pairs") else 0
    return len(gold) - commonest >= FEWEST_ITEMS


class Slicer:
    """Compares a study's arms on one set. Use one for all of them, so that each run is resampled only once."""

    def __init__(self, predictions: Predictions, at: Moment = "best", stored: Gold | None = None) -> None:
        """`stored` stands in for the set's record in the study's folder."""
        self.predictions, self.at, study = predictions, at, predictions.study
        self.stored = stored or study.archive.gold(predictions.facts)
        self.measure = SliceMeasure(predictions, self.stored)
        self._comparer = Comparer(study, self.measure)

    def compare(self, first: ArmResults, second: ArmResults) -> Sliced:
        """Raise `InputError` if the arms have no difference to show. Arms with one seed are compared as two models."""
        measure, at, pairs = self.measure, self.at, paired_results(first, second)
        moments = first.moment_for(at), second.moment_for(at)
        paired = {run.id for pair in pairs for run in pair}
        unpaired_seeds = sorted(run.config.seed for run in (*first.results, *second.results) if run.id not in paired)
        whole = self._comparer.gap(first, second, WHOLE, at)
        if whole.mean is None:
            raise InputError(f"Cannot compare {first.label} with {second.label}: {whole.why_untested}")
        for runs, moment in zip(zip(*pairs, strict=True), moments, strict=True):
            if not all(measure.can_resample(result, WHOLE, moment) for result in runs):
                missing = f"predictions of the {MOMENT_IN_WORDS[moment]}"
                raise InputError(f"This slim copy has no {missing}. Give the folder that it was copied from")
        if len(pairs) == 1 and not (first.has_failed_seeds or second.has_failed_seeds):
            first, second = map(as_one_model, (first, second), pairs[0])
            whole = self._comparer.gap(first, second, WHOLE, at)
        with_a_rest = [piece for slices in measure.divisions if len(slices) > 1 for piece in slices]
        of_slices, of_leans = sum(map(len, measure.divisions)) + len(with_a_rest), len(measure.cues)

        def estimate(metric: str, unseen: float = 0.0) -> Estimate:
            """The slices and the few leans have half of alpha each, so that the many slices do not drown a lean."""
            share = ALPHA / 2 if of_slices and of_leans else ALPHA
            alpha = share / (of_leans if metric in measure.cues else of_slices)
            return _estimate(self._comparer.gap(first, second, metric, at), alpha, unseen)

        def means(metric: str) -> tuple[float, float]:
            values = np.array([list(map(measure.value, pair, [metric, metric], moments)) for pair in pairs])
            return float(values[:, 0].mean()), float(values[:, 1].mean())

        def finding(piece: Slice) -> Finding:
            unseen = measure.observed.parts[piece].unseen
            beyond_rest = estimate(_beyond_rest(piece), unseen) if piece in with_a_rest else None
            return Finding(piece.title, len(piece.items), means(_on(piece)), estimate(_on(piece), unseen), beyond_rest)

        items, found = len(self.stored.gold), whole.difference
        return Sliced(
            whole=Finding("All", items, means(WHOLE), _estimate(whole, ALPHA)),
            slices=[finding(piece) for slices in measure.divisions for piece in slices],
            leans=[Finding(cue, items, means(cue), estimate(cue)) for cue in measure.cues],
            left_out=measure.left_out,
            tests=of_slices + of_leans,
            pairs=pairs,
            unpaired_seeds=unpaired_seeds,
            moments=moments,
            why_untested=whole.why_untested,
            is_limited_by_seeds=bool(found and found.error_from_seeds**2 > found.shared_variance),
        )

    def predictions_of(self, sliced: Sliced) -> list[list[np.ndarray]]:
        """Return, for each of the two arms, the predictions of each of its runs that was compared."""
        sides = zip(zip(*sliced.pairs, strict=True), sliced.moments, strict=True)
        return [[found for run in runs if (found := self.predictions.of(run, at)) is not None] for runs, at in sides]


def _estimate(gap: Gap, alpha: float, unseen: float = 0.0) -> Estimate:
    """The interval reaches at least `unseen` to each side, since two arms may agree on every item of a small slice."""
    assert gap.mean is not None
    if gap.difference is None:
        return Estimate(gap.mean, None)
    widest = max(WIDEST_GAP, abs(gap.mean))  # few seeds can give limits that no two scores could differ by
    half_width = max(gap.difference.half_width(alpha), unseen, ROUNDING)
    return Estimate(gap.mean, (max(gap.mean - half_width, -widest), min(gap.mean + half_width, widest)))
