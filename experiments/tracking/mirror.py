"""One W&B run that is logged once, however often its command is repeated."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from experiments.config.schema import Wandb
from experiments.records.base import Record
from experiments.records.hashing import digest
from experiments.records.store import Store
from experiments.tracking.mode import entity_of, under_agent
from simcse_core.errors import first_line

log = logging.getLogger(__name__)

QUIET = {"silent": True, "console": "off"}
# W&B gets the config and the metrics. By default it would also take the command line, the paths, the host's name, the
# user's, SLURM_* variables, the git remote, the code and the list of packages.
PRIVATE = {"x_disable_meta": True, "x_disable_machine_info": True, "x_disable_stats": True, "host": "hidden"}
PRIVATE |= {"disable_git": True, "disable_code": True, "x_save_requirements": False}
TIME_LIMITS = {"init_timeout": 30, "finish_timeout": 60, "finish_timeout_raises": True}  # seconds


class RunFile(Record):
    """The local file that keeps a W&B run's id and, once the run is finished, a hash of what it logged."""

    id: str
    mode: str | None = None
    logged: str | None = None
    is_reopened: bool = False  # the run was finished once, and is only being added to


class Mirror:
    """A context manager for one W&B run. `details` are passed to `wandb.init`."""

    def __init__(self, store: Store, run_file: Path, settings: Wandb, **details: Any) -> None:
        self.store, self.run_file, self.settings, self.details = store, run_file, settings, details
        self.run: Any = None
        self.off = settings.mode == "disabled"  # also set after a failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.run is not None:  # left open by a failure or an interrupt
            with self.guard():
                self.run.finish(exit_code=1)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Turn an error in the block into a warning, and log nothing more."""
        try:
            yield
        except Exception as error:
            self.off = True
            log.warning(f"W&B failed ({first_line(error)}). The results are safe; the same command logs them later")

    def _content_hash(self, content: Any) -> str:
        return digest([content, self.settings.project, self.settings.entity])

    def _read_run_file(self) -> RunFile | None:
        """A damaged file counts as absent, so its run is logged again under a new id."""
        return self.store.read_or_set_aside(RunFile, self.run_file)

    def has_logged(self, content: Any, ask_server: bool = False) -> bool:
        """Return whether W&B has this content already.

        An offline run counts while its folder exists, and only until the user goes online. An online run always counts,
        unless `ask_server` finds that it was deleted.
        """
        stored = self._read_run_file()
        if stored is None or stored.logged != self._content_hash(content) or under_agent():
            return False
        if self.settings.mode == "online":
            return stored.mode == "online" and (not ask_server or bool(self._on_server(stored.id)))
        return stored.mode == "online" or bool(self._offline_folders(stored.id))

    def _on_server(self, run_id: str) -> list[Any]:
        """Return the server's runs with this id: one, or none."""
        import wandb

        api = wandb.Api()
        project = f"{entity_of(self.settings) or api.default_entity}/{self.settings.project}"
        try:
            return list(api.runs(project, {"name": run_id}))
        except ValueError:  # how the client says that there is no such project
            return []

    def _offline_folders(self, run_id: str) -> list[Path]:
        return list((self.store.root / "wandb").glob(f"offline-run-*-{run_id}"))

    def open(self, starts_over: bool = False) -> Any:
        """Start or resume the W&B run. `starts_over` discards what an earlier attempt logged."""
        import wandb

        earlier = self._read_run_file()
        run_id = earlier.id if earlier else os.urandom(6).hex()
        attempts = self._offline_folders(run_id)
        if under_agent():
            run_id = os.environ["WANDB_RUN_ID"]
            attempts = self._offline_folders(run_id)
        else:
            if earlier and not self._keep_or_delete(earlier, starts_over):
                run_id = os.urandom(6).hex()  # W&B never accepts the id of a deleted run again
            RunFile(id=run_id, is_reopened=earlier is not None and earlier.id == run_id).write(self.run_file)
        # Offline, a run cannot be resumed. Its earlier attempt goes, and the whole history is logged again.
        for attempt in attempts:
            shutil.rmtree(attempt)
        self.run = wandb.init(
            id=run_id,
            resume="allow" if self.settings.mode == "online" else None,
            dir=self.store.root.resolve(),
            mode=self.settings.mode,
            project=self.settings.project,
            entity=self.settings.entity,
            reinit="create_new",
            settings=wandb.Settings(**QUIET, **PRIVATE, **TIME_LIMITS),
            **self.details,
        )
        return self.run

    def _keep_or_delete(self, earlier: RunFile, starts_over: bool) -> bool:
        """Return whether the earlier run can be continued, and delete it from the server if it is stale.

        The server keeps a step's first values and drops any later ones, so a killed attempt's run has to be replaced.
        """
        is_stale = starts_over or not (earlier.logged or earlier.is_reopened)
        if self.settings.mode != "online":
            return not is_stale
        on_server = self._on_server(earlier.id)
        for run in on_server if is_stale else []:
            run.delete()
        return bool(on_server) and not is_stale

    def close(self, content: Any) -> None:
        run, self.run = self.run, None
        run.finish()
        RunFile(id=run.id, mode=self.settings.mode, logged=self._content_hash(content)).write(self.run_file)
