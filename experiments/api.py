"""`train` and `load`. The `simcse` command calls these too."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.analysis.studies import Gathered, gather, warn_of, warn_of_damage
from experiments.config.overrides import from_keywords
from experiments.planning.expand import expand
from experiments.planning.plan import Study
from experiments.planning.request import Request
from experiments.planning.upgrade import misread
from experiments.records.archive import Archive
from experiments.records.store import Store
from experiments.report.results import Results, by_name
from experiments.report.table import Table
from experiments.running.failures import CellsFailedError
from experiments.running.global_state import isolated_global_state
from experiments.running.progress import Progress, default_progress
from experiments.tracking.mode import sync_hint
from experiments.tracking.studies import log_table
from simcse_core import shipped
from simcse_core.errors import InputError, first_line

if TYPE_CHECKING:
    from experiments.running.rounds import Rounds
    from experiments.running.session import Session

__all__ = ["CellsFailedError", "InputError", "Results", "load", "train"]

log = logging.getLogger(__name__)

Folder = str | PathLike[str]
MULTIRUN_FLAGS = ("-m", "--multirun")


def load(*folders: Folder) -> Results:
    """Read the studies in one `output_dir` or several, by default "outputs". It needs no torch, model or data.

    A study that cannot be read is left out, with a warning, and `Results.problems` says why. A damaged run
    is left out too, with a warning, and its table names it.
    """
    for folder in folders:
        if not isinstance(folder, str | PathLike):
            raise InputError(f"Give each folder as an argument of its own, not {folder!r}")
    archive = Archive([Path(folder) for folder in folders or ["outputs"]])
    archive.check_has_studies()
    gathered = _with_old_runs_checked(gather(archive))
    if not gathered.studies:
        raise InputError(next(iter(gathered.problems.values())))
    warn_of(gathered.problems)
    warn_of_damage(gathered.studies)
    return Results(gathered, by_name(gathered.studies))


def _with_old_runs_checked(gathered: Gathered) -> Gathered:
    """Mark the runs whose sentence-transformers model release 0.1.0 misread. See planning/upgrade/misread.py.

    This loads the model, but only once for each such run, since the answer is stored.
    """
    cells = (cell for study in gathered.studies for arm in study.variants for cell in arm.cells)
    runs = {cell.folder.result_file: cell.result for cell in cells if cell.folder and cell.result}
    if not (unchecked := {path: result for path, result in runs.items() if misread.is_to_be_checked(result)}):
        return gathered
    from experiments.inputs.loader import Loader

    with Loader([]) as loader:
        for path, result in unchecked.items():
            if (found := misread.checked(result, loader)) != result:
                with suppress(OSError):  # the folder may be read-only
                    found.write(path)
    return gather(Archive([store.root for store in gathered.archive.stores]))


def train(
    *overrides: str,
    config_dir: Folder | None = None,
    multirun: bool = True,
    progress: Progress | None = None,
    **settings: Any,
) -> Results:
    """Run a study, a sweep or one run, reusing every cell that is finished, and return its results.

        train("study=dropout", "scale=laptop", seeds=[0, 1])
        train("dropout.p=0,0.1,0.3", scale="laptop", train={"max_steps": 100})

    `overrides` are written as on the command line, where commas make a sweep. A keyword is one value, and never a
    sweep. `config_dir` has your own YAML files. With `multirun=False`, commas are an error, as without `-m`.

    Raises `InputError` before any training if a setting or a file is wrong, and `CellsFailedError` at the end if some
    cells failed.
    """
    request = Request(_arguments(overrides, settings), Path(config_dir).expanduser() if config_dir else None, multirun)
    Store(request.config.output_dir).check_can_be_folder()
    studies = [] if request.is_search else expand(request.composer, request.overrides)

    with isolated_global_state(request.config.threads):
        # These import torch. That takes seconds, so it waits until any mistyped key has been reported.
        from experiments.inputs.loader import Loader
        from experiments.inputs.plug_ins import user_code
        from experiments.running.cell import distributed, training
        from experiments.running.rounds import run_rounds
        from experiments.running.session import Session

        user_code.check_not_called_by_a_plug_in()
        shipped.check_is_what_runs()
        with Loader(request.composer.user_folders, uses_cached_facts=True) as loader:
            if distributed.start(request.config.device) > 0:  # under torchrun, every process but the first
                training.follow_the_first_process(loader)
                return _empty_results(request)
            session = Session(request, loader, progress or default_progress())
            if request.config.dry_run:
                return _empty_results(request, _dry_run(session, studies))
            study_files = run_rounds(session, _rounds_of(session, studies))
            distributed.dismiss()

        results = _read_results(session.store, study_files)
        if request.config.report:
            _write_report(results, session.progress)
        _log_tables(results, session)
    if session.failures:
        raise CellsFailedError(list(session.failures.values()), results)
    return results


def _arguments(overrides: Sequence[str], settings: dict[str, Any]) -> list[str]:
    """Return the call's overrides and keywords as the words of a command line."""
    for override in overrides:
        if not isinstance(override, str):
            raise InputError(f'Give each override as a text of its own, such as "dropout.p=0.2", not {override!r}')
    return [override for override in overrides if override not in MULTIRUN_FLAGS] + from_keywords(settings)


def _rounds_of(session: "Session", studies: Sequence[Study]) -> "Rounds":
    """Choose the source of the command's rounds."""
    if session.request.is_search:
        from experiments.running.optuna_search import optuna_rounds  # Optuna is an optional extra

        return optuna_rounds(session)
    from experiments.running.study_rounds import study_rounds

    return study_rounds(session, studies)


def _dry_run(session: "Session", studies: Sequence[Study]) -> Table:
    from experiments.running.cell import distributed
    from experiments.running.rounds import rounds_if

    least = most = rounds_if(session, "least", lambda: _rounds_of(session, studies))
    if any(arm.config.adapts_to_results for one in least for study in one.studies for arm in study.arms):
        most = rounds_if(session, "most", lambda: _rounds_of(session, studies))
    session.announce([study for one in least if not one.replaces_previous for study in one.studies])
    distributed.dismiss()  # this process times its steps alone
    return session.estimate(*([study for one in rounds for study in one.studies] for rounds in (least, most)))


def _empty_results(request: Request, estimate: Table | None = None) -> Results:
    results = Results(Gathered(Archive([request.config.output_dir]), [], {}), {})
    results.estimate = estimate
    return results


def _read_results(store: Store, study_files: Sequence[Path]) -> Results:
    """Read back the tables that these study files belong to, with any cells that earlier commands added."""
    gathered = gather(Archive([store.root]))
    studies = {study.id: study for path in study_files for study in gathered.studies if path in study.files}
    warn_of(gathered.problems)
    warn_of_damage(gathered.studies)
    return Results(gathered, by_name(list(studies.values())))


def _write_report(results: Results, progress: Progress) -> None:
    if all(study.record.kind == "run" for study in results.studies.values()):
        return
    try:
        with progress.waiting("Writing the report"):
            results.write_report()
    except Exception as error:  # the results must still be returned
        log.warning(f"The report was not written ({first_line(error)}). To try again: simcse report")


def _log_tables(results: Results, session: "Session") -> None:
    """Send each study's table to W&B. Its cells were sent as they ran."""
    for study in results.studies.values():
        log_table(study, session.wandb, results.report.studies.get(study.file_stem) if results.report else None)
    if hint := sync_hint(session.store, session.wandb.mode):
        log.info(hint)
