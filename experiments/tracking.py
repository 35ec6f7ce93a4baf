"""Mirror run folders to W&B. The folder is the record, so a failure here is a warning and never costs a run."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from experiments import terminal
from experiments.config import Config, Wandb, flatten
from experiments.identity import digest
from experiments.store import Record, RunFolder, Store, read_record, write_record
from simcse_core.errors import InputError, first_line

QUIET = {"silent": True, "console": "off", "disable_git": True, "disable_code": True, "init_timeout": 30}


def resolve_mode(settings: Wandb) -> str:
    """Never prompts."""
    mode = os.environ.get("WANDB_MODE", "auto") if settings.mode == "auto" else settings.mode
    if mode not in ("auto", "online"):
        return mode
    logged_in = False
    with suppress(Exception):
        import wandb

        logged_in = wandb.login(prompt=False, verify=False)
    if mode == "online" and not logged_in:
        raise InputError(
            "W&B is set to online, and you are not logged in. Run `wandb login`, or set wandb.mode=offline"
        )
    return "online" if logged_in else "offline"


def under_agent() -> bool:
    """A W&B Sweeps agent made the run already, and waits for its metric."""
    return "WANDB_SWEEP_ID" in os.environ and "WANDB_RUN_ID" in os.environ


def sync_hint(store: Store, mode: str) -> str | None:
    if mode != "offline" or not any((store.root / "wandb").glob("offline-run-*")):
        return None
    return (
        f"W&B ran offline. To upload: wandb login && wandb sync {shlex.quote(str(store.root / 'wandb'))}/offline-run-*"
    )


class Mirror:
    """One W&B run. A marker file keeps its id and what it has logged, so that it never shows twice."""

    def __init__(self, store: Store, marker: Path, settings: Wandb, **details: Any) -> None:
        self.store, self.marker, self.settings, self.details = store, marker, settings, details
        self.run: Any = None
        self.off = settings.mode == "disabled"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.run is not None:  # left open by a failure or an interrupt
            with self.guard():
                self.run.finish(exit_code=1)

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.off = True
            terminal.warn(f"W&B failed ({first_line(error)}). The results are safe; the same command logs them later")

    def has_logged(self, content: Any) -> bool:
        return (read_record(self.marker) or {}).get("logged") == digest(content) and not under_agent()

    def open(self) -> Any:
        import wandb

        run_id = (read_record(self.marker) or {}).get("id") or os.urandom(6).hex()
        if under_agent():
            run_id = os.environ["WANDB_RUN_ID"]
        else:
            write_record(self.marker, {"id": run_id})
        # Offline, a run cannot be resumed. Its earlier attempt goes, and the whole history is logged again.
        for attempt in (self.store.root / "wandb").glob(f"offline-run-*-{run_id}"):
            shutil.rmtree(attempt)
        self.run = wandb.init(
            id=run_id,
            resume="allow" if self.settings.mode == "online" else None,
            dir=self.store.root.resolve(),
            mode=self.settings.mode,
            project=self.settings.project,
            entity=self.settings.entity,
            reinit="create_new",
            settings=wandb.Settings(**QUIET),
            **self.details,
        )
        return self.run

    def close(self, content: Any) -> None:
        run, self.run = self.run, None
        run.finish()
        write_record(self.marker, {"id": run.id, "logged": digest(content)})


class CellMirror(Mirror):
    def __init__(self, store: Store, folder: RunFolder, config: Config, study: str, arm: str, dev_set: str) -> None:
        flat = flatten(config.model_dump(mode="json")) | {"study": study, "arm": arm, "dev_set": dev_set}
        details = {"name": f"{arm} seed {config.seed}", "group": study, "job_type": "cell", "config": flat}
        super().__init__(store, folder.path / "wandb.json", config.wandb, **details)
        self.folder = folder
        self.names = {"dev": "spearman", "alignment": "alignment", "uniformity": "uniformity", "collapsed": "collapsed"}
        self.dev_set = dev_set

    def log(self, row: Record) -> None:
        if self.off:
            return
        with self.guard():
            run = self.run or self.open()
            named = {
                f"{self.dev_set}/{self.names[key]}" if key in self.names else f"train/{key}": value
                for key, value in row.items()
                if key != "step" and value is not None
            }
            run.log(named, step=row["step"], commit=True)

    def finish(self) -> None:
        """Add the summary. A stored cell that was never logged gets its whole history first."""
        if self.off:
            return
        with self.guard():
            result = self.folder.result() or {}
            summary = {f"best/{name}": score for name, score in result["scores"].items()}
            summary |= {f"last/{self.dev_set}": result["last"]["dev"], "seconds_per_step": result["seconds_per_step"]}
            for key in ("step", "alignment", "uniformity", "collapsed"):
                summary |= {f"{at}/{key}": result[at][key] for at in ("best", "last")}
            summary |= flatten(result["changed"], "changed/") | {"cell": result["id"]}
            if self.has_logged(summary):
                return
            for row in self.folder.history() if self.run is None else []:
                self.log(row)
            if not self.off:
                self.run.summary.update({key: value for key, value in summary.items() if value is not None})
                self.close(summary)


def log_table(store: Store, path: Path, study: Record, settings: Wandb, rows: Sequence[Record]) -> None:
    """One more run in the study's group, which holds its table."""
    config = {key: study[key] for key in ("scale", "recipe", "dev_set", "command")} | {"study": study["name"]}
    details = {"name": f"{study['name']} table", "group": study["name"], "job_type": "table", "config": config}
    marker = store.root / "wandb" / f"{path.stem}.json"
    with Mirror(store, marker, settings, **details) as mirror, mirror.guard():
        if mirror.off:
            return
        import wandb

        with store.lock(path.stem):
            if not mirror.has_logged(rows):
                table = wandb.Table(columns=list(rows[0]), data=[list(row.values()) for row in rows])
                mirror.open().log({"table": table})
                mirror.close(rows)
