"""Texts with labels, scored by the accuracy of a probe on their embeddings: SentEval's, or one that converges."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar, Literal

import numpy as np

from simcse_core.evaluation import metrics
from simcse_core.evaluation.base import Geometry, Scored, digest_of
from simcse_core.evaluation.probe_settings import MODES, SEED, Fits

PENALTIES = np.array([1e-5, 1e-4, 1e-3, 1e-2])
EARLY_STOPPING_SHARE = 0.05  # of the final fit's training rows
# Of the probe that converges. C is scikit-learn's inverse penalty, for features of unit length on average.
C, OUTER_FOLDS, MOST_ITERATIONS = 10, 5, 2000

Split = Literal["train", "dev", "test"]
Fitter = Callable[[Fits], np.ndarray]  # see `probe.fit_all`


@dataclass(frozen=True)
class Classification:
    """The splits that a task has decide the protocol.

    - train alone: nested cross-validation, in which every row is tested once;
    - train and test: cross-validation on train chooses the penalty;
    - all three: dev chooses it.

    In the mode "dev", the score is the accuracy that chose the penalty, and test rows are not looked at.
    """

    name: str
    texts: list[tuple[str, ...]]  # one or two texts for each row
    labels: list[int]  # counted from 0
    splits: list[Split]
    mode: Literal["test", "dev"] = "test"
    nested: bool = False  # score by nested cross-validation
    credit: str = ""
    converges: bool = False  # in place of SentEval's protocol; see `_by_converged_probe`
    subsets: dict[str, list[str]] = field(default_factory=dict, compare=False)
    label_names: list[str] = field(default_factory=list, compare=False)  # of each scored row
    kind: ClassVar[str] = "classification"
    threshold: ClassVar[float] = 0.5

    @property
    def sentences(self) -> list[str]:
        return [text for column in zip(*self.texts, strict=True) for text in column]

    @cached_property
    def scored_rows(self) -> np.ndarray:
        split = next(name for name in ("test", "dev", "train") if name in self.splits)
        return np.flatnonzero(self._rows_of(split))

    @property
    def items(self) -> list[frozenset[str]]:
        return list(map(frozenset, self.item_texts))

    @property
    def item_texts(self) -> list[tuple[str, ...]]:
        return [self.texts[row] for row in self.scored_rows]

    @property
    def gold(self) -> list[float]:
        """1 where another item has the same label, and so the item counts for alignment."""
        return (self._partners() != self.scored_rows).astype(float).tolist()

    @cached_property
    def digest(self) -> str:
        probe = ["converges"] if self.converges else []
        return digest_of(self.kind, self.texts, self.labels, self.splits, self.mode, self.nested, *probe)

    @property
    def chance(self) -> dict[str, float]:
        """The accuracy of always predicting the most common label of the training rows."""
        labels = np.array(self.labels)
        commonest = np.bincount(labels[self._rows_of("train")]).argmax()
        return {"Accuracy": 100 * float((labels[self.scored_rows] == commonest).mean())}

    def _rows_of(self, split: str) -> np.ndarray:
        return np.array(self.splits) == split

    def features(self, embeddings: np.ndarray) -> np.ndarray:
        """Return the embeddings without normalising them, or for two texts u and v, |u - v| and u * v."""
        if len(self.texts[0]) == 1:
            return embeddings
        u, v = np.split(embeddings, 2)
        return np.hstack([np.abs(u - v), u * v])

    def score(self, embeddings: np.ndarray, device: str = "cpu") -> Scored:
        from simcse_core.evaluation import probe  # it imports torch, which reading a task does not need

        if metrics.is_collapsed(embeddings):
            return Scored(None, np.zeros(len(self.scored_rows), np.float32))
        if self.converges:
            return self._by_converged_probe(self.features(embeddings))
        labels, mode = np.array(self.labels), MODES[self.mode]
        dev, test = self.run(partial(probe.fit_all, self.features(embeddings), labels, mode=mode, device=device))
        return test or dev

    def _by_converged_probe(self, features: np.ndarray) -> Scored:
        """Fit a logistic regression to its optimum, so that nearly equal embeddings get nearly equal scores.

        SentEval's stops early. On a few thousand rows, where it stops can move the score by more than training does.
        """
        from sklearn.linear_model import LogisticRegression

        labels, train = np.array(self.labels), self._rows_of("train")
        right = np.zeros(len(labels), np.float32)
        for tested in stratified_folds(labels, train, OUTER_FOLDS) if self.nested else [self._rows_of("test")]:
            learns = train & ~tested
            x = features.astype(np.float64) - features[learns].mean(0)
            x /= np.sqrt(np.square(x[learns]).sum(1).mean()) or 1
            if len(set(labels[learns])) > 1:  # otherwise the fold holds the only rows of the other labels
                answers = (
                    LogisticRegression(C=C, max_iter=MOST_ITERATIONS).fit(x[learns], labels[learns]).predict(x[tested])
                )
            else:
                answers = labels[learns][0]
            right[tested] = answers == labels[tested]
        return Scored(100 * float(right[self.scored_rows].mean(dtype=np.float64)), right[self.scored_rows])

    def run(self, fit: Fitter) -> tuple[Scored, Scored | None]:
        """Return the accuracy that chose the penalty, and the test accuracy. An item's prediction is 1 if correct.

        A problem is a set of training rows with a set of test rows. Nested cross-validation has one for each fold.
        """
        labels, folds, train = np.array(self.labels), MODES[self.mode].folds, self._rows_of("train")
        if self.nested:
            tested = stratified_folds(labels, train, folds)  # [problems, N]
            training = ~tested
        else:
            training, tested = train[None], self._rows_of("test")[None]
        if "dev" in self.splits:
            held_out = self._rows_of("dev")[None, None]
        else:
            held_out = np.stack([stratified_folds(labels, rows, folds) for rows in training])  # [problems, folds, N]

        chosen, correct = _choose_penalties(fit, training, held_out)
        dev = _accuracy(correct, held_out)
        if self.mode == "dev":
            return dev, None
        if "dev" not in self.splits:  # with a dev split, fitting again would repeat the chosen fit
            stopping = np.stack([_early_stopping_rows(rows) for rows in training])
            correct = fit(Fits(training & ~stopping, stopping, PENALTIES[chosen]))[:, None]
        return dev, _accuracy(correct, tested[:, None])

    def _partners(self) -> np.ndarray:
        """Pair each item with another row of its label, the same in every run, or with itself if there is none."""
        rows, rng = self.scored_rows, np.random.default_rng(SEED)
        labels, partners = np.array(self.labels)[rows], rows.copy()
        for label in np.unique(labels):
            ring = rng.permutation(np.flatnonzero(labels == label))
            partners[ring] = rows[np.roll(ring, 1)]
        return partners

    def geometry(self, embeddings: np.ndarray) -> Geometry:
        """Alignment is between rows with the same label. If a row has two texts, the first counts."""
        rows = self.scored_rows
        return Geometry.of(embeddings[rows], embeddings[self._partners()], np.array(self.gold) > 0, embeddings[rows])


def _choose_penalties(fit: Fitter, training: np.ndarray, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each problem's best penalty, and which rows its fits with that penalty get right: [problems, folds, N]."""
    problems, folds, rows = held_out.shape

    def for_each_penalty(masks: np.ndarray) -> np.ndarray:
        return np.tile(masks.reshape(-1, rows), (len(PENALTIES), 1))

    learns, penalties = training[:, None] & ~held_out, PENALTIES.repeat(problems * folds)
    correct = fit(Fits(for_each_penalty(learns), for_each_penalty(held_out), penalties))
    correct = correct.reshape(len(PENALTIES), problems, folds, rows)
    accuracies = (100 * (correct & held_out).sum(-1) / held_out.sum(-1)).mean(-1)
    chosen = accuracies.round(2).argmax(0)  # rounded as SentEval rounds them; a tie goes to the smallest penalty
    return chosen, correct[chosen, np.arange(problems)]


def _accuracy(correct: np.ndarray, judged: np.ndarray) -> Scored:
    """Both masks are [problems, folds, N]. The score is the mean over fits, as is that of a row which several judge."""
    hits, times = correct & judged, judged.sum((0, 1))
    by_row = hits.sum((0, 1))[times > 0] / times[times > 0]
    return Scored(100 * float((hits.sum(-1) / judged.sum(-1)).mean()), by_row.astype(np.float32))


def _early_stopping_rows(rows: np.ndarray) -> np.ndarray:
    indexes, part = np.flatnonzero(rows), np.zeros_like(rows)
    part[np.random.RandomState(SEED).permutation(indexes)[: max(1, int(EARLY_STOPPING_SHARE * len(indexes)))]] = True
    return part


def stratified_folds(labels: np.ndarray, rows: np.ndarray, folds: int) -> np.ndarray:
    """Divide the rows where `rows` is true into folds, and return a mask for each: [folds, N].

    These are the folds of scikit-learn's `StratifiedKFold`. That class refuses a task in which every label has fewer
    rows than there are folds, as a user's small task may.
    """
    fold_of, rng, assigned = np.full(len(labels), -1), np.random.RandomState(SEED), 0
    for label in dict.fromkeys(labels[rows].tolist()):  # in the order in which they appear
        members = np.flatnonzero(rows & (labels == label))
        fold_of[members] = rng.permutation(np.sort((assigned + np.arange(len(members))) % folds))
        assigned += len(members)
    return fold_of == np.arange(folds)[:, None]
