"""Texts with labels, scored by the accuracy of a probe on their embeddings, by SentEval's protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Literal

import numpy as np

from simcse_core.evaluation import metrics, probe
from simcse_core.evaluation.base import Geometry, Scored, digest_of

PENALTIES = np.array([1e-5, 1e-4, 1e-3, 1e-2])
HELD_OUT = 0.05  # of the rows of a last fit, to stop it

Split = Literal["train", "dev", "test"]
Fitter = Callable[[probe.Fits], np.ndarray]  # see `probe.fit_all`


@dataclass(frozen=True)
class Classification:
    """The splits that it has decide the protocol.

    - train alone: nested cross-validation, in which every row is tested once;
    - train and test: cross-validation on train chooses the penalty;
    - all three: dev chooses it.

    In the mode "dev", the score is the accuracy that chose the penalty, and test rows are not looked at.
    """

    name: str
    texts: list[tuple[str, ...]]  # one text a row, or two
    labels: list[int]  # counted from 0
    splits: list[Split]
    mode: Literal["test", "dev"] = "test"
    nested: bool = False
    credit: str = ""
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
        return [frozenset(self.texts[row]) for row in self.scored_rows]

    @property
    def gold(self) -> list[float]:
        """1 where another item has the same label, and so the item counts for alignment."""
        return (self._partners() != self.scored_rows).astype(float).tolist()

    @cached_property
    def digest(self) -> str:
        return digest_of(self.kind, self.texts, self.labels, self.splits, self.mode, self.nested)

    @property
    def chance(self) -> dict[str, float]:
        """That of always giving the label that is commonest among the rows to learn from."""
        labels = np.array(self.labels)
        commonest = np.bincount(labels[self._rows_of("train")]).argmax()
        return {"Accuracy": 100 * float((labels[self.scored_rows] == commonest).mean())}

    def _rows_of(self, split: str) -> np.ndarray:
        return np.array(self.splits) == split

    def features(self, embeddings: np.ndarray) -> np.ndarray:
        """The embeddings as they are, not normalised. Of two texts u and v: |u - v| and u * v."""
        if len(self.texts[0]) == 1:
            return embeddings
        u, v = np.split(embeddings, 2)
        return np.hstack([np.abs(u - v), u * v])

    def score(self, embeddings: np.ndarray, device: str = "cpu") -> Scored:
        if metrics.is_collapsed(embeddings):
            return Scored(None, np.zeros(len(self.scored_rows), np.float32))
        labels, mode = np.array(self.labels), probe.MODES[self.mode]
        dev, test = self.run(partial(probe.fit_all, self.features(embeddings), labels, mode=mode, device=device))
        return test or dev

    def run(self, fit: Fitter) -> tuple[Scored, Scored | None]:
        """The accuracy that chose the penalty, and that on test. An item's prediction is 1 if it was labelled rightly.

        A problem is a set of rows to learn from, and one to test on. Nested cross-validation has one for each fold.
        """
        labels, folds, train = np.array(self.labels), probe.MODES[self.mode].folds, self._rows_of("train")
        if self.nested:
            tested = stratified_folds(labels, train, folds)  # [problems, N]
            known = ~tested
        else:
            known, tested = train[None], self._rows_of("test")[None]
        if "dev" in self.splits:
            held_out = self._rows_of("dev")[None, None]
        else:
            held_out = np.stack([stratified_folds(labels, rows, folds) for rows in known])  # [problems, folds, N]

        chosen, right = _choose_penalties(fit, known, held_out)
        dev = _accuracy(right, held_out)
        if self.mode == "dev":
            return dev, None
        if "dev" not in self.splits:  # with a dev split, fitting again would repeat the chosen fit
            stopping = np.stack([_random_part(rows) for rows in known])
            right = fit(probe.Fits(known & ~stopping, stopping, PENALTIES[chosen]))[:, None]
        return dev, _accuracy(right, tested[:, None])

    def _partners(self) -> np.ndarray:
        """For each item, the row of another with its label, the same in every run; or its own, if there is none."""
        rows, rng = self.scored_rows, np.random.default_rng(probe.SEED)
        labels, partners = np.array(self.labels)[rows], rows.copy()
        for label in np.unique(labels):
            ring = rng.permutation(np.flatnonzero(labels == label))
            partners[ring] = rows[np.roll(ring, 1)]
        return partners

    def geometry(self, embeddings: np.ndarray) -> Geometry:
        """Alignment is between rows with the same label. Of a row with two texts, the first counts."""
        rows = self.scored_rows
        return Geometry.of(embeddings[rows], embeddings[self._partners()], np.array(self.gold) > 0, embeddings[rows])


def _choose_penalties(fit: Fitter, known: np.ndarray, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each problem's best penalty, and the right answers of its fits with that one: [problems, folds, N]."""
    problems, folds, rows = held_out.shape

    def for_each_penalty(masks: np.ndarray) -> np.ndarray:
        return np.tile(masks.reshape(-1, rows), (len(PENALTIES), 1))

    learns, penalties = known[:, None] & ~held_out, PENALTIES.repeat(problems * folds)
    right = fit(probe.Fits(for_each_penalty(learns), for_each_penalty(held_out), penalties))
    right = right.reshape(len(PENALTIES), problems, folds, rows)
    accuracies = (100 * (right & held_out).sum(-1) / held_out.sum(-1)).mean(-1)
    chosen = accuracies.round(2).argmax(0)  # rounded as SentEval rounds them; of equals, the smallest penalty
    return chosen, right[chosen, np.arange(problems)]


def _accuracy(right: np.ndarray, judged: np.ndarray) -> Scored:
    """Both are [problems, folds, N]. The score is the mean over the fits, and a row that several judge has theirs."""
    hits, times = right & judged, judged.sum((0, 1))
    by_row = hits.sum((0, 1))[times > 0] / times[times > 0]
    return Scored(100 * float((hits.sum(-1) / judged.sum(-1)).mean()), by_row.astype(np.float32))


def _random_part(rows: np.ndarray) -> np.ndarray:
    places, part = np.flatnonzero(rows), np.zeros_like(rows)
    part[np.random.RandomState(probe.SEED).permutation(places)[: max(1, int(HELD_OUT * len(places)))]] = True
    return part


def stratified_folds(labels: np.ndarray, rows: np.ndarray, folds: int) -> np.ndarray:
    """[folds, N]: share out the rows that are true. These are the folds of scikit-learn's `StratifiedKFold`."""
    fold_of, rng, dealt = np.full(len(labels), -1), np.random.RandomState(probe.SEED), 0
    for label in dict.fromkeys(labels[rows].tolist()):  # in the order in which they appear
        members = np.flatnonzero(rows & (labels == label))
        fold_of[members] = rng.permutation(np.sort((dealt + np.arange(len(members))) % folds))
        dealt += len(members)
    return fold_of == np.arange(folds)[:, None]
