"""Load and check what cells read: data, tasks, models, augmenters and methods. Each is loaded once, then shared."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from experiments.inputs.augmenters import Augmenters
from experiments.inputs.datasets import Datasets
from experiments.inputs.manifests import Manifests
from experiments.inputs.methods import Methods
from experiments.inputs.models import Models
from experiments.inputs.targets import Finder
from experiments.inputs.tasks import Tasks
from experiments.inputs.user_code import UserCode
from experiments.inputs.vocabulary import Vocabulary
from simcse_core import shipped

log = logging.getLogger(__name__)


class Inputs:
    """Close it after use, which takes the user's folders off NLTK's search path."""

    def __init__(self, user_folders: Sequence[Path]) -> None:
        self.user_folders = tuple(user_folders)
        _warn_of_edited_copies(self.user_folders)
        self._undo = ExitStack()
        self.user_code = UserCode(self.user_folders)
        self.manifests = Manifests(self.user_code)
        finder = Finder(self.user_code)
        self.methods = Methods(finder)
        warn = cache(log.warning)  # so each warning is given once
        self.data = Datasets(self.methods.needs_labels, warn)
        self.tasks = Tasks(warn)
        self.models = Models(warn)
        self.vocabulary = Vocabulary(warn)
        self.augmenters = Augmenters(finder, self.data, self._undo)
        self.recent_token_ids: dict[tuple[object, ...], list[list[int]]] = {}  # by batch; see running/batches.py

    def close(self) -> None:
        self._undo.close()


def _warn_of_edited_copies(folders: Sequence[Path]) -> None:
    if edited := [path for folder in folders for path in shipped.edited_copies_in(folder)]:
        in_all = f" ({len(edited)} files differ)" if len(edited) > 1 else ""
        log.warning(
            f"{edited[0]} differs from the installed copy, which is used{in_all}. To use yours: pip install -e ."
        )
