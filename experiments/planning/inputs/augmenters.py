"""The augmenter that a config names, built and tried on the first sentences."""

import inspect
import logging
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, cast

import augment
from experiments.config.schema import Config
from experiments.planning.inputs.datasets import Datasets
from experiments.planning.inputs.memo import Memo
from experiments.planning.inputs.pinning import pin
from experiments.planning.inputs.targets import Finder
from experiments.records.run import runs_a_model
from simcse_core import blame
from simcse_core.errors import InputError, first_line
from simcse_core.hardware import device_or_cpu, pick_device
from simcse_core.seeding import batch_order

log = logging.getLogger(__name__)

TRIAL_SIZES = (8, 256)  # sentences; the second trial is made only if the first gives cause for a warning
TIMED_TEXTS = 64
NO_SPACES = (
    "Words are split on spaces, and most of these sentences have none. Put spaces between their words with a "
    "segmenter for that language, or change tokens in place of words, as with views.second.token_cutoff=0.1"
)


@dataclass(frozen=True)
class Built:
    augmenter: augment.Augmenter
    identity: dict[str, Any]


class Augmenters:
    def __init__(self, finder: Finder, data: Datasets, undo: ExitStack) -> None:
        self.finder, self.data, self.undo = finder, data, undo
        self._built = Memo[Built]()
        self._seconds = Memo[float]()

    def of(self, config: Config) -> Built | None:
        """None if the text is not augmented."""
        spec = config.pairs.augmenter
        return self._built.get(spec, lambda: self._build_and_try(config)) if spec else None

    def seconds_a_step(self, config: Config) -> float:
        """What it adds to a step, from a few sentences timed here. Only an augmenter that runs a model adds much."""
        built = self.of(config)
        if built is None or not runs_a_model(built.identity) or not config.is_trained:
            return 0.0
        texts = config.train.batch_size * (2 if config.pairs.views == "both" else 1)
        return texts * self._seconds.get(config.pairs.augmenter, lambda: self._time_a_text(built.augmenter, config))

    def _time_a_text(self, augmenter: augment.Augmenter, config: Config) -> float:
        corpus = self.data.corpus(config)
        texts = corpus.take(next(batch_order(len(corpus), TIMED_TEXTS, seed=0)))[0]
        started = time.perf_counter()
        with suppress(Exception):  # a cell that meets the fault will report it
            augment.apply(augmenter, texts, Random(0))
        return (time.perf_counter() - started) / len(texts)

    def _build_and_try(self, config: Config) -> Built:
        if config.data.dir and (folder := Path(config.data.dir).expanduser().resolve() / "nltk_data").is_dir():
            import nltk

            nltk.data.path.append(str(folder))
            self.undo.callback(nltk.data.path.remove, str(folder))
        built = self._build(config.pairs.augmenter, str(pick_device(device_or_cpu(config.device))))
        self._try(built.augmenter, config)
        return built

    def _build(self, spec: dict[str, Any], device: str) -> Built:
        target = self.finder.find("pairs", spec)
        arguments, identity = dict(target.arguments), dict(target.identity)
        if target.code is augment.Chain and isinstance(arguments["steps"], list):
            specs = [step if isinstance(step, dict) else {"step": step} for step in arguments["steps"]]
            steps = [self._build(step, device) for step in specs]
            arguments["steps"] = [step.augmenter for step in steps]
            identity["steps"] = [step.identity for step in steps]
        if target.code is augment.MaskedReplace:
            model = arguments.get("model", inspect.signature(target.code).parameters["model"].default)
            pinned = pin(model, identity.pop("revision", None))
            identity["model"] = pinned.fingerprint
            arguments |= {"revision": pinned.revision, "device": device}
        try:
            return Built(_instantiate(target.code, arguments), identity)
        except Exception as error:
            cause = str(error) if isinstance(error, augment.AugmentError) else first_line(error)
            raise InputError(f"pairs ({target.name}): {cause}") from error

    def _try(self, augmenter: augment.Augmenter, config: Config) -> None:
        corpus = self.data.corpus(config)
        for size in TRIAL_SIZES:
            texts = corpus.take(range(min(size, len(corpus))))[0]
            try:
                views = augment.apply(augmenter, texts, Random(0))
            except Exception as error:
                raise InputError(
                    f"pairs={config.pairs.name} fails on the first sentences, at {blame.place_of_error(error)}: "
                    f"{first_line(error)}"
                ) from error
            unchanged = [text for text, view in zip(texts, views, strict=True) if view == text]
            without_spaces = sum(" " not in text for text in unchanged) > len(texts) / 2
            if len(unchanged) < len(texts) and not without_spaces:
                return
        changed = len(texts) - len(unchanged)
        log.warning(
            f"{config.pairs.augmenter['_target_']} changed {f'only {changed}' if changed else 'none'} of the first "
            f"{len(texts)} sentences. {NO_SPACES if without_spaces else 'Check its settings with `simcse pairs`'}"
        )


def _instantiate(code: Any, arguments: dict[str, Any]) -> augment.Augmenter:
    if not inspect.isclass(code):
        return partial(code, **arguments)
    if any(base.__module__.startswith("nlpaug.") for base in code.__mro__):
        return augment.Nlpaug(code, **arguments)
    return cast(augment.Augmenter, code(**arguments))
