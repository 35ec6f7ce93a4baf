"""The augmenter that a config names, built and tried on the first sentences."""

import logging
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from random import Random

import augment
from experiments.config.schema import Config
from experiments.planning.inputs.datasets import Datasets
from experiments.planning.inputs.memo import Memo
from experiments.planning.inputs.targets import Builder, Built
from simcse_core.errors import InputError, first_line
from simcse_core.hardware import pick_device

log = logging.getLogger(__name__)

TRIAL_SIZES = (8, 256)  # sentences; the second trial is made only if the first changed none


class Augmenters:
    def __init__(self, user_folders: Sequence[Path], data: Datasets, undo: ExitStack) -> None:
        self.user_folders, self.data, self.undo = user_folders, data, undo
        self._built = Memo[Built]()

    def of(self, config: Config) -> Built | None:
        """None if the text is not augmented."""
        spec = config.pairs.augmenter
        return self._built.get(spec, lambda: self._build(config)) if spec else None

    def _build(self, config: Config) -> Built:
        if config.data.dir and (folder := Path(config.data.dir).expanduser().resolve() / "nltk_data").is_dir():
            import nltk

            nltk.data.path.append(str(folder))
            self.undo.callback(nltk.data.path.remove, str(folder))
        built = Builder(self.user_folders, self.undo).build(config.pairs.augmenter, str(pick_device(config.device)))
        self._try(built.augmenter, config)
        return built

    def _try(self, augmenter: augment.Augmenter, config: Config) -> None:
        corpus = self.data.corpus(config)
        for size in TRIAL_SIZES:
            texts = corpus.take(range(min(size, len(corpus))))[0]
            try:
                if augment.apply(augmenter, texts, Random(0)) != texts:
                    return
            except Exception as error:
                raise InputError(
                    f"pairs={config.pairs.name} fails on the first sentences, at {self._place_of(error)}: "
                    f"{first_line(error)}"
                ) from error
        log.warning(f"{config.pairs.augmenter['_target_']} changed none of the first {len(texts)} sentences")

    def _place_of(self, error: Exception) -> str:
        """The last line of the user's own that the error passed through, or else the line that raised it."""
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if set(Path(frame.filename).parents) & set(self.user_folders)]
        last = (theirs or frames)[-1]
        return f"{Path(last.filename).name} line {last.lineno}"
