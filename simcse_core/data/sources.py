"""The supervised sources of Tables 4 and 7, as pairs: from a local data folder, a user's file, or the Hub."""

import gzip
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path

from simcse_core.data import hub
from simcse_core.data.corpus import PAIRS, Corpus, file_digest, from_rows, load_corpus
from simcse_core.data.tables import Columns, Row, read_lines, read_rows, record_rows, tidy
from simcse_core.errors import InputError, MissingDataError
from simcse_core.settings import NLI_LABELS

HUB_NLI = ("stanfordnlp/snli", "nyu-mll/multi_nli")
HUB_QQP, HUB_FLICKR = "sentence-transformers/quora-duplicates:pair", "sentence-transformers/flickr30k-captions"
NLI = Columns([["premise", "sentence1"], ["hypothesis", "sentence2"], ["label", "gold_label"]], 3, None)
QQP = Columns([*PAIRS.names[:2], ["is_duplicate", "label"]], 2, None)


def _local(data_dir: Path, key: str, *names: str) -> list[Path]:
    """These files in `data_dir`. If one is absent, the error points to the setting `data.<key>`."""
    paths = [data_dir / "pairs" / name for name in names]
    if missing := next((path for path in paths if not path.exists()), None):
        raise MissingDataError(
            f"data.dir has no {missing.relative_to(data_dir)}. Supply the pairs with data.{key}=FILE"
        )
    return paths


def _named_labels(rows: Iterable[Row], where: str) -> Iterator[Row]:
    names = {key: label for i, label in enumerate(NLI_LABELS) for key in (str(i), label)}
    for number, cells in rows:
        if not cells or cells[2] in ("-", "-1", ""):  # the annotators did not agree
            yield number, []
        elif (label := names.get(cells[2].lower())) is None:
            raise InputError(f"{where}, line {number}: the label {cells[2]!r} is not one of {', '.join(names)}")
        else:
            yield number, [*cells[:2], label]


def load_nli(source: str | None, data_dir: Path | None) -> Corpus:
    """Rows of premise, hypothesis and label."""
    if source == "sample":
        triplets = load_corpus(hub.SAMPLE / "triplets.csv", paired=True)
        rows = [row for a, b, c in triplets.rows() for row in ([a, b, "entailment"], [a, c, "contradiction"])]
        return from_rows("sample", ["nli", triplets.digest], lambda: enumerate(rows))
    if source:
        path = Path(source).expanduser()
        key = ["nli", file_digest(path), path.suffix]
        return from_rows(path.name, key, lambda: _named_labels(read_rows(path, NLI), source))
    if data_dir:
        paths = _local(
            data_dir, "nli", *(f"snli/{p}.{split}" for split in ("dev", "test") for p in ("s1", "s2", "labels"))
        )

        def parallel() -> Iterator[Row]:
            for files in (paths[:3], paths[3:]):
                lines = _side_by_side(files, [list(read_lines(path)) for path in files])
                yield from _named_labels(enumerate(lines, 1), str(files[2]))

        return from_rows("SNLI dev+test", ["nli", *map(file_digest, paths)], parallel)
    datasets = {name: hub.hub_dataset(name) for name in HUB_NLI}
    return from_rows(
        "SNLI+MNLI",
        ["nli", *(dataset._fingerprint for dataset in datasets.values())],
        lambda: (row for name, data in datasets.items() for row in _named_labels(record_rows(data, NLI, name), name)),
    )


def _side_by_side(paths: list[Path], columns: list[list[str]]) -> list[list[str]]:
    if len(set(map(len, columns))) > 1:
        raise InputError(f"{', '.join(map(str, paths))} should have the same number of lines: one is cut or altered")
    return [list(map(tidy, lines)) for lines in zip(*columns, strict=True)]


def _require_label(nli: Corpus, label: str) -> None:
    if not any(row[2] == label for row in nli.rows()):
        raise MissingDataError(f"{nli.name} has no {label} pairs. Supply labelled pairs with data.nli=FILE")


def nli_pairs(nli: Corpus, label: str) -> Corpus:
    """The pairs that have this label; `all` takes every pair as a positive."""
    if label != "all":
        _require_label(nli, label)
    return nli.derive(label, lambda rows: (row[:2] for row in rows if label in ("all", row[2])))


def nli_triplets(nli: Corpus, with_neutral: bool) -> Corpus:
    """Premise, entailment and contradiction, and perhaps the neutral hypothesis. The rows are the same either way."""
    _require_label(nli, "neutral")

    def group(rows: Iterable[list[str]]) -> Iterator[list[str]]:
        premises: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for premise, hypothesis, label in rows:
            premises[premise][label].append(hypothesis)
        for premise, found in premises.items():
            one_of_each = zip(found["entailment"], found["contradiction"], found["neutral"], strict=False)
            for entailment, contradiction, neutral in one_of_each:
                triplet = [premise, entailment, contradiction]
                yield [*triplet, neutral] if with_neutral else triplet

    return nli.derive("triplets with neutral" if with_neutral else "triplets", group)


def load_qqp(source: str | None, data_dir: Path | None) -> Corpus:
    """The pairs of questions that are duplicates."""
    if source:
        path = Path(source).expanduser()
    elif data_dir:
        [path] = _local(data_dir, "qqp", "qqp/quora-dev.csv")
    else:
        return load_corpus(HUB_QQP, paired=True)

    def duplicates() -> Iterator[Row]:
        for number, cells in read_rows(path, QQP):
            label = cells[2].lower().replace(",", ".").removesuffix(".0") if len(cells) > 2 else "1"
            if label not in ("1", "true", "0", "false", ""):
                raise InputError(f"{path}, line {number}: the label {cells[2]!r} is neither 0 nor 1")
            if label in ("1", "true"):
                yield number, cells[:2]
            elif not label:
                yield number, []  # counted as skipped

    return from_rows(path.name, ["qqp", file_digest(path), path.suffix], duplicates)


def load_flickr30k(source: str | None, data_dir: Path | None) -> Corpus:
    """Every two captions of one image."""
    if source or not data_dir:
        return load_corpus(source or HUB_FLICKR, paired=True)
    paths = _local(data_dir, "flickr30k", *(f"flickr30k/train.{i}.en.gz" for i in range(1, 6)))

    def pairs() -> Iterator[Row]:
        try:
            columns = [gzip.decompress(path.read_bytes()).decode().rstrip("\n").split("\n") for path in paths]
        except (OSError, EOFError, ValueError) as error:
            raise InputError(f"Cannot read the captions in {paths[0].parent}: {error}") from error
        for number, captions in enumerate(_side_by_side(paths, columns), 1):
            # The files are sorted by length. Turning every other image round keeps the anchor from being the longer.
            if number % 2 == 0:
                captions.reverse()
            yield from ((number, list(pair)) for pair in combinations(captions, 2))

    return from_rows("Flickr30k", ["flickr30k", *map(file_digest, paths)], pairs)
