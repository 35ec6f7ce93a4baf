"""Read scored sentence pairs: the standard STS sets, the shipped sample, or a user's own."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path

from simcse_core.data import hub
from simcse_core.data.rows.columns import LABELLED_PAIRS, SCORED, Columns
from simcse_core.data.rows.formats import format_of
from simcse_core.data.rows.splits import Row
from simcse_core.data.rows.tables import read_rows
from simcse_core.data.rows.text import (
    AS_TEST,
    MAX_LINE,
    STANDARD_FILE,
    YES_OR_NO,
    ReadOptions,
    check_limit,
    collapse_spaces,
    label_key,
    parse_number,
    read_lines,
)
from simcse_core.data.task_catalog import SAMPLE_DEV, TASKS
from simcse_core.errors import InputError, check_choice
from simcse_core.evaluation import ScoredPairs
from simcse_core.evaluation.pairs import LabelledPairs

MAX_PAIRS = 50_000
CLOSE_SHARE = 0.8  # of a scale: alignment uses the pairs above it, as those above 4 on STS-B's 0 to 5
OF_A_FILE = replace(SCORED, setting="data.dev_columns=[...]")  # that of data.dev or data.test
AS_DEV = ReadOptions(split="dev", may_be_test=True, is_task=True)
Pair = tuple[str, str, float]


def load_sts(task: str, data_dir: str | Path | None = None) -> ScoredPairs:
    """A standard set, from `data_dir/senteval` or else the paper's copy on the Hub. A year's subsets are joined."""
    check_choice("An STS task", task, TASKS)
    spec = TASKS[task]
    folder = hub.senteval(data_dir) / spec.folder
    pairs: list[Pair] = []
    for part, count in spec.counts.items():
        path = folder / part
        if task == "sickr":
            rows = read_rows(path, SCORED, STANDARD_FILE)
        elif task.startswith("stsb"):
            rows = _benchmark_rows(path)
        else:
            path = folder / f"STS.gs.{part}.txt"
            rows = _semeval_rows(folder / f"STS.input.{part}.txt", path)
        found = _parse(rows, path, (0, 5))
        if len(found) != count:
            raise InputError(
                f"{path} has {len(found)} scored pairs, and the standard has {count}: it is cut or altered"
            )
        pairs += found
    return _collect(task, pairs, spec.credit)


def load_scored_pairs(
    path: str | Path,
    scale: tuple[float, float],
    threshold: float,
    columns: Sequence[str] | None = None,
    reading: ReadOptions = AS_DEV,
) -> ScoredPairs:
    """A user's pairs, named after their file. Scores lie within `scale`; alignment uses those above `threshold`."""
    path = Path(path).expanduser()
    rows = scored_rows(path, OF_A_FILE.named(columns), reading)
    return graded_pairs(name_of(path), path, rows, scale, threshold, "data.dev_threshold")


def name_of(path: Path) -> str:
    """With a suffix, a file's name cannot be taken for that of a standard set."""
    return path.name if path.suffix else f"{path.name}.txt"


def scored_rows(path: Path, columns: Columns, reading: ReadOptions) -> list[Row]:
    """Read a table, or a file in STS-B's own form."""
    in_stsb_form = not (columns.chosen or reading.where) and _is_benchmark(path, reading.encoding)
    rows = _benchmark_rows(path, reading.encoding) if in_stsb_form else read_rows(path, columns, reading)
    whole = list(islice((row for row in rows if row[1]), MAX_PAIRS + 1))
    check_limit(path, len(whole), MAX_PAIRS, "pairs")
    return whole


def graded_pairs(
    name: str, path: Path, rows: list[Row], scale: tuple[float, float] | None, threshold: float | None, key: str
) -> ScoredPairs:
    """Without a `scale`, any number is a score. `key` is the setting that gives the `threshold`."""
    pairs = _parse(rows, path, scale or (-inf, inf))
    if len(scores := {score for *_, score in pairs}) < 2:
        raise InputError(f"{path} needs at least two different scores to be ranked")
    if threshold is None:
        threshold = min(scores) + CLOSE_SHARE * (max(scores) - min(scores))
    if max(scores) <= threshold:
        raise InputError(f"{path} has no score above {threshold:g}, so no pairs for alignment. Lower {key}")
    return replace(_collect(name, pairs, ""), threshold=threshold)


def load_sample_pairs() -> ScoredPairs:
    pairs = load_scored_pairs(hub.SAMPLE / "pairs.tsv", (0, 5), 4)
    return replace(pairs, name=SAMPLE_DEV, credit="Model-written and model-labelled; a demonstration")


def _collect(name: str, pairs: list[Pair], credit: str) -> ScoredPairs:
    first, second, gold = (list(column) for column in zip(*pairs, strict=True))
    return ScoredPairs(name, first, second, gold, credit=credit)


def _parse(rows: Iterable[Row], path: Path, scale: tuple[float, float]) -> list[Pair]:
    pairs: list[Pair] = []
    for number, (first, second, text) in (row for row in rows if row[1]):
        at = f"{path}, line {number}"
        if not (first and second):
            raise InputError(f"{at}: a sentence is empty")
        if (score := parse_number(text)) is None:
            raise InputError(f"{at}: the score {text[:40]!r} is not a number")
        if scale[1] >= 1000 and re.fullmatch(r"\d{1,3},\d{3}", text):
            remedy = "Write it without one, or state a scale that ends below 1000"
            raise InputError(f"{at}: the comma in {text} could mark decimals or thousands. {remedy}")
        if not scale[0] <= score <= scale[1]:
            raise InputError(f"{at}: the score {text[:40]} is outside the scale {scale[0]:g} to {scale[1]:g}")
        pairs.append((first, second, score))
    return pairs


def _is_benchmark(path: Path, encoding: str | None) -> bool:
    """Whether the first line is a row as STS-B has them: seven fields or more, of which the fourth is a row number."""
    if not path.is_file() or format_of(path) not in ("delimited", "text"):
        return False
    cells = next(filter(str.strip, read_lines(path, encoding, MAX_LINE)), "").split("\t")
    return len(cells) >= 7 and cells[3].isdigit()


def _benchmark_rows(path: Path, encoding: str | None = None) -> Iterator[Row]:
    """STS-B's own form: tabs, no header, no quoting, and on some rows two more fields that credit a source."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        cells = line.split("\t")
        if line.strip():
            if len(cells) < 7:
                raise InputError(f"{path}, line {number}: {len(cells)} fields, not 7: the file is cut or altered")
            score, first, second = map(collapse_spaces, cells[4:7])
            yield number, [first, second, score]


def _semeval_rows(sentences: Path, gold: Path) -> Iterator[Row]:
    """Two parallel files. A blank line of gold is a pair that was not scored."""
    lines = list(read_lines(sentences))
    for number, score in enumerate(map(collapse_spaces, read_lines(gold)), 1):
        if score:
            cells = lines[number - 1].split("\t") if number <= len(lines) else []
            if len(cells) < 2:
                raise InputError(f"{sentences}, line {number}: no pair of sentences here: the file is cut or altered")
            yield number, [collapse_spaces(cells[0]), collapse_spaces(cells[1]), score]
    if len(list(filter(str.strip, lines))) > len(list(read_lines(gold))):
        raise InputError(f"{sentences} has more lines than {gold.name}: one of them is cut or altered")


def load_similarity(
    name: str,
    path: Path,
    columns: Sequence[str] | None,
    scale: tuple[float, float] | None,
    threshold: float | None,
    reading: ReadOptions = AS_TEST,
) -> ScoredPairs:
    rows = scored_rows(path, SCORED.named(columns), reading)
    return graded_pairs(name, path, rows, scale, threshold, "`threshold`")


def load_labelled_or_graded(
    name: str,
    path: Path,
    columns: Sequence[str] | None,
    scale: tuple[float, float] | None,
    reading: ReadOptions = AS_TEST,
) -> ScoredPairs:
    """Read labelled pairs if every label is a yes or a no, and otherwise graded ones."""
    rows = scored_rows(path, OF_A_FILE.named(columns), reading)
    if all(label_key(cells[2]) in YES_OR_NO for _, cells in rows if cells[2]):
        return _labelled(name, path, rows)
    return graded_pairs(name, path, rows, scale, None, "`threshold`")


def load_labelled_pairs(
    name: str, path: Path, columns: Sequence[str] | None, reading: ReadOptions = AS_TEST
) -> LabelledPairs:
    return _labelled(name, path, scored_rows(path, LABELLED_PAIRS.named(columns), reading))


def _labelled(name: str, path: Path, rows: Iterable[Row]) -> LabelledPairs:
    pairs = []
    for number, (first, second, label) in rows:
        if not (first and second and label):
            raise InputError(f"{path}, line {number}: a cell is empty")
        if label_key(label) not in YES_OR_NO:
            remedy = "Graded scores make a task of `kind: similarity`"
            raise InputError(f"{path}, line {number}: the label {label[:40]!r} is neither 0 nor 1. {remedy}")
        pairs.append((first, second, YES_OR_NO[label_key(label)]))
    if len({label for *_, label in pairs}) < 2:
        raise InputError(f"{path} needs pairs labelled 1 and pairs labelled 0")
    firsts, seconds, gold = (list(column) for column in zip(*pairs, strict=True))
    return LabelledPairs(name, firsts, seconds, gold)
