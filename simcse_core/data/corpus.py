"""Training text, checked once and kept as a memory-mapped `datasets` table, so a corpus need not fit in memory."""

import hashlib
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from simcse_core.data import hub
from simcse_core.data.tables import SUFFIXES, Columns, Row, fold, read_lines, read_rows, record_rows, tidy
from simcse_core.errors import InputError

CACHE_VERSION = 1  # raise when a reader changes what it makes of a file
SENTENCES = Columns([["text", "sentence", "sentences", "sent0", "anchor"]], 1, "data.columns")
PAIRS = Columns(
    [
        ["sent0", "anchor", "premise", "sentence1", "sentence_a", "text1", "question1", "caption1"],
        ["sent1", "positive", "entailment", "sentence2", "sentence_b", "text2", "question2", "caption2"],
        ["hard_neg", "hard_negative", "negative", "contradiction"],
    ],
    2,
    "data.columns",
)


class Corpus:
    """Rows of one, two or three texts: sentences, pairs, or pairs with a hard negative."""

    def __init__(self, name: str, folder: Path) -> None:
        from datasets import Dataset

        facts = json.loads((folder / "facts.json").read_text())
        self.name, self._folder = name, folder
        self.digest: str = facts["digest"]  # of the text, however the file spelt it
        self.skipped: int = facts["skipped"]  # rows that were empty, or had an empty cell
        self.duplicates: int = facts["duplicates"]  # rows whose first text repeats an earlier row's
        self.dataset = Dataset.from_file(str(folder / "rows.arrow"))

    def __len__(self) -> int:
        return len(self.dataset)

    @property
    def width(self) -> int:
        return self.dataset.num_columns

    def take(self, rows: Sequence[int]) -> list[list[str]]:
        """One list of texts a column."""
        return list(self.dataset[list(rows)].values())

    def overlap(self, sentences: Iterable[str]) -> int:
        """How many distinct ones of `sentences` are in the corpus, apart from case, spacing and punctuation."""
        keys = np.load(self._folder / "keys.npy", mmap_mode="r")  # sorted
        wanted = np.unique(np.array([_key(text) for text in sentences], np.uint64))
        return int((keys[keys.searchsorted(wanted).clip(max=len(keys) - 1)] == wanted).sum())


def load_corpus(source: str | Path, *, paired: bool = False, columns: Sequence[str] | None = None) -> Corpus:
    """Read sentences, or with `paired` pairs and triplets, from a file or a Hub data set."""
    wanted, path = (PAIRS if paired else SENTENCES).named(columns), Path(source).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file in it")
    if path.exists():
        plain = not paired and not columns and path.suffix.lower() in (".txt", "")
        rows = (lambda: _text_rows(path)) if plain else (lambda: read_rows(path, wanted))
        return from_rows(path.name, [file_digest(path), path.suffix, repr(wanted)], rows)
    if path.suffix.lower() in set(SUFFIXES) - {""} or not re.fullmatch(r"\w[\w.-]*/[\w.-]+([:@].+)?", str(source)):
        raise InputError(f"No such file: {source}")
    dataset = hub.hub_dataset(str(source))
    key = [str(source), dataset._fingerprint, repr(wanted)]
    return from_rows(str(source), key, lambda: record_rows(dataset, wanted, f"{source}, row"))


def from_rows(name: str, key: Sequence[object], rows: Callable[[], Iterable[Row]]) -> Corpus:
    """The corpus of `rows()`, which is read only if nothing is cached under `key`."""
    digest = hashlib.sha256(repr([CACHE_VERSION, *key]).encode()).hexdigest()[:24]
    return Corpus(name, hub.cached(f"corpus-{digest}", lambda folder: _write(name, rows(), folder)))


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from error


def _text_rows(path: Path) -> Iterator[Row]:
    return ((number, [tidy(line)]) for number, line in enumerate(read_lines(path), 1))


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(fold(text).encode(), digest_size=8).digest())


def _write(name: str, rows: Iterable[Row], folder: Path) -> None:
    import pyarrow as pa

    content, skipped, writer = hashlib.sha256(), 0, None
    keys: list[array[int]] = []  # one array a column
    stream = iter(rows)
    while chunk := list(islice(stream, 20_000)):
        whole = [cells for _, cells in chunk if cells and all(cells)]
        skipped += len(chunk) - len(whole)
        if not whole:
            continue
        content.update("".join("\t".join(cells) + "\n" for cells in whole).encode())
        columns = list(zip(*whole, strict=True))
        batch = pa.record_batch({f"text{i}": pa.array(texts, pa.string()) for i, texts in enumerate(columns)})
        if writer is None:
            writer, keys = pa.ipc.new_stream(str(folder / "rows.arrow"), batch.schema), [array("Q") for _ in columns]
        writer.write_batch(batch)
        for column_keys, texts in zip(keys, columns, strict=True):
            column_keys.extend(map(_key, texts))
    if writer is None or len(keys[0]) < 2:
        raise InputError(f"{name} has fewer than two complete rows of text, so no row would have a negative")
    writer.close()
    anchors = np.sort(keys[0])
    np.save(folder / "keys.npy", np.sort(np.concatenate(keys)))
    duplicates = int((anchors[1:] == anchors[:-1]).sum())
    facts = {"digest": content.hexdigest()[:16], "skipped": skipped, "duplicates": duplicates}
    (folder / "facts.json").write_text(json.dumps(facts))
