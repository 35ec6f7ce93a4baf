"""Load and check what cells read: data, tasks, models, augmenters and methods. Each is loaded once, then shared."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from experiments.planning.inputs.augmenters import Augmenters
from experiments.planning.inputs.datasets import Datasets
from experiments.planning.inputs.methods import Methods
from experiments.planning.inputs.models import Models
from experiments.planning.inputs.targets import Finder
from experiments.planning.inputs.tasks import Tasks


class Inputs:
    """Close it after use, which takes the user's folders off the search paths of Python and NLTK."""

    def __init__(self, user_folders: Sequence[Path]) -> None:
        self.user_folders = tuple(user_folders)
        self._undo = ExitStack()
        finder = Finder(self.user_folders, self._undo)
        self.methods = Methods(finder)
        self.data = Datasets(self.methods.needs_labels)
        self.tasks = Tasks()
        self.models = Models()
        self.augmenters = Augmenters(finder, self.data, self._undo)

    def close(self) -> None:
        self._undo.close()
