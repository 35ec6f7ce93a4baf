"""checkpoint.pt: all that an unfinished cell needs to go on. It holds only tensors and plain values."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch

from augment import Changes
from experiments.records import upgrade
from experiments.records.base import FORMAT_VERSION
from experiments.records.manifest import Manifest
from experiments.records.run import Evaluation, HistoryRow, Moment
from experiments.running.cell.scoring import DevPoint
from simcse_core.errors import InputError
from simcse_core.files import atomic_write, checked_zip_members, detecting_damage


@dataclass(frozen=True)
class Checkpoint:
    trainer: dict[str, Any]  # its `state_dict`
    history: list[HistoryRow]
    points: dict[Moment, DevPoint]
    step_seconds: list[float]
    changes: Changes
    seconds: float  # spent on the cell so far
    manifest: Manifest  # of what it has read so far

    def save(self, path: Path) -> None:
        points = {moment: _stored(point) for moment, point in self.points.items()}
        state = {
            "format_version": FORMAT_VERSION,
            "trainer": self.trainer,
            "record": ([row.logged() for row in self.history], points, self.step_seconds),
            "changes": asdict(self.changes),
            "seconds": self.seconds,
            "manifest": self.manifest.model_dump(),
        }
        with atomic_write(path) as file:
            torch.save(state, file)

    @classmethod
    def load(cls, path: Path, dev_set: str) -> Self:
        checked_zip_members(path)  # torch stores a digest of each tensor, and does not check it
        with detecting_damage(path):
            state = upgrade.checkpoint(torch.load(path, map_location="cpu", weights_only=True))
        if state["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer release: upgrade to resume it")
        history, points, step_seconds = state["record"]
        return cls(
            trainer=state["trainer"],
            history=[HistoryRow(**row) for row in history],
            points={moment: _restored(point, dev_set) for moment, point in points.items()},
            step_seconds=step_seconds,
            changes=Changes(**state["changes"]),
            seconds=state["seconds"],
            manifest=Manifest(**state["manifest"]),
        )


def _stored(point: DevPoint) -> dict[str, Any]:
    numbers = point.evaluation.model_dump(exclude={"dev_set"})
    return numbers | {name: torch.tensor(array) for name, array in point.arrays.items()}


def _restored(stored: dict[str, Any], dev_set: str) -> DevPoint:
    arrays = {name: value.numpy() for name, value in stored.items() if isinstance(value, torch.Tensor)}
    numbers = {name: value for name, value in stored.items() if name not in arrays}
    return DevPoint(Evaluation(**numbers, dev_set=dev_set), arrays)
