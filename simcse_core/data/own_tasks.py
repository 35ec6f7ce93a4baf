"""Read a user's task of the kinds similarity, pairs and classification. Retrieval has a file of its own."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from simcse_core.data import sts
from simcse_core.data.columns import Columns
from simcse_core.data.splits import Row
from simcse_core.data.tables import read_rows, rows_of_all_splits
from simcse_core.data.text import YES_OR_NO, Reading, as_typed, plain
from simcse_core.data.transfer import Example, classification_of
from simcse_core.errors import InputError
from simcse_core.evaluation import ScoredPairs
from simcse_core.evaluation.classification import Classification, Split
from simcse_core.evaluation.pairs import LabelledPairs

MAX_ROWS, MAX_CLASSES = 100_000, 200  # of a classification task
FEWEST_ROWS = 20  # to learn from, so that no fold is empty
CLOSE_SHARE = 0.8  # of a scale: alignment uses the pairs above it, as those above 4 on STS-B's 0 to 5

OWN_COLUMNS = "`columns: [...]` in the task's file"
_FIRST, _SECOND, _ = sts.SCORED.names
LABELLED_PAIRS = Columns(
    [
        [*_FIRST, "#1 String", "premise", "anchor", "query"],
        [*_SECOND, "#2 String", "hypothesis", "document"],
        ["label", "is_duplicate", "duplicate", "match", "quality", "gold", "score"],
    ],
    3,
    OWN_COLUMNS,
)
LABELLED_TEXTS = Columns(
    [["text", "sentence", "review", "question", "utterance"], ["label", "class", "category", "intent", "target"]],
    2,
    OWN_COLUMNS,
)
AS_TEST = Reading(split="test")


def load_similarity(
    name: str,
    path: Path,
    columns: Sequence[str] | None,
    scale: tuple[float, float] | None,
    threshold: float | None,
    reading: Reading = AS_TEST,
) -> ScoredPairs:
    """Without a `scale`, any number is a score."""
    wanted = replace(sts.SCORED, setting=f"{OWN_COLUMNS}, or data.dev_columns=[...] for data.test")
    pairs = sts.read_scored_pairs(name, path, scale or (-math.inf, math.inf), wanted.named(columns), reading)
    lowest, highest = min(pairs.gold), max(pairs.gold)
    if threshold is None:
        threshold = lowest + CLOSE_SHARE * (highest - lowest)
    if highest <= threshold:
        raise InputError(f"{path} has no score above {threshold:g}, so no pairs for alignment. Lower `threshold`")
    return replace(pairs, threshold=threshold)


def load_labelled_pairs(
    name: str, path: Path, columns: Sequence[str] | None, reading: Reading = AS_TEST
) -> LabelledPairs:
    first, second, gold = [], [], []
    for number, (one, other, label) in whole_rows(path, LABELLED_PAIRS.named(columns), sts.MAX_PAIRS, reading):
        if plain(label) not in YES_OR_NO:
            raise InputError(
                f"{path}, line {number}: the label {label[:40]!r} is neither 0 nor 1. "
                "Graded scores make a task of `kind: similarity`"
            )
        first.append(one)
        second.append(other)
        gold.append(YES_OR_NO[plain(label)])
    if len(set(gold)) < 2:
        raise InputError(f"{path} needs pairs labelled 1 and pairs labelled 0")
    return LabelledPairs(name, first, second, gold)


def load_classification(
    name: str, path: Path, columns: Sequence[str] | None, train: Path | None, reading: Reading = AS_TEST
) -> Classification:
    """`path` has the rows that are scored. The probe learns from `train`, or from the train split of `path`.

    With neither, it learns from the scored rows too, by cross-validation.
    """
    wanted = (LABELLED_PAIRS if columns and len(columns) == 3 else LABELLED_TEXTS).named(columns)

    def read(file: Path, told: Reading) -> list[Example]:
        return [(tuple(texts), as_typed(label)) for _, (*texts, label) in whole_rows(file, wanted, MAX_ROWS, told)]

    scored = read(path, reading)
    splits = {split for *_, split in rows_of_all_splits(path, wanted, reading)}
    if not train and reading.split != "train" and {"train", reading.split} <= splits:
        train = path
    examples: dict[Split, list[Example]] = {"train": scored}
    if train:
        examples = {"train": read(train, replace(reading, split="train", may_be_test=False)), "test": scored}
    _check_spelling(f"{train} or {path}" if train and train != path else str(path), [*examples["train"], *scored])
    _check_can_learn(train or path, examples["train"])
    if train:
        _check_can_test(path, scored, train, examples["train"])
    to_learn = _without_scored_texts(examples["train"], scored if train else None)
    if left_out := len(examples["train"]) - len(to_learn):
        reading.warn(f"{left_out:,} rows of {(train or path).name} repeat a text that is scored, and are left out")
        _check_can_learn(train or path, to_learn)
        examples["train"] = to_learn
    return classification_of(name, examples, nested=not train, mode="test", credit="")


def _without_scored_texts(to_learn: list[Example], scored: list[Example] | None) -> list[Example]:
    """The probe must not have seen the answers. With no `scored`, every row is, in turn, so each text is kept once."""
    if scored is None:
        first_of_each: dict[tuple[str, ...], Example] = {}
        for example in to_learn:
            first_of_each.setdefault(example[0], example)
        return list(first_of_each.values())
    scored_texts = {texts for texts, _ in scored}
    return [example for example in to_learn if example[0] not in scored_texts]


def _check_can_learn(path: Path, examples: list[Example]) -> None:
    labels = list(dict.fromkeys(label for _, label in examples))
    if len(examples) < FEWEST_ROWS:
        raise InputError(f"{path} has {len(examples)} rows, and the probe needs at least {FEWEST_ROWS} to learn from")
    if len(labels) < 2:
        raise InputError(f"{path} has only the label {labels[0][:40]!r}, and needs at least two")
    if len(labels) > (most := min(MAX_CLASSES, len(examples) // 2)):
        raise InputError(f"{path} has {len(labels):,} different labels, past its limit of {most}. Is the column right?")


def _check_spelling(where: str, examples: list[Example]) -> None:
    spelt: dict[str, str] = {}
    for _, label in examples:
        loosely = unicodedata.normalize("NFKC", plain(label)).rstrip(".")
        if (other := spelt.setdefault(loosely, label)) != label:
            raise InputError(
                f"{where} has the labels {other[:40]!r} and {label[:40]!r}. If one class, spell them alike"
            )


def _check_can_test(path: Path, examples: list[Example], train: Path, known: list[Example]) -> None:
    labels = [label for _, label in examples]
    if unknown := sorted(set(labels) - {label for _, label in known}):
        raise InputError(f"{path} scores the label {unknown[0][:40]!r}, which no training row of {train} has")
    if len(set(labels)) == len(labels):
        raise InputError(f"{path} has {len(labels)} rows, and needs at least two with the same label")
    learnt = {texts for texts, _ in known}
    if (seen := sum(texts in learnt for texts, _ in examples)) > len(examples) / 2:
        raise InputError(f"{seen:,} of the rows of {path} are also in {train}. To cross-validate, leave `train` out")


def whole_rows(path: Path, columns: Columns, limit: int, reading: Reading) -> Iterator[Row]:
    """With their line numbers. Empty rows are passed over, and an empty cell is refused."""
    rows = (row for row in read_rows(path, columns, reading) if row[1])
    for count, (number, cells) in enumerate(rows, 1):
        if not all(cells):
            raise InputError(f"{path}, line {number}: a cell is empty")
        if count > limit:
            raise InputError(f"{path} has more than the limit of {limit:,} rows")
        yield number, cells
