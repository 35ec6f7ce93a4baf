"""Read classification tasks: SentEval's seven transfer tasks, as SentEval reads them, or a user's labelled texts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from simcse_core.data import hub
from simcse_core.data.rows.cells import collapse_spaces, label_key, normalize_label
from simcse_core.data.rows.columns import LABELLED_PAIRS, LABELLED_TEXTS
from simcse_core.data.rows.tables import complete_rows, rows_of_all_splits, subsets_of_items
from simcse_core.data.rows.text import AS_TEST, ReadOptions, read_lines
from simcse_core.data.task_catalog import LABEL, TRANSFER, TRANSFER_DEV_TASKS, TransferFile
from simcse_core.errors import InputError, check_choice
from simcse_core.evaluation.classification import Classification, Split

MAX_ROWS, MAX_CLASSES = 100_000, 200
MIN_TRAIN_ROWS = 20  # so that no fold is empty
TREC_LABELS = ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"]  # the other transfer tasks have 0 and 1

Example = tuple[tuple[str, ...], str]  # one text or two, and the label


def load_transfer(task: str, data_dir: str | Path | None = None) -> Classification:
    """Read a transfer task from `data_dir/senteval`, or else from the Hub. "mr_dev" is MR in SentEval's dev mode."""
    check_choice("A transfer task", task, [*TRANSFER, *TRANSFER_DEV_TASKS])
    name = task.removesuffix("_dev")
    spec, is_dev = TRANSFER[name], task != name
    folder = hub.senteval(data_dir) / spec.folder
    examples: dict[Split, list[Example]] = {}
    for file in spec.files:
        if not (is_dev and file.split == "test"):
            examples.setdefault(file.split, []).extend(_read_transfer_file(name, folder / file.name, file))
    nested = all(file.split == "train" for file in spec.files)
    return _make_task(task, examples, nested, "dev" if is_dev else "test", spec.credit)


def _read_transfer_file(task: str, path: Path, file: TransferFile) -> list[Example]:
    lines = list(enumerate(read_lines(path, TRANSFER[task].encoding), 1))
    if file.label is None:  # in a file of one class, an empty line is a row: CR and MPQA have some
        lines = [(number, line) for number, line in lines if line.strip()]
    if task == "mrpc":
        lines = lines[1:]  # the header
    if len(lines) != file.rows:
        raise InputError(f"{path} has {len(lines):,} rows, and the standard has {file.rows:,}: it is cut or altered")
    examples = []
    for number, line in lines:
        texts, label = ([line], file.label) if file.label else _parse_transfer_line(task, line.rstrip("\n"))
        if not texts or label not in (TREC_LABELS if task == "trec" else ["0", "1"]):
            raise InputError(f"{path}, line {number}: not a row of {TRANSFER[task].title}: the file is cut or altered")
        examples.append((tuple(map(collapse_spaces, texts)), label))
    return examples


def _parse_transfer_line(task: str, line: str) -> tuple[list[str], str]:
    """Return the texts and the label. A line that is not a whole row gives no texts."""
    if task == "trec":  # NUM:dist How far is it?
        labels, _, text = line.partition(" ")
        return [text] if text else [], labels.partition(":")[0]
    cells = line.split("\t")
    if task == "mrpc":  # the label, two ids and two texts
        return cells[3:] if len(cells) == 5 else [], cells[0]
    return cells[:1] if len(cells) == 2 else [], cells[-1].strip()


def load_classification(
    name: str, path: Path, columns: Sequence[str] | None, train: Path | None, options: ReadOptions = AS_TEST
) -> Classification:
    """Read a user's task. `path` has the rows that are scored.

    The probe learns from `train`, or else from the train split of `path`, or else by cross-validation.
    """
    wanted = (LABELLED_PAIRS if columns and len(columns) == 3 else LABELLED_TEXTS).named(columns)

    def read(file: Path, options: ReadOptions) -> list[Example]:
        rows = complete_rows(file, wanted, MAX_ROWS, options)
        return [(tuple(texts), normalize_label(label)) for _, (*texts, label) in rows]

    scored = read(path, options)
    splits = {split for *_, split in rows_of_all_splits(path, wanted, options)}
    if not train and options.split != "train" and {"train", options.split} <= splits:
        train = path
    train_rows = read(train, replace(options, split="train", may_be_test=False)) if train else scored
    _check_spelling(f"{train} or {path}" if train and train != path else str(path), [*train_rows, *scored])
    _check_can_learn(train or path, train_rows)
    # The probe must not learn from a text that it is scored on. Cross-validation scores every row in turn.
    if train:
        _check_can_test(path, scored, train, train_rows)
        scored_texts = {texts for texts, _ in scored}
        kept = [example for example in train_rows if example[0] not in scored_texts]
    else:
        first_labels = dict(reversed(train_rows))
        kept = [(texts, first_labels[texts]) for texts in dict(train_rows)]
    if left_out := len(train_rows) - len(kept):
        options.warn(f"{left_out:,} rows of {(train or path).name} repeat a text that is scored, and are left out")
        _check_can_learn(train or path, kept)
    task = _make_task(name, {"train": kept, "test": scored if train else []}, nested=not train)
    # Subsets are stored and shared, and a label may be private. So labels go by number unless `subset` names them.
    numbered = {LABEL: [f"class {task.labels[row] + 1}" for row in task.scored_rows]}
    return replace(task, converges=True, subsets=numbered | subsets_of_items(task.item_texts, path, wanted, options))


def _check_spelling(location: str, examples: list[Example]) -> None:
    spellings: dict[str, str] = {}
    for _, label in examples:
        if (other := spellings.setdefault(label_key(label), label)) != label:
            both = f"{other[:40]!r} and {label[:40]!r}"
            raise InputError(f"{location} has the labels {both}. If they are one class, spell them alike")


def _check_can_learn(path: Path, examples: list[Example]) -> None:
    labels = list(dict.fromkeys(label for _, label in examples))
    if len(examples) < MIN_TRAIN_ROWS:
        raise InputError(
            f"{path} has {len(examples)} rows, and the probe needs at least {MIN_TRAIN_ROWS} to learn from"
        )
    if len(labels) < 2:
        raise InputError(f"{path} has only the label {labels[0][:40]!r}, and needs at least two")
    if len(labels) > (most := min(MAX_CLASSES, len(examples) // 2)):
        raise InputError(f"{path} has {len(labels):,} different labels, past its limit of {most}. Is the column right?")


def _check_can_test(path: Path, examples: list[Example], train: Path, train_rows: list[Example]) -> None:
    labels = [label for _, label in examples]
    if unknown := sorted(set(labels) - {label for _, label in train_rows}):
        raise InputError(f"{path} scores the label {unknown[0][:40]!r}, which no training row of {train} has")
    if len(set(labels)) == len(labels):
        raise InputError(f"{path} has {len(labels)} rows, and needs at least two with the same label")
    train_texts = {texts for texts, _ in train_rows}
    if (shared := sum(texts in train_texts for texts, _ in examples)) > len(examples) / 2:
        raise InputError(f"{shared:,} of the rows of {path} are also in {train}. To cross-validate, leave `train` out")


def _make_task(
    name: str,
    examples: Mapping[Split, Iterable[Example]],
    nested: bool,
    mode: Literal["test", "dev"] = "test",
    credit: str = "",
) -> Classification:
    """Sort each split by word counts and then by label, since SentEval draws its folds from that order."""

    def sort_key(example: Example) -> tuple[list[int], str]:
        texts, label = example
        return [len(text.split()) for text in texts], label

    rows = [(*example, split) for split in examples for example in sorted(examples[split], key=sort_key)]
    texts, labels, splits = zip(*rows, strict=True)
    numbers = {label: number for number, label in enumerate(sorted(set(labels)))}
    task = Classification(name, list(texts), [numbers[label] for label in labels], list(splits), mode, nested, credit)
    names = [labels[row] for row in task.scored_rows]
    return replace(task, subsets={LABEL: names}, label_names=names)
