"""Read SentEval's seven transfer tasks, as SentEval reads them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from simcse_core.data import hub
from simcse_core.data.rows.columns import LABELLED_PAIRS, LABELLED_TEXTS
from simcse_core.data.rows.tables import complete_rows, rows_of_all_splits
from simcse_core.data.rows.text import (
    AS_TEST,
    ReadOptions,
    collapse_spaces,
    label_key,
    normalize_label,
    read_lines,
)
from simcse_core.data.task_catalog import TRANSFER, TRANSFER_DEV_TASKS, TransferFile
from simcse_core.errors import InputError, check_choice
from simcse_core.evaluation.classification import Classification, Split

Example = tuple[tuple[str, ...], str]  # its text or texts, and its label

LABELS = {"trec": ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"]}  # the others have 0 and 1


def load_transfer(task: str, data_dir: str | Path | None = None) -> Classification:
    """From `data_dir/senteval`, or else the paper's copy on the Hub. "mr_dev" is MR in SentEval's dev mode."""
    check_choice("A transfer task", task, [*TRANSFER, *TRANSFER_DEV_TASKS])
    name = task.removesuffix("_dev")
    spec, is_dev = TRANSFER[name], task != name
    folder = hub.senteval(data_dir) / spec.folder
    examples: dict[Split, list[Example]] = {}
    for file in spec.files:
        if not (is_dev and file.split == "test"):
            examples.setdefault(file.split, []).extend(_read(name, folder / file.name, file))
    nested = all(file.split == "train" for file in spec.files)
    return classification_of(task, examples, nested, "dev" if is_dev else "test", spec.credit)


def classification_of(
    name: str, examples: Mapping[Split, Iterable[Example]], nested: bool, mode: Literal["test", "dev"], credit: str
) -> Classification:
    """Each split is sorted by its word counts and then by label, since SentEval draws its folds from that order."""

    def place(example: Example) -> tuple[list[int], str]:
        texts, label = example
        return [len(text.split()) for text in texts], label

    rows = [(split, *example) for split, own in examples.items() for example in sorted(own, key=place)]
    number_of = {label: number for number, label in enumerate(sorted({label for *_, label in rows}))}
    return Classification(
        name=name,
        texts=[texts for _, texts, _ in rows],
        labels=[number_of[label] for *_, label in rows],
        splits=[split for split, *_ in rows],
        mode=mode,
        nested=nested,
        credit=credit,
    )


def _read(task: str, path: Path, file: TransferFile) -> list[Example]:
    lines = list(enumerate(read_lines(path, TRANSFER[task].encoding), 1))
    if file.label is None:  # where a file is one class, an empty line is a row: CR and MPQA have some
        lines = [(number, line) for number, line in lines if line.strip()]
    if task == "mrpc":
        lines = lines[1:]  # the header
    if len(lines) != file.rows:
        raise InputError(f"{path} has {len(lines):,} rows, and the standard has {file.rows:,}: it is cut or altered")
    examples = []
    for number, line in lines:
        texts, label = ([line], file.label) if file.label else _parse(task, line.rstrip("\n"))
        if not texts or label not in LABELS.get(task, ["0", "1"]):
            raise InputError(f"{path}, line {number}: not a row of {TRANSFER[task].title}: the file is cut or altered")
        examples.append((tuple(map(collapse_spaces, texts)), label))
    return examples


def _parse(task: str, line: str) -> tuple[list[str], str]:
    """Its texts, or none if it is not a whole row; and its label."""
    if task == "trec":  # NUM:dist How far is it?
        labels, _, text = line.partition(" ")
        return [text] if text else [], labels.partition(":")[0]
    cells = line.split("\t")
    if task == "mrpc":  # the label, two ids and two texts
        return cells[3:] if len(cells) == 5 else [], cells[0]
    return cells[:1] if len(cells) == 2 else [], cells[-1].strip()


MAX_ROWS, MAX_CLASSES = 100_000, 200  # of a classification task


FEWEST_ROWS = 20  # to learn from, so that no fold is empty


def load_classification(
    name: str, path: Path, columns: Sequence[str] | None, train: Path | None, reading: ReadOptions = AS_TEST
) -> Classification:
    """`path` has the rows that are scored. The probe learns from `train`, or from the train split of `path`.

    With neither, it learns from the scored rows too, by cross-validation.
    """
    wanted = (LABELLED_PAIRS if columns and len(columns) == 3 else LABELLED_TEXTS).named(columns)

    def read(file: Path, told: ReadOptions) -> list[Example]:
        return [
            (tuple(texts), normalize_label(label)) for _, (*texts, label) in complete_rows(file, wanted, MAX_ROWS, told)
        ]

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
        if (other := spelt.setdefault(label_key(label), label)) != label:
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
