"""Load and check everything that cells need, once a process, and resolve a config into a cell."""

import json
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from transformers import AutoTokenizer

import augment
from experiments import models, terminal, training_data
from experiments.augmenters import Builder, Built
from experiments.config import Config, Data
from experiments.identity import digest, identity, readable_name
from experiments.resolve import ModelFacts, resolve
from simcse_core import gradient
from simcse_core.data.corpus import Corpus
from simcse_core.data.sts import load_sample_pairs, load_scored_pairs, load_sts
from simcse_core.data.tasks import TASKS
from simcse_core.encoder import Encoder
from simcse_core.errors import InputError, first_line
from simcse_core.evaluation import ScoredPairs
from simcse_core.hardware import pick_device
from simcse_core.masked_lm import MaskedLM
from simcse_core.seeding import batch_order, steps_per_epoch

T = TypeVar("T")
PROBED = 8, 256  # sentences that an augmenter is tried on: the first count, and the second if those did not change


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
        self._kept: dict[str, Any] = {}

    def once(self, key: Sequence[Any], make: Callable[[], T]) -> T:
        name = json.dumps(key, sort_keys=True)
        if name not in self._kept:
            self._kept[name] = make()
        return self._kept[name]

    def corpus(self, config: Config) -> Corpus:
        pairs = config.pairs.model_dump(include={"source", "window", "hard_negatives", "label"})
        key = ["corpus", pairs, config.data.model_dump(), config.loss.objective == "sbert"]
        return self.once(key, lambda: training_data.load(config))

    def fitting_sentences(self, config: Config) -> list[str]:
        """For whitening or a flow: distinct sentences, from rows in a random order that no seed changes."""
        post = config.post

        def choose() -> list[str]:
            columns = config.data.columns if config.pairs.source == post.fit_on else None
            corpus = training_data.load_default(post.fit_on, config.data, columns)
            found: dict[str, None] = {}
            for rows in islice(batch_order(len(corpus), 1000, seed=0), steps_per_epoch(len(corpus), 1000)):
                found |= dict.fromkeys(text for row in zip(*corpus.take(rows), strict=True) for text in row)
                if post.sentences and len(found) >= post.sentences:
                    break
            return list(found)[: post.sentences]

        return self.once(["fit", post.fit_on, post.sentences, config.data.model_dump()], choose)

    def task(self, name: str, data: Data) -> ScoredPairs:
        return self.once(["task", name, data.dir], lambda: load_sts(name, training_data.data_dir(data)))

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
            built = Builder(self.folders, str(pick_device(config.device))).build(spec)
            corpus = self.corpus(config)
            probes = [corpus.take(range(min(count, len(corpus))))[0] for count in PROBED]
            try:
                idle = all(augment.apply(built.augmenter, texts, Random(0)) == texts for texts in probes)
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                last = (
                    [f for f in frames if any(folder in Path(f.filename).parents for folder in self.folders)] or frames
                )[-1]
                raise InputError(
                    f"pairs={config.pairs.name} fails on the first sentences, at {Path(last.filename).name} "
                    f"line {last.lineno}: {first_line(error)}"
                ) from error
            if idle:
                terminal.warn(f"{spec['_target_']} changed none of the first {len(probes[-1])} sentences")
            return built

        return self.once(["augmenter", spec], build)

    def tokenizer(self, config: Config) -> Any:
        name = config.model.name
        return AutoTokenizer.from_pretrained(name, revision=models.pin(name, config.model.revision).revision)

    def encoder(self, config: Config, trained_head: bool = False) -> Encoder:
        """A fresh copy of the model, on the device."""
        model = config.model
        return Encoder.load(
            model.name,
            revision=models.pin(model.name, model.revision).revision,
            pooler=None if model.pooler == "auto" else model.pooler,
            head=None if model.head == "auto" else model.head,
            dropout=config.dropout.p,
            fast=model.fast,
            seed=config.seed,
            trained_head=trained_head or config.loss.objective == "none",
        ).to(pick_device(config.device))

    def masked_lm(self, config: Config, encoder: Encoder) -> MaskedLM | None:
        name = config.model.name
        return (
            MaskedLM(encoder, name, models.pin(name, config.model.revision).revision)
            if config.loss.mlm_weight
            else None
        )

    def cell(self, config: Config) -> Cell:
        """Check all that the cell will read, so that nothing is found missing after step 1."""
        dev, corpus = self.dev(config.data), self.corpus(config)
        tests = [self.task(name, config.data) for name in config.eval.tasks or [] if name != dev.name]
        built, pinned = self.augmenter(config), models.pin(config.model.name, config.model.revision)
        facts_of_model = self.once(
            ["model", pinned, config.model.model_dump(), bool(config.loss.mlm_weight), config.loss.objective == "none"],
            lambda: self._inspect_model(config),
        )
        if config.post.kind == "whitening" and (count := len(self.fitting_sentences(config))) <= facts_of_model.width:
            raise InputError(f"Whitening {facts_of_model.width} dimensions needs more than {count} sentences")
        config = resolve(config, facts_of_model, corpus, pinned.revision)
        fingerprints = {
            "model": pinned.fingerprint,
            "model.own_head": facts_of_model.own_head,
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
        if config.post.kind != "none":
            sentences = self.fitting_sentences(config)
            data["post"] = {"name": config.post.fit_on, "rows": len(sentences), "hash": digest(sentences)}
            fingerprints["data.post"] = data["post"]["hash"]
        decisive = identity(config, fingerprints)
        return Cell(digest(decisive), readable_name(config), config, decisive, data)

    def _inspect_model(self, config: Config) -> ModelFacts:
        encoder = self.encoder(config.but(device="cpu"))
        if encoder.post is not None:
            raise InputError(f"{config.model.name} has whitening or a flow on top. Start from the model without it")
        self.masked_lm(config, encoder)
        return ModelFacts(
            encoder.pooler, encoder.head_use, encoder.own_head, encoder.fast, encoder.max_tokens, encoder.width
        )
