"""Build the augmenter that a config names, and try it on the first sentences."""

import inspect
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, cast

import augment
from experiments.config import environment
from experiments.config.schema import Config
from experiments.inputs.pinning import Pinned, pin
from experiments.inputs.plug_ins.recording import Recording
from experiments.inputs.plug_ins.targets import Identities, find
from experiments.inputs.plug_ins.user_code import Scope, UserCode
from experiments.records.run import is_users_own
from simcse_core import user_tracebacks
from simcse_core.data.corpus import Corpus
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
class CheckedAugmenter:
    shared: augment.Augmenter | None  # ours keep no state, so cells share one; a user's is built for each cell
    recording: Recording  # of what it read as it was built and tried


def check(config: Config, corpus: Corpus, identities: Identities) -> CheckedAugmenter:
    """Build the augmenter once, and try it on the corpus's first sentences."""
    with identities.user_code.fresh() as scope:
        augmenter = _build(config.pairs.augmenter, config, scope)
        _try(augmenter, config, corpus)
    is_shared = not is_users_own(identity_of(config.pairs.augmenter, identities))
    return CheckedAugmenter(augmenter if is_shared else None, scope.recording)


def build(config: Config, checked: CheckedAugmenter | None, scope: Scope) -> augment.Augmenter | None:
    """Return the augmenter for one cell, or None if its text is not augmented."""
    if checked is None:
        return None
    return _build(config.pairs.augmenter, config, scope) if checked.shared is None else checked.shared


def identity_of(spec: dict[str, Any], identities: Identities) -> dict[str, Any]:
    code, identity = identities.source("pairs", spec).code, identities.of("pairs", spec)
    if code is augment.Chain:
        identity["steps"] = [identity_of(step, identities) for step in _steps_of(spec)]
    if code is augment.MaskedReplace:
        identity.pop("revision", None)
        identity["model"] = _masked_model(environment.expanded(spec)).fingerprint
    return identity


def seconds_a_text(config: Config, checked: CheckedAugmenter | None, corpus: Corpus, user_code: UserCode) -> float:
    texts = corpus.take(next(batch_order(len(corpus), TIMED_TEXTS, seed=0)))[0]
    with user_code.fresh() as scope:
        augmenter, started = build(config, checked, scope), time.perf_counter()
        assert augmenter
        with suppress(Exception):  # a cell that meets the fault will report it
            augment.apply(augmenter, texts, Random(0))
        return (time.perf_counter() - started) / len(texts)


@contextmanager
def nltk_data_on_path(data_dir: str | None) -> Iterator[None]:
    """Let NLTK find WordNet in the data folder's nltk_data/, if there is one."""
    with ExitStack() as undo:
        if data_dir and (folder := Path(data_dir).expanduser().resolve() / "nltk_data").is_dir():
            import nltk

            nltk.data.path.append(str(folder))
            undo.callback(nltk.data.path.remove, str(folder))
        yield


def _build(spec: dict[str, Any], config: Config, scope: Scope) -> augment.Augmenter:
    target = find(scope, "pairs", spec)
    arguments = dict(target.arguments)
    if target.code is augment.Chain:
        arguments["steps"] = [_build(step, config, scope) for step in _steps_of(spec)]
    if target.code is augment.MaskedReplace:
        device = str(pick_device(device_or_cpu(config.device)))
        arguments |= {"revision": _masked_model(arguments).revision, "device": device}
    try:
        with seeded(stream_seed(config.seed, "augmenter")):
            return _instantiate(target.code, arguments)
    except Exception as error:
        cause = str(error) if isinstance(error, augment.AugmentError) else first_line(error)
        raise InputError(f"pairs ({target.name}): {cause}") from error


def _try(augmenter: augment.Augmenter, config: Config, corpus: Corpus) -> None:
    """Refuse an augmenter that fails on the first sentences, and warn of one that changes few of them."""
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
