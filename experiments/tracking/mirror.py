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


class Marker(Record):
    """A file that keeps the W&B run's id, and once it is finished, a hash of what it logged."""

    id: str
    mode: str | None = None
    logged: str | None = None
    is_reopened: bool = False  # it was finished once, and is only being added to


class Mirror:
    """A context that holds one W&B run. `details` are for `wandb.init`."""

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
            log.warning(f"W&B failed ({first_line(error)}). The results are safe; the same command logs them later")

    def _receipt(self, content: Any) -> str:
        return digest([content, self.settings.project, self.settings.entity])

    def _read_marker(self) -> Marker | None:
        """With a damaged one the run's id is lost, so it is logged again under a new one."""
        return self.store.read_or_set_aside(Marker, self.marker)

    def has_logged(self, content: Any, ask_server: bool = False) -> bool:
        """An offline run counts while its folder is there, and until the user is online.

        An online one counts for good, unless the server is asked whether it is still there.
        """
        marker = self._read_marker()
        if marker is None or marker.logged != self._receipt(content) or under_agent():
            return False
        if self.settings.mode == "online":
            return marker.mode == "online" and (not ask_server or bool(self._on_server(marker.id)))
        return marker.mode == "online" or bool(self._offline_folders(marker.id))

    def _on_server(self, run_id: str) -> list[Any]:
        """The run of that id, if it is there."""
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
        """With `starts_over`, what an earlier attempt logged is no longer true."""
        import wandb

        earlier = self._read_marker()
        run_id = earlier.id if earlier else os.urandom(6).hex()
        attempts = self._offline_folders(run_id)
        if under_agent():
            run_id = os.environ["WANDB_RUN_ID"]
            attempts = self._offline_folders(run_id)
        else:
            if earlier and not self._can_go_on_with(earlier, starts_over):
                run_id = os.urandom(6).hex()  # W&B never takes the id of a deleted run again
            Marker(id=run_id, is_reopened=earlier is not None and earlier.id == run_id).write(self.marker)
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

    def _can_go_on_with(self, earlier: Marker, starts_over: bool) -> bool:
        """The server keeps a step's first values, and drops any later ones. So a killed attempt's run is replaced."""
        is_spoilt = starts_over or not (earlier.logged or earlier.is_reopened)
        if self.settings.mode != "online":
            return not is_spoilt
        on_server = self._on_server(earlier.id)
        for run in on_server if is_spoilt else []:
            run.delete()
        return bool(on_server) and not is_spoilt

    def close(self, content: Any) -> None:
        run, self.run = self.run, None
        run.finish()
        Marker(id=run.id, mode=self.settings.mode, logged=self._receipt(content)).write(self.marker)
