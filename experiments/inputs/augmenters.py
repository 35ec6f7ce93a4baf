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
from experiments.config import environment
from experiments.config.schema import Config
from experiments.inputs.datasets import Datasets
from experiments.inputs.memo import Memo
from experiments.inputs.pinning import Pinned, pin
from experiments.inputs.recording import Recording
from experiments.inputs.targets import Finder
from experiments.records.run import is_users_own, runs_a_model
from simcse_core import user_tracebacks
from simcse_core.device.hardware import device_or_cpu, pick_device
from simcse_core.errors import InputError, first_line
from simcse_core.seeding import batch_order, stream_seed
from simcse_core.training.hooks import seeded

log = logging.getLogger(__name__)

TRIAL_SIZES = (8, 256)  # sentences; the second trial is made only if the first gives cause for a warning
TIMED_TEXTS = 64
NO_SPACES = (
    "Words are split on spaces, and most of these sentences have none. Put spaces between their words with a "
    "segmenter for that language, or change tokens in place of words, as with views.second.token_cutoff=0.1"
)


@dataclass(frozen=True)
class Tried:
    augmenter: augment.Augmenter
    recording: Recording  # of what it read as it was built and tried


class Augmenters:
    def __init__(self, finder: Finder, data: Datasets, undo: ExitStack) -> None:
        self.finder, self.data, self.undo = finder, data, undo
        self._tried = Memo[Tried]()
        self._seconds = Memo[float]()

    def tried(self, config: Config) -> Tried | None:
        """None if the text is not augmented."""
        spec = config.pairs.augmenter
        return self._tried.get(spec, lambda: self._build_and_try(config)) if spec else None

    def identity(self, config: Config) -> dict[str, Any] | None:
        return self._identity(config.pairs.augmenter) if self.tried(config) else None

    def fresh(self, config: Config) -> augment.Augmenter | None:
        """For one cell, within `UserCode.fresh`. Ours keep no state that bears on a result, so cells share those."""
        if (tried := self.tried(config)) is None:
            return None
        if not is_users_own(self.identity(config)):
            return tried.augmenter
        return self._build(config.pairs.augmenter, config)

    def seconds_a_step(self, config: Config) -> float:
        """What it adds to a step, from a few sentences timed here. Only an augmenter that runs a model adds much."""
        if not runs_a_model(self.identity(config)) or not config.is_trained:
            return 0.0
        texts = config.train.batch_size * (2 if config.pairs.views == "both" else 1)
        return texts * self._seconds.get(config.pairs.augmenter, lambda: self._time_a_text(config))

    def _time_a_text(self, config: Config) -> float:
        corpus = self.data.corpus(config)
        texts = corpus.take(next(batch_order(len(corpus), TIMED_TEXTS, seed=0)))[0]
        with self.finder.user_code.fresh():
            augmenter, started = self.fresh(config), time.perf_counter()
            assert augmenter
            with suppress(Exception):  # a cell that meets the fault will report it
                augment.apply(augmenter, texts, Random(0))
            return (time.perf_counter() - started) / len(texts)

    def _build_and_try(self, config: Config) -> Tried:
        if config.data.dir and (folder := Path(config.data.dir).expanduser().resolve() / "nltk_data").is_dir():
            import nltk

            nltk.data.path.append(str(folder))
            self.undo.callback(nltk.data.path.remove, str(folder))
        with self.finder.user_code.fresh() as recording:
            augmenter = self._build(config.pairs.augmenter, config)
            self._try(augmenter, config)
        return Tried(augmenter, recording)

    def _identity(self, spec: dict[str, Any]) -> dict[str, Any]:
        code, identity = self.finder.source("pairs", spec).code, self.finder.identity("pairs", spec)
        if code is augment.Chain:
            identity["steps"] = list(map(self._identity, _steps_of(spec)))
        if code is augment.MaskedReplace:
            identity.pop("revision", None)
            identity["model"] = _masked_model(environment.expanded(spec)).fingerprint
        return identity

    def _build(self, spec: dict[str, Any], config: Config) -> augment.Augmenter:
        target = self.finder.find("pairs", spec)
        arguments = dict(target.arguments)
        if target.code is augment.Chain:
            arguments["steps"] = [self._build(step, config) for step in _steps_of(spec)]
        if target.code is augment.MaskedReplace:
            device = str(pick_device(device_or_cpu(config.device)))
            arguments |= {"revision": _masked_model(arguments).revision, "device": device}
        try:
            with seeded(stream_seed(config.seed, "augmenter")):
                return _instantiate(target.code, arguments)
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
                    f"pairs={config.pairs.name} fails on the first sentences, "
                    f"at {user_tracebacks.location_of_error(error)}: "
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


def _steps_of(chain: dict[str, Any]) -> list[dict[str, Any]]:
    steps = chain["steps"] if isinstance(chain["steps"], list) else []
    return [step if isinstance(step, dict) else {"step": step} for step in steps]


def _masked_model(settings: dict[str, Any]) -> Pinned:
    default = inspect.signature(augment.MaskedReplace).parameters["model"].default
    return pin(settings.get("model", default), settings.get("revision"))


def _instantiate(code: Any, arguments: dict[str, Any]) -> augment.Augmenter:
    if not inspect.isclass(code):
        return partial(code, **arguments)
    if any(base.__module__.startswith("nlpaug.") for base in code.__mro__):
        return augment.Nlpaug(code, **arguments)
    return cast(augment.Augmenter, code(**arguments))
