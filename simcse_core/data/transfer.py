"""Read SentEval's seven transfer tasks, as SentEval reads them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from simcse_core.data import hub
from simcse_core.data.tasks import TRANSFER, TRANSFER_DEV_TASKS, TransferFile
from simcse_core.data.text import read_lines, tidy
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
        examples.append((tuple(map(tidy, texts)), label))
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
