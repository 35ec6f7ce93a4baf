"""Load and check what cells read: data, models and augmenters. Each is loaded once, and then shared by all cells."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from experiments.planning.inputs.augmenters import Augmenters
from experiments.planning.inputs.datasets import Datasets
from experiments.planning.inputs.models import Models


class Inputs:
    """Close it after use, which takes the user's folders off the search paths of Python and NLTK."""

    def __init__(self, user_folders: Sequence[Path]) -> None:
        self.user_folders = tuple(user_folders)
        self._undo = ExitStack()
        self.data = Datasets()
        self.models = Models()
        self.augmenters = Augmenters(self.user_folders, self.data, self._undo)

    def close(self) -> None:
        self._undo.close()
