"""One study as a report sees it: its arms, with their stored arrays and gold scores at hand."""

from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from experiments.identity import slug
from experiments.report.provenance import code_of, data_of, namesake_lines
from experiments.results import ArmResults, gather
from experiments.store import Record, Store, read_record
from simcse_core.errors import InputError

SCALES = ["sample", "laptop", "short", "paper"]


class View:
    def __init__(self, store: Store, path: Path, study: Record) -> None:
        self.store, self.path, self.study = store, path, study
        self.name = path.stem  # of its files in reports/
        self.arms = gather(store, study)
        self.outdated: list[str] = []  # the reasons, if it is
        self.namesakes: list[str] = []  # what tells its data from another table's of the same name
        self._stored: dict[str, tuple[dict[str, np.ndarray], list[Record]]] = {}

    @cached_property
    def finished(self) -> list[ArmResults]:
        return [arm for arm in self.arms if arm.results]

    @property
    def mark(self) -> str:
        return " (outdated)" * bool(self.outdated)

    @cached_property
    def cell_ids(self) -> set[tuple[str, str]]:
        return {(arm["name"], cell["id"]) for arm in self.study["arms"] for cell in arm["cells"]}

    def _read(self, result: Record) -> tuple[dict[str, np.ndarray], list[Record]]:
        if result["id"] not in self._stored:
            folder = self.store.folder(result["id"], "")
            try:
                self._stored[result["id"]] = folder.arrays(), folder.history()
            except (OSError, ValueError, EOFError, BadZipFile) as error:
                raise InputError(f"{folder.path} is not whole ({error}). Copy the folder again") from error
        return self._stored[result["id"]]

    def arrays(self, result: Record) -> dict[str, np.ndarray]:
        return self._read(result)[0]

    def history(self, result: Record) -> list[Record]:
        return self._read(result)[1]

    def gold(self, result: Record, task: str | None = None) -> Record:
        """Of a test set, or else of the set that selects."""
        facts = result["data"]["tests"][task] if task else result["data"]["dev"]
        path = self.store.gold_path(facts["hash"])
        if (record := read_record(path)) is None:
            raise InputError(f"{path}, the gold scores of {facts['name']}, is missing. Copy gold/ along with runs/")
        return record


def views(store: Store) -> list[View]:
    """The store's studies, less any that another includes. Of those with one name, the largest scale's keeps it."""
    found = [View(store, path, study) for path, study in store.studies().items()]
    latest = code_of([arm for view in found for arm in view.arms])
    for view in found:
        edited = [target for target, version in code_of(view.arms).items() if version != latest[target]]
        view.outdated = [f"a later command ran another version of {target}" for target in edited]

    def included(i: int, view: View) -> bool:
        return any(
            all(other.study[key] == view.study[key] for key in ("name", "scale", "recipe", "dev_set"))
            and set(view.study["tasks"]) <= set(other.study["tasks"])
            and (
                view.cell_ids < other.cell_ids or (view.cell_ids == other.cell_ids and _rank(other, j) > _rank(view, i))
            )
            for j, other in enumerate(found)
        )

    def precedence(view: View) -> tuple[bool, int, bool, bool, int]:
        scale = SCALES.index(view.study["scale"]) if view.study["scale"] in SCALES else 1
        return bool(view.finished), scale, view.study["recipe"] == "paper", not view.outdated, len(view.arms)

    kept = [view for i, view in enumerate(found) if not included(i, view)]
    data = {facts for view in kept for facts in data_of(view.study)}
    for view in kept:
        view.namesakes = namesake_lines(view.study, data)
    for name, view in {slug(view.study["name"]): view for view in sorted(kept, key=precedence)}.items():
        view.name = name  # the sort is stable, so of equals the newest wins
    return sorted(kept, key=lambda view: (bool(view.outdated), view.study["kind"] != "study", view.name))


def _rank(view: View, position: int) -> tuple[int, int]:
    return len(view.study["tasks"]), position
