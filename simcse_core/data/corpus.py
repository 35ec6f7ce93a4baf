"""Training text, checked once and kept as a memory-mapped Arrow table, so a corpus need not fit in memory."""

import hashlib
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from simcse_core.data import hub
from simcse_core.data.cache import cached
from simcse_core.data.rows import shards
from simcse_core.data.rows.cells import match_key, parse_number
from simcse_core.data.rows.columns import PAIRS, SENTENCES, Columns
from simcse_core.data.rows.formats import FORMATS, SAMPLE_SIZE, look_like_records
from simcse_core.data.rows.splits import Row
from simcse_core.data.rows.tables import dataset_rows, read_rows
from simcse_core.data.rows.text import AS_TRAIN, STANDARD_FILE, ReadOptions, suffix_of
from simcse_core.errors import InputError
from simcse_core.files import file_digest

CACHE_VERSION = 6  # raise it when a reader changes what it makes of a file
HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+([:@].+)?")  # owner/name, then perhaps :config:split and @revision


class Corpus:
    """Rows of texts: sentences, pairs, or pairs with hard negatives."""

    window = 0  # from how many following sentences a positive is drawn; 0 if each row is whole

    def __init__(self, name: str, folder: Path) -> None:
        import pyarrow as pa

        facts = json.loads((folder / "facts.json").read_text())
        self.name, self._folder = name, folder
        self.digest: str = facts["digest"]  # of the text alone, whatever the file's format
        self.skipped: int = facts["skipped"]  # rows that were empty, or had an empty cell
        self.duplicates: int = facts["duplicates"]  # rows whose first text repeats an earlier row's
        self.table = pa.ipc.open_stream(pa.memory_map(str(folder / "rows.arrow"))).read_all()

    def __len__(self) -> int:
        return len(self.table)

    @property
    def width(self) -> int:
        return self.table.num_columns

    def take(self, rows: Sequence[int], rng: Random | None = None) -> list[list[str]]:
        """Return a list of texts for each column. Only a corpus that draws its positives uses `rng`."""
        # Arrow's own `take` would first copy each whole column into memory.
        return [[column[row].as_py() for row in rows] for column in self.table.columns]

    def rows(self) -> Iterator[list[str]]:
        for batch in self.table.to_batches():
            yield from map(list, zip(*batch.to_pydict().values(), strict=True))

    def positive_pairs(self, cells: np.ndarray) -> np.ndarray:
        """Given [rows, columns] with a number for each text, return [M, 2] with each anchor's and its positive's."""
        return cells[:, :2] if self.width > 1 else np.empty((0, 2), cells.dtype)

    def derive(self, what: str, change: Callable[[Iterator[list[str]]], Iterable[list[str]]], *key: str) -> "Corpus":
        """Return the corpus of `change(rows)`. `what` names the change, and with `key` identifies it in the cache."""
        derived = from_rows(f"{self.name}, {what}", [self.digest, what, *key], lambda: enumerate(change(self.rows())))
        derived.skipped = self.skipped
        return derived

    def cut(self, count: int) -> "Corpus":
        """Return a random subset, the same one for every seed."""
        kept = set(np.random.default_rng(0).permutation(len(self))[:count].tolist())
        return self.derive(f"cut to {count}", lambda rows: (row for i, row in enumerate(rows) if i in kept))

    def plus(self, other: "Corpus") -> "Corpus":
        if other.width != self.width:
            raise InputError(f"{other.name} has {other.width} columns of text, and {self.name} has {self.width}")
        return self.derive(f"plus {other.name}", lambda rows: chain(rows, other.rows()), other.digest)

    def neighbours(self, window: int) -> "Corpus":
        return _Neighbours(self.name, self._folder, window)

    def overlap(self, sentences: Iterable[str]) -> int:
        """Count the distinct `sentences` that are in the corpus, ignoring case, spacing and punctuation."""
        keys = np.load(self._folder / "keys.npy", mmap_mode="r")  # sorted
        wanted = np.unique(np.array([_hash_of(text) for text in sentences], np.uint64))
        return int((keys[keys.searchsorted(wanted).clip(max=len(keys) - 1)] == wanted).sum())


class _Neighbours(Corpus):
    """Pairs each sentence with one of the next `window` sentences in its article. An empty row ends an article."""

    def __init__(self, name: str, folder: Path, window: int) -> None:
        super().__init__(name, folder)
        self.window = window
        rows = np.arange(len(self.table))
        ends = np.union1d(np.load(folder / "breaks.npy"), [len(rows)])  # for each article, the row after its last
        ends = ends[ends > 0]
        rows_left_in_article = ends[ends.searchsorted(rows, "right")] - rows - 1
        self._choices = rows_left_in_article.clip(max=window)  # how many sentences can be each row's positive
        self._anchors = np.flatnonzero(self._choices)
        if len(self._anchors) < 2:
            raise InputError(f"In {name} an empty line follows each sentence, so none has a next one in its article")
        self.digest = hashlib.sha256(self.digest.encode() + ends.astype("<i8").tobytes()).hexdigest()[:16]

    def __len__(self) -> int:
        return len(self._anchors)

    @property
    def width(self) -> int:
        return 2

    def take(self, rows: Sequence[int], rng: Random | None = None) -> list[list[str]]:
        anchors = self._anchors[list(rows)].tolist()
        following = [row + (rng.randint(1, int(self._choices[row])) if rng else 1) for row in anchors]
        return [*super().take(anchors), *super().take(following)]

    def positive_pairs(self, cells: np.ndarray) -> np.ndarray:
        by_distance = ((np.flatnonzero(self._choices >= k), k) for k in range(1, int(self._choices.max()) + 1))
        return np.concatenate([np.hstack([cells[rows], cells[rows + k]]) for rows, k in by_distance])

    def cut(self, count: int) -> Corpus:
        raise InputError("data.rows would separate sentences from their neighbours. Limit the run with train.max_steps")


def load_corpus(
    source: str | Path, *, paired: bool = False, columns: Sequence[str] | None = None, encoding: str = "utf-8"
) -> Corpus:
    """Read sentences, or with `paired` pairs and triplets, from a file, a folder, a pattern or a Hub data set."""
    return read_corpus(source, (PAIRS if paired else SENTENCES).named(columns), ReadOptions(encoding))


def read_corpus(source: str | Path, columns: Columns, options: ReadOptions = AS_TRAIN) -> Corpus:
    path = Path(source).expanduser()
    names_a_file = suffix_of(path) in (*FORMATS, ".txt") or not HUB_NAME.fullmatch(str(source))
    if names_a_file or shards.exists(path):
        return from_files(path, repr(columns), lambda options: read_rows(path, columns, options), options)
    return from_dataset(hub.hub_dataset(str(source)), str(source), columns, options)


def from_dataset(dataset: Any, name: str, columns: Columns, options: ReadOptions) -> Corpus:
    key = [name, dataset._fingerprint, repr(columns)]
    return _from_reader(name, key, lambda options: dataset_rows(dataset, name, columns, options), options)


def from_files(
    path: Path, reader_key: str, read: Callable[[ReadOptions], Iterable[Row]], options: ReadOptions
) -> Corpus:
    """`reader_key` identifies `read` in the cache. File names count too, since they give formats and splits."""
    found, ignored = shards.files_of(path)
    files = [(file.parent.name if file != path else "", file.name, file_digest(file)) for file in found]
    return _from_reader(path.name or path.resolve().name, [reader_key, path.name, files, ignored], read, options)


def from_rows(name: str, key: Sequence[object], rows: Callable[[], Iterable[Row]]) -> Corpus:
    """Build a corpus from rows that need no warnings."""
    return _from_reader(name, key, lambda _: rows(), STANDARD_FILE)


def _from_reader(
    name: str, key: Sequence[object], read: Callable[[ReadOptions], Iterable[Row]], options: ReadOptions
) -> Corpus:
    """`read` is called only if nothing is cached under `key`. Its warnings are cached, and given at every use."""
    digest = hashlib.sha256(repr([CACHE_VERSION, options, *key]).encode()).hexdigest()
    warnings: list[str] = []

    def build(folder: Path) -> None:
        rows = read(replace(options, warn=warnings.append))
        _write(name, _warn_of_non_text(rows, name, warnings.append), folder)
        (folder / "warnings.json").write_text(json.dumps(warnings))

    try:
        folder = cached(f"corpus-{digest[:24]}", build)
        warnings = json.loads((folder / "warnings.json").read_text())
    finally:  # the warnings may explain a refusal
        for text in dict.fromkeys(warnings):
            options.warn(text)
    return Corpus(name, folder)


def _warn_of_non_text(rows: Iterable[Row], name: str, warn: Callable[[str], None]) -> Iterator[Row]:
    """Pass the rows on, and warn of numbers, lists and missing values that some program has turned into text."""
    sample: list[list[str]] = []
    missing = 0
    for number, cells in rows:
        missing += "nan" in cells
        if cells and len(sample) < SAMPLE_SIZE:
            sample.append(cells)
        yield number, cells
    if missing:
        warn(f"{missing:,} rows of {name} have the text 'nan', and are kept. If it means no value, empty those cells")
    columns = list(zip(*sample, strict=True))
    if numbers := next((texts for texts in columns if None not in map(parse_number, texts)), None):
        warn(f"A column of {name} is read as text, and has only numbers, such as {numbers[0]}. Is it the right column?")
    if any(map(look_like_records, columns[1:])):
        warn(f"A column of {name} has lists written as text, brackets and all. Save it as .jsonl or .parquet")


def _hash_of(text: str) -> int:
    """Return a 64-bit hash that ignores case, spacing and punctuation."""
    return int.from_bytes(hashlib.blake2b(match_key(text).encode(), digest_size=8).digest())


def _write(name: str, rows: Iterable[Row], folder: Path) -> None:
    import pyarrow as pa

    content, count, writer = hashlib.sha256(), 0, None
    breaks = array("q")  # for each row that is skipped, the number of rows before it
    keys: list[array[int]] = []  # the hashes of each column's texts
    stream = iter(rows)
    while chunk := list(islice(stream, 20_000)):
        complete: list[list[str]] = []
        for _, cells in chunk:
            if cells and all(cells):
                complete.append(cells)
            else:
                breaks.append(count + len(complete))
        count += len(complete)
        if not complete:
            continue
        content.update("".join("\t".join(cells) + "\n" for cells in complete).encode())
        columns = list(zip(*complete, strict=True))
        batch = pa.record_batch({f"text{i}": pa.array(texts, pa.string()) for i, texts in enumerate(columns)})
        if writer is None:
            writer, keys = pa.ipc.new_stream(str(folder / "rows.arrow"), batch.schema), [array("Q") for _ in columns]
        writer.write_batch(batch)
        for column_keys, texts in zip(keys, columns, strict=True):
            column_keys.extend(map(_hash_of, texts))
    if writer is None or count < 2:
        raise InputError(f"{name} has fewer than two complete rows of text, so no row would have a negative")
    writer.close()
    anchors = np.sort(keys[0])
    np.save(folder / "keys.npy", np.sort(np.concatenate(keys)))
    np.save(folder / "breaks.npy", breaks)
    duplicates = int((anchors[1:] == anchors[:-1]).sum())
    facts = {"digest": content.hexdigest()[:16], "skipped": len(breaks), "duplicates": duplicates}
    (folder / "facts.json").write_text(json.dumps(facts))
