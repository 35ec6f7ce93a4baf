"""Load and check everything that cells need, once a process, and resolve a config into a cell."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from transformers import AutoTokenizer

import augment
from experiments import models
from experiments.augmenters import Builder, Built
from experiments.config import Config, Data
from experiments.identity import digest, identity, readable_name
from simcse_core import gradient
from simcse_core.data import hub
from simcse_core.data.corpus import Corpus, load_corpus
from simcse_core.data.sts import load_sample_pairs, load_scored_pairs, load_sts
from simcse_core.data.tasks import TASKS
from simcse_core.encoder import Encoder
from simcse_core.errors import InputError, first_line
from simcse_core.evaluation import ScoredPairs
from simcse_core.hardware import best_precision, pick_device
from simcse_core.seeding import steps_per_epoch

# For each source of pairs: its name in data.dir and in the sample, and the paper's file on the Hub.
DEFAULT_FILES = {"corpus": ("corpus.txt", "wiki1m_for_simcse.txt"), "triplets": ("triplets.csv", "nli_for_simcse.csv")}

T = TypeVar("T")


@dataclass(frozen=True)
class Cell:
    """One arm at one seed."""

    id: str
    name: str
    config: Config  # with `auto` and null resolved
    identity: dict[str, Any]
    data: dict[str, Any]  # names, row counts and hashes

    @property
    def steps(self) -> int:
        return self.config.train.max_steps or 0

    @property
    def tasks(self) -> list[str]:
        """The sets to score on the selected checkpoint, besides the one that selects it."""
        return list(self.data["tests"])


class Inputs:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = folders
        self.pin = cache(models.pin)
        self._kept: dict[str, Any] = {}

    def once(self, key: Sequence[Any], make: Callable[[], T]) -> T:
        name = json.dumps(key, sort_keys=True)
        if name not in self._kept:
            self._kept[name] = make()
        return self._kept[name]

    def corpus(self, config: Config) -> Corpus:
        data, source = config.data, config.pairs.source
        named, (local, papers) = getattr(data, source), DEFAULT_FILES[source]

        def load() -> Corpus:
            folder = hub.SAMPLE if named == "sample" else None if named else _data_dir(data)
            path = folder / local if folder else named or hub.paper_file(papers)
            corpus = load_corpus(path, paired=source == "triplets", columns=data.columns)
            corpus.name = "sample" if named == "sample" else corpus.name
            return corpus

        return self.once(["corpus", source, named, data.dir, data.columns], load)

    def task(self, name: str, data: Data) -> ScoredPairs:
        return self.once(["task", name, data.dir], lambda: load_sts(name, _data_dir(data)))

    def dev(self, data: Data) -> ScoredPairs:
        scale, threshold = data.dev_scale, data.dev_threshold
        if data.dev in ("stsb_dev", "sample"):
            if scale or threshold is not None or data.dev_columns:
                raise InputError("data.dev_scale, dev_threshold and dev_columns describe your own file: set data.dev")
            return self.once(["sample"], load_sample_pairs) if data.dev == "sample" else self.task(data.dev, data)
        if data.dev in TASKS:
            raise InputError(f"data.dev={data.dev} would select checkpoints on a test set. Score it with eval.tasks")
        if not Path(data.dev).expanduser().is_file():
            raise InputError(f"data.dev cannot be {data.dev!r}. Choose from: stsb_dev, sample, or a file that exists")
        if scale is None or threshold is None:
            raise InputError(
                f"State the scale of {data.dev} and the score above which a pair counts for alignment, "
                "as in 'data.dev_scale=[0,5]' data.dev_threshold=4"
            )
        arguments = (data.dev, scale, threshold, data.dev_columns)
        return self.once(["dev", *arguments], lambda: load_scored_pairs(*arguments))

    def augmenter(self, config: Config) -> Built | None:
        if not (spec := config.pairs.augmenter):
            return None

        def build() -> Built:
            if config.data.dir and (folder := Path(config.data.dir).expanduser().resolve() / "nltk_data").is_dir():
                import nltk

                nltk.data.path.append(str(folder))
            built = Builder(self.folders, self.pin, str(pick_device(config.device))).build(spec)
            corpus = self.corpus(config)
            try:
                augment.apply(built.augmenter, corpus.take(range(min(8, len(corpus))))[0], Random(0))
            except Exception as error:
                raise InputError(
                    f"pairs={config.pairs.name} fails on the first sentences: {first_line(error)}"
                ) from error
            return built

        return self.once(["augmenter", spec], build)

    def tokenizer(self, config: Config) -> Any:
        name = config.model.name
        return AutoTokenizer.from_pretrained(name, revision=self.pin(name, config.model.revision).revision)

    def encoder(self, config: Config) -> Encoder:
        """A fresh copy of the model, on the device."""
        model = config.model
        return Encoder.load(
            model.name,
            revision=self.pin(model.name, model.revision).revision,
            pooler=None if model.pooler == "auto" else model.pooler,
            head=None if model.head == "auto" else model.head,
            dropout=config.dropout.p,
            fast=model.fast,
            seed=config.seed,
        ).to(pick_device(config.device))

    def cell(self, config: Config) -> Cell:
        """Check all that the cell will read, so that nothing is found missing after step 1."""
        dev, corpus = self.dev(config.data), self.corpus(config)
        tests = [self.task(name, config.data) for name in config.eval.tasks or [] if name != dev.name]
        built, pinned = self.augmenter(config), self.pin(config.model.name, config.model.revision)
        config = self._resolve(config, len(corpus), pinned.revision)
        fingerprints = {
            "model": pinned.fingerprint,
            "augmenter": built and built.identity,
            "data.train": corpus.digest,
            "data.dev": dev.digest,
            "processes": gradient.world()[1],
        }

        def facts(pairs: ScoredPairs) -> dict[str, Any]:
            overlap = self.once(["overlap", corpus.digest, pairs.digest], lambda: corpus.overlap(pairs.sentences))
            return {"name": pairs.name, "rows": len(pairs.gold), "hash": pairs.digest, "sentences_in_train": overlap}

        train = {"name": corpus.name, "rows": len(corpus), "hash": corpus.digest}
        train |= {"columns": corpus.width, "duplicates": corpus.duplicates, "skipped": corpus.skipped}
        data = {"train": train, "dev": facts(dev), "tests": {pairs.name: facts(pairs) for pairs in tests}}
        decisive = identity(config, fingerprints)
        return Cell(digest(decisive), readable_name(config), config, decisive, data)

    def _resolve(self, config: Config, rows: int, revision: str | None) -> Config:
        def inspect_model() -> tuple[dict[str, Any], int]:
            encoder = self.encoder(config.but(device="cpu"))
            return {"pooler": encoder.pooler, "head": encoder.head_use, "fast": encoder.fast}, encoder.max_tokens

        train = config.train
        resolved, max_tokens = self.once(["model", config.model.model_dump()], inspect_model)
        if train.max_length > max_tokens:
            raise InputError(
                f"train.max_length={train.max_length} is past the {max_tokens} tokens that the model takes"
            )
        steps = train.epochs * steps_per_epoch(rows, train.batch_size) if train.max_steps is None else train.max_steps
        if (train.decay_steps or steps) < steps:
            raise InputError(
                f"The learning rate would be zero from train.decay_steps={train.decay_steps} to step {steps}"
            )
        device = pick_device(config.device)
        return config.but(
            precision=best_precision(device) if config.precision == "auto" else config.precision,
            model=config.model.but(revision=revision, **resolved),
            train=train.but(max_steps=steps, decay_steps=train.decay_steps or steps),
            pairs=config.pairs if config.pairs.augmenter else config.pairs.but(views="one"),
        )


def _data_dir(data: Data) -> Path | None:
    folder = Path(data.dir).expanduser() if data.dir else None
    if folder and not folder.is_dir():
        raise InputError(f"data.dir={data.dir} is not a folder")
    return folder
