"""Read a retrieval task: a file of queries with their documents, or a folder in the layout of BEIR or MTEB."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from simcse_core.data.rows.cells import YES_OR_NO, collapse_spaces, label_key, parse_number, quoted_list
from simcse_core.data.rows.columns import BEIR_JUDGEMENTS, BEIR_TEXTS, JUDGED_PAIRS
from simcse_core.data.rows.tables import complete_rows, read_rows, subsets_of_items
from simcse_core.data.rows.text import AS_TEST, EVERY_SPLIT, ReadOptions, check_limit
from simcse_core.errors import InputError
from simcse_core.evaluation.retrieval import Retrieval

MAX_DOCUMENTS, MAX_QUERIES, MAX_JUDGEMENTS = 250_000, 50_000, 1_000_000

Grades = dict[str, dict[int, float]]  # by query, and then by the document's index


def load_query_pairs(name: str, path: Path, columns: Sequence[str] | None, options: ReadOptions = AS_TEST) -> Retrieval:
    """Every query searches all the file's documents. Without a third column, each row's document is relevant."""
    indexes: dict[str, int] = {}
    grades: Grades = defaultdict(dict)
    wanted = JUDGED_PAIRS.named(columns)
    for number, (query, document, *grade) in complete_rows(path, wanted, MAX_JUDGEMENTS, options):
        index = indexes.setdefault(document, len(indexes))
        _add_grade(grades[query], index, grade[0] if grade else "1", f"{path}, line {number}")
        check_limit(path, len(indexes), MAX_DOCUMENTS, "documents")
    itself = {query: indexes[query] for query in grades if query in indexes}
    subsets = partial(subsets_of_items, path=path, columns=wanted, options=options)
    return _make_task(name, path, {query: query for query in grades}, list(indexes), grades, itself, subsets, options)


def load_beir(name: str, folder: Path, split: str, options: ReadOptions = AS_TEST) -> Retrieval:
    """Read a corpus, its queries and the judgements of one split. `options.where` chooses among the queries."""
    if not (path := _find_part(folder / "qrels", split) or _find_part(folder / "data", split)):
        others = sorted({re.split("[-.]", other.name)[0] for other in folder.glob("qrels/*")} - {""})
        hint = f"Set `split` to one of: {', '.join(others)}" if others else "BEIR has corpus, queries and qrels"
        raise InputError(f"{folder / 'qrels' / split}.tsv is missing. {hint}")
    all_rows = replace(options, where={}, split=EVERY_SPLIT)
    documents = _texts_by_id(_path_of(folder, "corpus", split), MAX_DOCUMENTS, all_rows)
    of_queries, chosen_rows = _path_of(folder, "queries", split), replace(all_rows, where=options.where)
    queries = _texts_by_id(of_queries, MAX_JUDGEMENTS, chosen_rows)
    indexes = {key: i for i, key in enumerate(documents)}
    grades: Grades = defaultdict(dict)
    for number, (query, document, grade) in complete_rows(path, BEIR_JUDGEMENTS, MAX_JUDGEMENTS, all_rows):
        _add_grade(grades[query], indexes.setdefault(document, len(indexes)), grade, f"{path}, line {number}")
    all_judged = {index for judged in grades.values() for index in judged}
    if absent := list(indexes)[len(documents) :]:
        lacks = f"The corpus of {name} lacks {len(absent):,} of the {len(all_judged):,} judged documents"
        lacks += f": {quoted_list(absent)}"
        if len(absent) > len(all_judged) / 2:
            raise InputError(f"{lacks}. Does {path} belong to this corpus?")
        affected = sum(max(judged) >= len(documents) for judged in grades.values())
        options.warn(f"{lacks}. As in trec_eval, they count as not found. This affects {affected:,} queries")
    if unknown := [key for key in grades if not queries.get(key)]:
        lacks = f"The queries of {name} lack {len(unknown):,} of {len(grades):,} judged ids: {quoted_list(unknown)}"
        if len(unknown) > len(grades) / 2 and not options.where:
            raise InputError(f"{lacks}. Does {path} belong to these queries?")
        options.warn(f"{lacks}. They are left out")
        grades = {key: judged for key, judged in grades.items() if queries.get(key)}
    # An id alone does not show that a document is the query, since both are often numbered from 0.
    itself = {key: indexes[key] for key in grades if key in documents and documents[key].endswith(queries[key])}
    subsets = partial(subsets_of_items, path=of_queries, columns=BEIR_TEXTS, options=chosen_rows)
    return _make_task(name, path, queries, list(documents.values()), grades, itself, subsets, options)


def _find_part(folder: Path, name: str) -> Path | None:
    """Find NAME.tsv, NAME in another format, the folder NAME, or a pattern for shards such as NAME-00000-of-00002."""
    if found := [*folder.glob(f"{name}.tsv"), *folder.glob(f"{name}.jsonl"), *sorted(folder.glob(f"{name}.*"))]:
        return found[0]
    if (folder / name).is_dir():
        return folder / name
    shards = f"{name}-[0-9]*"
    return Path(glob.escape(str(folder)), shards) if any(folder.glob(shards)) else None


def _path_of(folder: Path, part: str, split: str) -> Path:
    return _find_part(folder / part, split) or _find_part(folder, part) or folder / f"{part}.jsonl"


def _texts_by_id(path: Path, limit: int, options: ReadOptions) -> dict[str, str]:
    """Read the corpus or the queries. A title goes in front of its text."""
    texts: dict[str, str] = {}
    repeated = []
    for number, cells in read_rows(path, BEIR_TEXTS, options):
        if cells:
            key, text = cells[0], collapse_spaces(" ".join([*cells[2:], cells[1]]))
            if key in texts:
                repeated.append(key)
            if texts.setdefault(key, text) != text:
                raise InputError(f"{path}, line {number}: the _id {key[:60]!r} is used twice, for different texts")
            check_limit(path, len(texts), limit, "texts")
    if repeated:
        options.warn(f"{len(repeated):,} rows of {path.name} are repeats, and count once: {quoted_list(repeated)}")
    return texts


def _add_grade(judged: dict[int, float], document: int, text: str, location: str) -> None:
    if (grade := YES_OR_NO.get(label_key(text), parse_number(text))) is None:
        raise InputError(f"{location}: the relevance {text[:40]!r} is not a number")
    if judged.setdefault(document, grade) != grade:
        raise InputError(f"{location}: an earlier line gives this query and document another relevance")


def _make_task(
    name: str,
    path: Path,
    queries: dict[str, str],
    documents: list[str],
    grades: Grades,
    itself: dict[str, int],
    subsets_of: Callable[[list[tuple[str, ...]]], dict[str, list[str]]],
    options: ReadOptions,
) -> Retrieval:
    """`itself` maps a query to the document with its own text, which is hidden from it unless it is relevant."""
    relevant = {key: {index: grade for index, grade in judged.items() if grade > 0} for key, judged in grades.items()}
    kept = [key for key in relevant if relevant[key]]
    if sum(min(relevant[key]) < len(documents) for key in kept) < 2 or len(documents) < 2:
        raise InputError(f"{path} needs at least two documents, and two queries that have a relevant one")
    check_limit(path, len(kept), MAX_QUERIES, "queries")
    if dropped := [key for key in relevant if not relevant[key]]:
        options.warn(
            f"{len(dropped):,} queries of {name} with no relevant document are left out: {quoted_list(dropped)}"
        )
    hidden = {i: itself[key] for i, key in enumerate(kept) if key in itself and itself[key] not in relevant[key]}
    subsets = subsets_of([(key,) for key in kept])
    texts = [queries[key] for key in kept]
    return Retrieval(name, texts, documents, [relevant[key] for key in kept], hidden, subsets=subsets)
