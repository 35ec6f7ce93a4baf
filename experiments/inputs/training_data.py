"""Load the text that a config names: the rows to train on, and the sentences to fit whitening or a flow on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from experiments.config.schema import Config, Data, Pairs
from simcse_core.data import hub, supervised
from simcse_core.data.corpus import Corpus, read_corpus
from simcse_core.data.rows.columns import PAIRS, SENTENCES
from simcse_core.data.rows.text import STANDARD_FILE, ReadOptions
from simcse_core.data.rows.where import as_override_value
from simcse_core.errors import InputError, MissingDataError
from simcse_core.seeding import batch_order, steps_per_epoch

ROWS_AT_ONCE = 1000
LOCAL_FILES = {"corpus": "corpus.txt", "triplets": "triplets.csv"}  # in data.dir, and in the sample
HOW_TO_SUPPLY = {
    "paranmt": "ParaNMT does not come with this tool. Supply it with data.paranmt=FILE (columns sent0, sent1)",
    "anli": "ANLI does not come with this tool. Supply it with data.anli=FILE (columns sent0, sent1, hard_neg)",
}


def data_dir(data: Data) -> Path | None:
    folder = Path(data.dir).expanduser() if data.dir else None
    if folder and not folder.is_dir():
        raise InputError(f"data.dir={data.dir} is not a folder")
    return folder


def _load_file(kind: str, data: Data, columns: Sequence[str] | None, options: ReadOptions) -> Corpus:
    """Read the file that `data.corpus` or `data.triplets` names, as `kind` says, or else the paper's."""
    named, local, papers = getattr(data, kind), LOCAL_FILES[kind], hub.PAPER_FILES[kind]
    usual = PAIRS if kind == "triplets" else SENTENCES
    if named == "sample":
        corpus = read_corpus(hub.SAMPLE / local, usual, STANDARD_FILE)
        corpus.name = "sample"
        return corpus
    if kind == "corpus" and named == hub.HEAD and not Path(named).exists():
        return read_corpus(hub.head_of_the_corpus(data_dir(data)), usual, STANDARD_FILE)
    if named:
        return read_corpus(named, usual.named(columns), options)
    folder = data_dir(data)
    path = folder / local if folder else hub.paper_file(papers)
    return read_corpus(path, usual.named(columns), replace(options, encoding=None, where={}))


def _where_of(config: Config) -> dict[str, list[str]]:
    """Return `data.where`, which is for the file that the user named as this config's training data."""
    if config.has_own_corpus:
        return config.data.where or {}
    if config.data.where and config.is_trained:
        raise InputError(
            f"data.where is for your own file: with pairs={config.pairs.name}, set data.{config.data_key}=FILE"
        )
    return {}


def load_corpus(config: Config, labelled: bool, warn: Callable[[str], None]) -> Corpus:
    """Load the rows to train on. With `labelled`, the third column has each pair's label."""
    pairs, data = config.pairs, config.data
    if labelled and (pairs.source, pairs.label) != ("nli", "all"):
        raise InputError(
            f"method={config.method.name} needs every labelled NLI pair: use pairs=nli pairs.label=all, or pairs=sbert "
            "for SBERT's own recipe"
        )
    where = _where_of(config)
    corpus = _source(pairs, data, labelled, ReadOptions(data.encoding, warn=warn, where=where))
    if where:
        corpus.name += f", where {as_override_value(where)}"
    if not pairs.hard_negatives and corpus.width > 2 and not labelled:
        corpus = corpus.derive("pairs", lambda rows: (row[:2] for row in rows))
    if data.rows and data.rows < len(corpus):
        corpus = corpus.cut(data.rows)
    return corpus


def _source(pairs: Pairs, data: Data, labelled: bool, options: ReadOptions) -> Corpus:
    source = pairs.source
    if source in ("corpus", "next"):
        corpus = _load_file("corpus", data, data.columns, options)
        return corpus.neighbours(pairs.window) if source == "next" else corpus
    if source == "triplets":
        return _load_file("triplets", data, data.columns, options)
    named = getattr(data, source)
    if source == "nli":
        nli = supervised.load_nli(named, data_dir(data), options)
        if pairs.label in ("triplets", "triplets_neutral"):
            return supervised.nli_triplets(nli, pairs.label == "triplets_neutral", options)
        return nli if labelled else supervised.nli_pairs(nli, pairs.label)
    if source in HOW_TO_SUPPLY and named in (None, "sample"):
        raise MissingDataError(HOW_TO_SUPPLY[source])
    if named == "sample":
        raise MissingDataError(f"The sample has no {source}. Use another scale, or data.{source}=FILE")
    if source == "qqp":
        return supervised.load_qqp(named, data_dir(data), options)
    if source == "flickr30k":
        return supervised.load_flickr30k(named, data_dir(data), options)
    own = read_corpus(named, supervised.OTHER_PAIRS, options)
    return own if source == "paranmt" else _load_file("triplets", data, data.columns, options).plus(own)


def load_fitting_sentences(config: Config, warn: Callable[[str], None]) -> list[str]:
    """Choose distinct sentences to fit whitening or a flow on, from rows in a random order that no seed changes."""
    post = config.post
    columns = config.data.columns if config.pairs.source == post.fit_on else None
    where = _where_of(config) if post.fit_on == config.data_key else {}
    corpus = _load_file(post.fit_on, config.data, columns, ReadOptions(config.data.encoding, warn=warn, where=where))
    one_epoch = islice(batch_order(len(corpus), ROWS_AT_ONCE, seed=0), steps_per_epoch(len(corpus), ROWS_AT_ONCE))
    found: dict[str, None] = {}  # a set that keeps its order
    for rows in one_epoch:
        found |= dict.fromkeys(text for row in zip(*corpus.take(rows), strict=True) for text in row)
        if post.sentences and len(found) >= post.sentences:
            break
    return list(found)[: post.sentences]
