"""Read a user's task of the kinds similarity, pairs and classification. Retrieval has a file of its own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from simcse_core.data import sts
from simcse_core.data.layouts import LABELLED_PAIRS, LABELLED_TEXTS, SCORED, Columns
from simcse_core.data.splits import Row
from simcse_core.data.tables import read_rows, rows_of_all_splits
from simcse_core.data.text import YES_OR_NO, Reading, as_typed, check_limit, plain
from simcse_core.data.transfer import Example, classification_of
from simcse_core.errors import InputError
from simcse_core.evaluation import ScoredPairs
from simcse_core.evaluation.classification import Classification, Split
from simcse_core.evaluation.pairs import LabelledPairs

MAX_ROWS, MAX_CLASSES = 100_000, 200  # of a classification task
FEWEST_ROWS = 20  # to learn from, so that no fold is empty
AS_TEST = Reading(split="test", is_of_a_task=True)


def load_similarity(
    name: str,
    path: Path,
    columns: Sequence[str] | None,
    scale: tuple[float, float] | None,
    threshold: float | None,
    reading: Reading = AS_TEST,
) -> ScoredPairs:
    rows = sts.scored_rows(path, SCORED.named(columns), reading)
    return sts.graded_pairs(name, path, rows, scale, threshold, "`threshold`")


def load_either(
    name: str, path: Path, columns: Sequence[str] | None, scale: tuple[float, float] | None, reading: Reading = AS_TEST
) -> ScoredPairs:
    """Read labelled pairs if every label is a yes or a no, and otherwise graded ones."""
    rows = sts.scored_rows(path, sts.OF_A_FILE.named(columns), reading)
    if all(plain(cells[2]) in YES_OR_NO for _, cells in rows if cells[2]):
        return _labelled(name, path, rows)
    return sts.graded_pairs(name, path, rows, scale, None, "`threshold`")


def load_labelled_pairs(
    name: str, path: Path, columns: Sequence[str] | None, reading: Reading = AS_TEST
) -> LabelledPairs:
    return _labelled(name, path, sts.scored_rows(path, LABELLED_PAIRS.named(columns), reading))


def _labelled(name: str, path: Path, rows: Iterable[Row]) -> LabelledPairs:
    pairs = []
    for number, (first, second, label) in rows:
        if not (first and second and label):
            raise InputError(f"{path}, line {number}: a cell is empty")
        if plain(label) not in YES_OR_NO:
            remedy = "Graded scores make a task of `kind: similarity`"
            raise InputError(f"{path}, line {number}: the label {label[:40]!r} is neither 0 nor 1. {remedy}")
        pairs.append((first, second, YES_OR_NO[plain(label)]))
    if len({label for *_, label in pairs}) < 2:
        raise InputError(f"{path} needs pairs labelled 1 and pairs labelled 0")
    firsts, seconds, gold = (list(column) for column in zip(*pairs, strict=True))
    return LabelledPairs(name, firsts, seconds, gold)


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
        if (other := spelt.setdefault(plain(label), label)) != label:
            raise InputError(f"{where} has the labels {other[:40]!r} and {label[:40]!r}. If one, spell them alike")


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
        check_limit(path, count, limit, "rows")
        yield number, cells
