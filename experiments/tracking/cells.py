"""A cell's W&B run: its config, curves and summary."""

from typing import Any

from experiments.config.schema import Config, Wandb, flatten
from experiments.records.damage import intact_result
from experiments.records.data import TaskFacts
from experiments.records.hashing import digest
from experiments.records.private import made_public
from experiments.records.run import HistoryRow, Identity, Result, apart_from_seed
from experiments.records.store import RunFolder, Store
from experiments.tracking.mirror import Mirror


class CellMirror(Mirror):
    def __init__(
        self,
        store: Store,
        folder: RunFolder,
        settings: Wandb,
        *,
        study: str,
        arm: str,
        config: Config,
        identity: Identity,
        dev: TaskFacts,
    ) -> None:
        # Two commands can give one name to different settings. `arm_id` tells them apart, and is safe to group by.
        arm_id = f"{arm} ({digest(apart_from_seed(identity))[:4]})"
        labels = {"study": study, "arm": arm, "arm_id": arm_id, "cell": folder.cell_id, "dev_set": dev.name}
        details = {"name": f"{arm} seed {config.seed}", "group": study, "job_type": "cell"}
        config = config.replace(wandb=config.wandb.replace(entity=None))
        # The config is nested, since that is how a workspace's panels and filters look up a key such as dropout.p.
        logged = config.model_dump(mode="json", exclude={"eval": {"own"}}) | labels
        super().__init__(store, folder.wandb_file, settings, **made_public(details | {"config": logged}))
        self.folder, self.dev_set, self.metric = folder, dev.name, dev.scored_by.key

    def log(self, row: HistoryRow, is_stored: bool = False) -> None:
        """Log one row of the history. `is_stored` means that it comes from a finished cell, and not from training."""
        if self.off:
            return
        with self.guard():
            run = self.run or self.open(starts_over=not is_stored)
            values = row.model_dump(exclude={"step"}, exclude_none=True)
            run.log({self._metric_name(key): value for key, value in values.items()}, step=row.step, commit=True)

    def _metric_name(self, key: str) -> str:
        if key == "dev":
            return f"{self.dev_set}/{self.metric}"
        return f"{self.dev_set}/{key}" if key in ("alignment", "uniformity", "collapsed") else f"train/{key}"

    def finish(self, ask_server: bool = False) -> None:
        """Add the summary. A stored cell that was never logged gets its whole history first."""
        if self.off:
            return
        with self.guard():
            result = intact_result(self.folder)
            assert result is not None
            summary = self._summary(result)
            content = [summary, "nested config"]  # so that a run that was logged with only dotted keys is sent again
            if self.has_logged(content, ask_server):
                return
            if self.run is None:
                for row in self.folder.history():
                    self.log(row, is_stored=True)
            if not self.off:
                self.run.summary.update({key: value for key, value in summary.items() if value is not None})
                self.close(content)

    def _summary(self, result: Result) -> dict[str, Any]:
        summary: dict[str, Any] = {f"best/{name}": score for name, score in result.scores.items()}
        summary |= {f"best/{task}/{name}": value for task, own in result.beside.items() for name, value in own.items()}
        summary |= {f"last/{self.dev_set}": result.last.dev, "seconds_per_step": result.seconds_per_step}
        summary |= {f"from_a_repeat/{name}": dev for name, dev in result.from_a_repeat.items()}
        for key in ("step", "alignment", "uniformity", "collapsed"):
            summary |= {f"best/{key}": getattr(result.best, key), f"last/{key}": getattr(result.last, key)}
        return summary | flatten(result.changed.model_dump(), "changed/") | {"cell": result.id}
