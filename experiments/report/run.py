"""`Run`: one finished cell, as `Results.best` gives it."""

import shlex
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.analysis.rows import FinishedRun, Row
from experiments.analysis.scores import score_text
from experiments.config.overrides import key_of, value_text
from experiments.records import saved_model
from experiments.records.run import HistoryRow
from experiments.report.content import commands_of
from simcse_core.errors import InputError

if TYPE_CHECKING:
    from simcse_core.inference.simcse import SimCSE


class Run:
    """One finished run. `run["dropout.p"]` gives any column of its row in `Results.runs`."""

    def __init__(self, study: str, finished: FinishedRun) -> None:
        self._finished = finished
        self.result = finished.result  # the whole of its result.json
        self.study, self.arm, self.label = study, finished.arm.name, finished.arm.label
        self.seed, self.cell = self.result.config.seed, self.result.id
        self.dev, self.dev_set = self.result.best.dev, finished.study.record.dev_set
        self.alignment, self.uniformity = self.result.best.alignment, self.result.best.uniformity
        self.folder: Path = finished.folder.path

    @cached_property
    def names(self) -> Row:
        return {"study": self.study} | self._finished.names()

    @cached_property
    def row(self) -> Row:
        return {"study": self.study} | self._finished.row() | {"folder": str(self.folder)}

    def __getitem__(self, column: str) -> Any:
        return self.row[column]

    def __repr__(self) -> str:
        score = score_text(self.dev)
        return f"<Run {self.study}: {self.label}, seed {self.seed}: {score} on {self.dev_set}, in {self.folder}>"

    def steps(self) -> list[HistoryRow]:
        return self._finished.folder.history()

    @property
    def has_model(self) -> bool:
        return self._finished.folder.has_model

    def model(self, device: str | None = None, trust_remote_code: bool = False) -> "SimCSE":
        """Load the run's selected checkpoint."""
        if not self.has_model:
            raise InputError(
                f"{self.label}, seed {self.seed} kept no model: a study or a sweep keeps them only with "
                f"save_model=true. To train just this one again and keep it: {self._command_that_keeps_it()}"
            )
        from simcse_core.inference.simcse import SimCSE

        if saved_model.is_damaged(folder := self._finished.folder.model):
            raise InputError(f"{folder} is damaged. To make it again: {self._command_that_keeps_it()}")
        if "model" in (repeats := self.result.from_a_repeat):
            scores = f"{score_text(repeats['model'])} on dev, and not {score_text(self.dev)}"
            warnings.warn(f"This model is from a second training of its cell. It scores {scores}", stacklevel=2)
        return SimCSE(folder, device, trust_remote_code=trust_remote_code)

    def _command_that_keeps_it(self) -> str:
        study, arm = self._finished.study.record, self._finished.arm.record
        own = [f"arms={value_text([arm.variant_of])}"] if study.kind == "study" else arm.overrides
        own = [*own, f"seed={self.seed}", "save_model=true", f"output_dir={self.folder.parents[1]}"]
        replaced = {"seeds", *study.swept_keys, *map(key_of, own)}
        words = shlex.split(commands_of(self._finished.study)[-1])
        kept = [
            word
            for word in words
            if key_of(word) not in replaced and not word.startswith(("hydra/sweeper", "hydra.sweeper"))
        ]
        return shlex.join([*kept, *own])
