"""Read tasks of sentence pairs, graded or labelled 0 and 1: the standard STS sets, the sample, or a user's file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path

from simcse_core.data import hub
from simcse_core.data.rows.cells import YES_OR_NO, collapse_spaces, label_key, parse_number, parse_yes_or_no
from simcse_core.data.rows.columns import LABELLED_PAIRS, SCORED, Columns
from simcse_core.data.rows.formats import format_of
from simcse_core.data.rows.splits import Row
from simcse_core.data.rows.tables import read_rows, read_subsets
from simcse_core.data.rows.text import AS_DEV, AS_TEST, MAX_LINE, STANDARD_FILE, ReadOptions, check_limit, read_lines
from simcse_core.data.task_catalog import SAMPLE_DEV, TASKS
from simcse_core.errors import InputError, check_choice
from simcse_core.evaluation import ScoredPairs
from simcse_core.evaluation.pairs import LabelledPairs

MAX_PAIRS = 50_000
DEFAULT_THRESHOLD = 0.8  # of the range of the scores: alignment uses the pairs above it, like STS-B's 4 out of 5
DEV_FILE_COLUMNS = replace(SCORED, setting="data.dev_columns=[...]")  # for the file in data.dev or data.test
COLUMNS_OF_KIND = {"similarity": SCORED, "pairs": LABELLED_PAIRS, "auto": DEV_FILE_COLUMNS}

Pair = tuple[str, str, float]
Scale = tuple[float, float]


def load_sts(task: str, data_dir: str | Path | None = None) -> ScoredPairs:
    """Read a standard set from `data_dir/senteval`, or else from the Hub. A year's subsets are concatenated."""
    check_choice("An STS task", task, TASKS)
    spec = TASKS[task]
    folder = hub.senteval(data_dir) / spec.folder
    pairs: list[Pair] = []
    subsets = spec.subsets
    for part, count in spec.counts.items():
        path = folder / part
        if task == "sickr":
            rows = read_rows(path, SCORED, STANDARD_FILE)
        elif task.startswith("stsb"):
            rows = _stsb_rows(path)
            subsets = {"source": [cells[1] for _, cells in _stsb_fields(path)]}
        else:
            path = folder / f"STS.gs.{part}.txt"
            rows = _semeval_rows(folder / f"STS.input.{part}.txt", path)
        found = _parse_scores(rows, path, (0, 5))
        if len(found) != count:
            raise InputError(f"{path} has {len(found)} scored pairs, not the standard {count}: it is cut or altered")
        pairs += found
    return ScoredPairs(task, *_as_columns(pairs), credit=spec.credit, subsets=subsets)


def load_sample_pairs() -> ScoredPairs:
    pairs = load_scored_pairs(hub.SAMPLE / "pairs.tsv", (0, 5), 4)
    return replace(pairs, name=SAMPLE_DEV, credit="Model-written and model-labelled; a demonstration")


def load_scored_pairs(
    path: str | Path,
    scale: Scale,
    threshold: float,
    columns: Sequence[str] | None = None,
    options: ReadOptions = AS_DEV,
) -> ScoredPairs:
    """Read a user's pairs, named after their file. Scores lie within `scale`. Alignment uses those over `threshold`."""
    path = Path(path).expanduser()
    wanted = DEV_FILE_COLUMNS.named(columns)
    task = _graded_task(name_of(path), path, _read_pairs(path, wanted, options), scale, threshold, "data.dev_threshold")
    return _with_subsets(task, path, wanted, options)


def name_of(path: Path) -> str:
    """Name a task after its file, always with a suffix, so that it cannot be taken for a standard set."""
    return path.name if path.suffix else f"{path.name}.txt"


def load_pairs(
    name: str,
    path: Path,
    kind: str,
    columns: Sequence[str] | None = None,
    scale: Scale | None = None,
    threshold: float | None = None,
    options: ReadOptions = AS_TEST,
) -> ScoredPairs:
    """Read a user's task. The kind "auto" is "pairs" if every label is a yes or a no, and otherwise "similarity"."""
    wanted = COLUMNS_OF_KIND[kind].named(columns)
    rows = _read_pairs(path, wanted, options)
    if kind == "pairs" or (kind == "auto" and all(label_key(cells[2]) in YES_OR_NO for _, cells in rows if cells[2])):
        return _with_subsets(_labelled_task(name, path, rows), path, wanted, options)
    return _with_subsets(_graded_task(name, path, rows, scale, threshold, "`threshold`"), path, wanted, options)


def _with_subsets(task: ScoredPairs, path: Path, columns: Columns, options: ReadOptions) -> ScoredPairs:
    by_column = read_subsets(path, columns, options)
    return replace(task, subsets={column: [value for _, value in rows] for column, rows in by_column.items()})


def _read_pairs(path: Path, columns: Columns, options: ReadOptions) -> list[Row]:
    """Read a table, or a file in STS-B's own format, without its empty rows."""
    is_stsb = not (columns.chosen or options.where) and _is_in_stsb_format(path, options.encoding)
    rows = _stsb_rows(path, options.encoding) if is_stsb else read_rows(path, columns, options)
    found = list(islice((row for row in rows if row[1]), MAX_PAIRS + 1))
    check_limit(path, len(found), MAX_PAIRS, "pairs")
    return found


def _graded_task(
    name: str, path: Path, rows: list[Row], scale: Scale | None, threshold: float | None, key: str
) -> ScoredPairs:
    """Without a `scale`, any number is a score. `key` is the setting that gave the `threshold`."""
    pairs = _parse_scores(rows, path, scale or (-inf, inf))
    if len(scores := {score for *_, score in pairs}) < 2:
        raise InputError(f"{path} needs at least two different scores to be ranked")
    if threshold is None:
        threshold = min(scores) + DEFAULT_THRESHOLD * (max(scores) - min(scores))
    if max(scores) <= threshold:
        raise InputError(f"{path} has no score above {threshold:g}, so no pairs for alignment. Lower {key}")
    return ScoredPairs(name, *_as_columns(pairs), threshold)


def _labelled_task(name: str, path: Path, rows: Iterable[Row]) -> LabelledPairs:
    pairs, remedy = [], ". Graded scores make a task of `kind: similarity`"
    for number, (first, second, label) in rows:
        if not (first and second and label):
            raise InputError(f"{path}, line {number}: a cell is empty")
        pairs.append((first, second, parse_yes_or_no(label, f"{path}, line {number}", remedy)))
    if len({label for *_, label in pairs}) < 2:
        raise InputError(f"{path} needs pairs labelled 1 and pairs labelled 0")
    return LabelledPairs(name, *_as_columns(pairs))


def _as_columns(pairs: list[Pair]) -> tuple[list[str], list[str], list[float]]:
    first, second, gold = zip(*pairs, strict=True)
    return list(first), list(second), list(gold)


def _parse_scores(rows: Iterable[Row], path: Path, scale: Scale) -> list[Pair]:
    pairs: list[Pair] = []
    for number, (first, second, text) in (row for row in rows if row[1]):
        location = f"{path}, line {number}"
        if not (first and second):
            raise InputError(f"{location}: a sentence is empty")
        if (score := parse_number(text)) is None:
            raise InputError(f"{location}: the score {text[:40]!r} is not a number")
        if scale[1] >= 1000 and re.fullmatch(r"\d{1,3},\d{3}", text):
            remedy = "Write it without one, or state a scale that ends below 1000"
            raise InputError(f"{location}: the comma in {text} could mark decimals or thousands. {remedy}")
        if not scale[0] <= score <= scale[1]:
            raise InputError(f"{location}: the score {text[:40]} is outside the scale {scale[0]:g} to {scale[1]:g}")
        pairs.append((first, second, score))
    return pairs


def _is_in_stsb_format(path: Path, encoding: str | None) -> bool:
    """STS-B's first line has seven fields or more, of which the fourth is a row number."""
    if not path.is_file() or format_of(path) not in ("delimited", "text"):
        return False
    cells = next(filter(str.strip, read_lines(path, encoding, MAX_LINE)), "").split("\t")
    return len(cells) >= 7 and cells[3].isdigit()


def _stsb_rows(path: Path, encoding: str | None = None) -> Iterator[Row]:
    for number, cells in _stsb_fields(path, encoding):
        score, first, second = map(collapse_spaces, cells[4:7])
        yield number, [first, second, score]


def _stsb_fields(path: Path, encoding: str | None = None) -> Iterator[Row]:
    """STS-B has tabs, no header, no quoting, and on some rows two more fields that credit a source."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            if len(cells := line.split("\t")) < 7:
                raise InputError(f"{path}, line {number}: {len(cells)} fields, not 7: the file is cut or altered")
            yield number, cells


def _semeval_rows(sentences: Path, gold: Path) -> Iterator[Row]:
    """SemEval has two parallel files. A blank line in `gold` marks a pair that was not scored."""
    lines, scores = list(read_lines(sentences)), list(map(collapse_spaces, read_lines(gold)))
    for number, score in enumerate(scores, 1):
        if score:
            cells = lines[number - 1].split("\t") if number <= len(lines) else []
            if len(cells) < 2:
                raise InputError(f"{sentences}, line {number}: no pair of sentences here: the file is cut or altered")
            yield number, [*map(collapse_spaces, cells[:2]), score]
    if len(list(filter(str.strip, lines))) > len(scores):
        raise InputError(f"{sentences} has more lines than {gold.name}: one of them is cut or altered")
