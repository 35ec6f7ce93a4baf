"""Read a retrieval task: a file of queries with their documents, or a folder in BEIR's layout."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from simcse_core.data.columns import Columns
from simcse_core.data.own_tasks import AS_TEST, OWN_COLUMNS, whole_rows
from simcse_core.data.tables import rows_of_all_splits
from simcse_core.data.text import STANDARD, YES_OR_NO, Reading, plain, tidy
from simcse_core.errors import InputError
from simcse_core.evaluation.retrieval import Retrieval

MAX_DOCUMENTS, MAX_QUERIES, MAX_JUDGEMENTS = 250_000, 50_000, 1_000_000

JUDGED_PAIRS = Columns(
    [
        ["query", "question", "anchor", "sent0", "sentence1", "question1", "text1"],
        ["document", "doc", "passage", "positive", "answer", "context", "sent1", "sentence2", "question2", "text2"],
        ["relevance", "relevant", "grade", "score", "label", "is_duplicate"],
    ],
    2,
    OWN_COLUMNS,
    positive_up_to=2,
    for_labelled=". A third column named there is read as the relevance",
)
BEIR_TEXTS = Columns([["_id"], ["text"], ["title"]], 2, None)
BEIR_JUDGEMENTS = Columns([["query-id", "qid"], ["corpus-id", "doc-id"], ["score", "relevance"]], 3, None)

Grades = dict[str, dict[int, float]]  # by query, and then by the document's position


def load_query_pairs(name: str, path: Path, columns: Sequence[str] | None, reading: Reading = AS_TEST) -> Retrieval:
    """Every query searches all the file's documents. Without a third column, each row's document is relevant."""
    position: dict[str, int] = {}
    grades: Grades = defaultdict(dict)
    for number, (query, document, *grade) in whole_rows(path, JUDGED_PAIRS.named(columns), MAX_JUDGEMENTS, reading):
        at = position.setdefault(document, len(position))
        _judge(grades[query], at, grade[0] if grade else "1", f"{path}, line {number}")
        _check_limit(path, len(position), MAX_DOCUMENTS, "documents")
    itself = {query: position[query] for query in grades if query in position}
    return _task(name, path, {query: query for query in grades}, list(position), grades, itself)


def load_beir(name: str, folder: Path, split: str, reading: Reading = AS_TEST) -> Retrieval:
    """corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."""
    path = folder / "qrels" / f"{split}.tsv"
    if not path.is_file():
        others = ", ".join(sorted(other.stem for other in folder.glob("qrels/*.tsv")))
        hint = f"Set `split` to one of: {others}" if others else "A BEIR folder has corpus.jsonl, queries.jsonl, qrels/"
        raise InputError(f"{path} is missing. {hint}")
    reading = replace(reading, warn=STANDARD.warn)  # the layout has fields that nobody reads
    documents = _texts_by_id(folder / "corpus.jsonl", MAX_DOCUMENTS, "documents", reading)
    queries = _texts_by_id(folder / "queries.jsonl", MAX_JUDGEMENTS, "queries", reading)  # of all the splits
    position = {key: i for i, key in enumerate(documents)}
    grades: Grades = defaultdict(dict)
    for number, (query, document, grade) in whole_rows(path, BEIR_JUDGEMENTS, MAX_JUDGEMENTS, reading):
        for key, known, file in ((query, queries, "queries.jsonl"), (document, documents, "corpus.jsonl")):
            if key not in known:
                raise InputError(f"{path}, line {number}: {file} has no _id {key[:60]!r}. Add it, or remove the line")
        _judge(grades[query], position[document], grade, f"{path}, line {number}")
    # An id alone does not show that a document is the query, since both are often numbered from 0.
    itself = {key: position[key] for key in grades if key in documents and documents[key].endswith(queries[key])}
    return _task(name, path, queries, list(documents.values()), grades, itself)


def _texts_by_id(path: Path, limit: int, what: str, reading: Reading) -> dict[str, str]:
    """A title goes in front of its text."""
    texts: dict[str, str] = {}
    for number, cells, _ in rows_of_all_splits(path, BEIR_TEXTS, reading):
        if cells:
            key, text, *title = cells
            if key in texts:
                raise InputError(f"{path}, line {number}: the _id {key[:60]!r} is used twice")
            texts[key] = tidy(" ".join([*title, text]))
            _check_limit(path, len(texts), limit, what)
    return texts


def _judge(of_query: dict[int, float], document: int, text: str, where: str) -> None:
    if plain(text) in YES_OR_NO:
        grade = YES_OR_NO[plain(text)]
    elif re.fullmatch(r"-?\d+([.,]\d+)?", text):
        grade = float(text.replace(",", "."))
    else:
        raise InputError(f"{where}: the relevance {text[:40]!r} is not a number")
    if of_query.setdefault(document, grade) != grade:
        raise InputError(f"{where}: an earlier line gives this query and document another relevance")


def _task(
    name: str, path: Path, queries: dict[str, str], documents: list[str], grades: Grades, itself: dict[str, int]
) -> Retrieval:
    """A query with no relevant document cannot be scored, and is left out."""
    relevant = {key: {at: grade for at, grade in own.items() if grade > 0} for key, own in grades.items()}
    kept = [key for key in relevant if relevant[key]]
    if len(kept) < 2 or len(documents) < 2:
        raise InputError(f"{path} needs at least two documents, and two queries that have a relevant one")
    _check_limit(path, len(kept), MAX_QUERIES, "queries")
    return Retrieval(
        name=name,
        queries=[queries[key] for key in kept],
        documents=documents,
        relevant=[relevant[key] for key in kept],
        itself={i: itself[key] for i, key in enumerate(kept) if key in itself and itself[key] not in relevant[key]},
    )


def _check_limit(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{path} has more than the limit of {limit:,} {what}")
