"""Read the supervised pairs of Tables 4 and 7 (NLI, QQP, Flickr30k) from a user's file, `data.dir` or the Hub."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from simcse_core.data import hub
from simcse_core.data.corpus import Corpus, from_dataset, from_files, from_rows, read_corpus
from simcse_core.data.rows.cells import collapse_spaces, label_key, parse_yes_or_no
from simcse_core.data.rows.columns import NLI, PAIRS, QQP
from simcse_core.data.rows.splits import Row
from simcse_core.data.rows.tables import dataset_rows, read_rows
from simcse_core.data.rows.text import AS_TRAIN, STANDARD_FILE, ReadOptions, read_lines
from simcse_core.errors import InputError, MissingDataError
from simcse_core.files import file_digest
from simcse_core.settings import NLI_LABELS

OTHER_PAIRS = replace(PAIRS, setting=None)  # data.columns applies only to the corpus and the triplets


def _files_in_data_dir(data_dir: Path, key: str, *names: str) -> list[Path]:
    """If one of the files is absent, the error points to the setting `data.<key>`."""
    paths = [data_dir / "pairs" / name for name in names]
    if missing := next((path for path in paths if not path.exists()), None):
        raise MissingDataError(
            f"data.dir has no {missing.relative_to(data_dir)}. Supply the pairs with data.{key}=FILE"
        )
    return paths


def _with_label_names(rows: Iterable[Row], source: str, options: ReadOptions = STANDARD_FILE) -> Iterator[Row]:
    names, seen = {key: label for i, label in enumerate(NLI_LABELS) for key in (str(i), label)}, set()
    names["contradictory"] = "contradiction"  # as XNLI's training files have it
    for number, cells in rows:
        if not cells or (written := label_key(cells[2])) in ("-", "-1", ""):  # the annotators did not agree
            yield number, []
        elif written not in names:
            raise InputError(f"{source}, line {number}: the label {cells[2][:40]!r} is not one of {', '.join(names)}")
        else:
            seen.add(written)
            yield number, [*cells[:2], names[written]]
    if seen and seen <= {"0", "1"}:
        raise InputError(
            f"{source} has only the labels 0 and 1, and in NLI 0 is entailment. If 1 marks a match, use pairs=qqp "
            f"data.qqp={source}. Otherwise write the labels as words"
        )
    if seen & {"0", "1", "2"}:
        numbered = ", ".join(f"{i} as {label}" for i, label in enumerate(NLI_LABELS))
        options.warn(f"The labels of {source} are read with {numbered}. If yours differ, write them as words")


def load_nli(source: str | None, data_dir: Path | None, options: ReadOptions = AS_TRAIN) -> Corpus:
    """Read rows of premise, hypothesis and label."""
    if source == "sample":
        triplets = read_corpus(hub.SAMPLE / "triplets.csv", PAIRS, STANDARD_FILE)
        rows = [row for a, b, c in triplets.rows() for row in ([a, b, "entailment"], [a, c, "contradiction"])]
        return from_rows("sample", ["nli", triplets.digest], lambda: enumerate(rows))
    if source:
        path = Path(source).expanduser()
        return from_files(
            path, "nli", lambda options: _with_label_names(read_rows(path, NLI, options), source, options), options
        )
    if data_dir:
        names = (f"snli/{part}.{split}" for split in ("dev", "test") for part in ("s1", "s2", "labels"))
        paths = _files_in_data_dir(data_dir, "nli", *names)

        def local_rows() -> Iterator[Row]:
            for files in (paths[:3], paths[3:]):
                lines = _zip_lines(files, [list(read_lines(path)) for path in files])
                yield from _with_label_names(enumerate(lines, 1), str(files[2]))

        return from_rows("SNLI dev+test", ["nli", *map(file_digest, paths)], local_rows)
    datasets = {name: hub.pinned_dataset(name) for name in (hub.SNLI, hub.MNLI)}

    def snli_and_mnli() -> Iterator[Row]:
        for name, dataset in datasets.items():
            yield from _with_label_names(dataset_rows(dataset, name, NLI, STANDARD_FILE), name)

    return from_rows(
        hub.SNLI_AND_MNLI, ["nli", *(dataset._fingerprint for dataset in datasets.values())], snli_and_mnli
    )


def _zip_lines(paths: list[Path], columns: list[list[str]]) -> list[list[str]]:
    if len(set(map(len, columns))) > 1:
        raise InputError(f"{', '.join(map(str, paths))} should have the same number of lines: one is cut or altered")
    return [list(map(collapse_spaces, lines)) for lines in zip(*columns, strict=True)]


def _require_label(nli: Corpus, label: str) -> None:
    if not any(row[2] == label for row in nli.rows()):
        raise MissingDataError(f"{nli.name} has no {label} pairs. Supply labelled pairs with data.nli=FILE")


def nli_pairs(nli: Corpus, label: str) -> Corpus:
    """Keep the pairs that have this label. "all" takes every pair as a positive."""
    if label != "all":
        _require_label(nli, label)
    return nli.derive(label, lambda rows: (row[:2] for row in rows if label in ("all", row[2])))


def nli_triplets(nli: Corpus, with_neutral: bool, options: ReadOptions = AS_TRAIN) -> Corpus:
    """Make rows of premise, entailment and contradiction, and with `with_neutral` the neutral hypothesis too.

    If most premises have a neutral hypothesis, the others are dropped either way, so both variants have the same rows.
    """
    needed = ["entailment", "contradiction"]
    for label in [*needed, "neutral"] if with_neutral else needed:
        _require_label(nli, label)
    premises: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for premise, hypothesis, label in nli.rows():
        premises[premise][label].append(hypothesis)

    def rows_with(labels: list[str]) -> list[list[str]]:
        return [
            [premise, *hypotheses]
            for premise, found in premises.items()
            for hypotheses in zip(*(found[label] for label in labels), strict=False)
        ]

    rows, with_all_three = rows_with(needed), rows_with([*needed, "neutral"])
    if with_neutral or len(with_all_three) > len(rows) / 2:
        rows, needed = with_all_three, [*needed, "neutral"]
    if (used := len(needed) * len(rows)) < len(nli):
        options.warn(
            f"Only {used:,} of the {len(nli):,} pairs of {nli.name} are in a triplet, whose premise needs one each of: "
            f"{', '.join(needed)}. pairs.label=entailment takes every entailment pair"
        )
    if with_neutral:
        return nli.derive("triplets with neutral", lambda _: rows)
    return nli.derive("triplets", lambda _: (row[:3] for row in rows))


def load_qqp(source: str | None, data_dir: Path | None, options: ReadOptions = AS_TRAIN) -> Corpus:
    """Read the pairs of questions that are duplicates."""
    if source:
        path = Path(source).expanduser()
    elif data_dir:
        [path], options = _files_in_data_dir(data_dir, "qqp", "qqp/quora-dev.csv"), STANDARD_FILE
    else:
        return from_dataset(hub.pinned_dataset(hub.QQP), hub.QQP, PAIRS, STANDARD_FILE)

    def duplicates(options: ReadOptions) -> Iterator[Row]:
        non_duplicates = 0
        for number, cells in read_rows(path, QQP, options):
            label = cells[2] if len(cells) > 2 else "1"
            if not label_key(label):
                yield number, []  # a row with no label is counted as skipped
            elif parse_yes_or_no(label, f"{path}, line {number}"):
                yield number, cells[:2]
            else:
                non_duplicates += 1
        if non_duplicates:
            options.warn(f"{non_duplicates:,} rows of {path.name} are labelled 0, and are left out")

    return from_files(path, "qqp", duplicates, options)


def load_flickr30k(source: str | None, data_dir: Path | None, options: ReadOptions = AS_TRAIN) -> Corpus:
    """Pair each caption with every other caption of its image."""
    if source:
        return read_corpus(source, OTHER_PAIRS, options)
    if not data_dir:
        return from_dataset(hub.pinned_dataset(hub.FLICKR30K), hub.FLICKR30K, PAIRS, STANDARD_FILE)
    paths = _files_in_data_dir(data_dir, "flickr30k", *(f"flickr30k/train.{i}.en.gz" for i in range(1, 6)))

    def pairs() -> Iterator[Row]:
        columns = ["".join(read_lines(path)).rstrip("\n").split("\n") for path in paths]
        for number, captions in enumerate(_zip_lines(paths, columns), 1):
            # The files are sorted by length. Reverse every other row, or the anchor would always be the longer text.
            if number % 2 == 0:
                captions.reverse()
            yield from ((number, list(pair)) for pair in combinations(captions, 2))

    return from_rows("Flickr30k", ["flickr30k", *map(file_digest, paths)], pairs)
