"""`train` and `load`. The `simcse` command calls these too."""

import logging
from collections.abc import Sequence
from contextlib import closing, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.analysis.studies import Gathered, gather, warn_of, warn_of_damage
from experiments.config.overrides import from_keywords
from experiments.planning import misread
from experiments.planning.expand import expand
from experiments.planning.plan import Study
from experiments.planning.request import Request
from experiments.records.archive import Archive
from experiments.records.store import Store
from experiments.report.results import Results, by_name
from experiments.running.failures import CellsFailedError
from experiments.running.global_state import isolated_global_state
from experiments.running.progress import Progress, default_progress
from experiments.tracking.mode import sync_hint
from experiments.tracking.studies import log_table
from simcse_core import shipped
from simcse_core.errors import InputError, first_line

if TYPE_CHECKING:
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
    """Only for a 0.1.0 run of a sentence-transformers model, and only once, is the model loaded. See misread.py."""
    cells = (cell for study in gathered.studies for arm in study.variants for cell in arm.cells)
    runs = {cell.folder.result_file: cell.result for cell in cells if cell.folder and cell.result}
    if not (unchecked := {path: result for path, result in runs.items() if misread.is_to_be_checked(result)}):
        return gathered
    from experiments.inputs import Inputs

    with closing(Inputs([])) as inputs:
        for path, result in unchecked.items():
            if (found := misread.checked(result, inputs)) != result:
                with suppress(OSError):  # as in a folder that is only for reading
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
    for override in overrides:
        if not isinstance(override, str):
            raise InputError(f'Give each override as a text of its own, such as "dropout.p=0.2", not {override!r}')
    arguments = [override for override in overrides if override not in MULTIRUN_FLAGS] + from_keywords(settings)
    request = Request(arguments, Path(config_dir).expanduser() if config_dir else None, may_sweep=multirun)
    Store(request.config.output_dir).check_can_be_folder()
    studies = [] if request.is_search else expand(request.composer, request.overrides)
    # Only now is torch imported, so a mistyped key is reported at once.
    with isolated_global_state(request.config.threads):
        return _train(request, studies, progress or default_progress())


def _train(request: Request, studies: Sequence[Study], progress: Progress) -> Results:
    from experiments.inputs import Inputs, user_code
    from experiments.running.cell import distributed, training
    from experiments.running.session import Session

    user_code.check_not_called_by_a_plug_in()
    shipped.check_is_what_runs()
    with closing(Inputs(request.composer.user_folders)) as inputs:
        if distributed.start(request.config.device) > 0:
            training.follow_the_first_process(inputs)
            return _no_results(request)
        session = Session(request, inputs, progress)
        if request.config.dry_run:
            prepared = session.prepare_dry_run(studies)
            distributed.dismiss()  # the steps that it times are this process's alone
            results = _no_results(request)
            results.estimate = session.estimate(prepared)
            return results
        if request.is_search:
            from experiments.running.optuna_search import search

            search(session)
        else:
            session.train(studies)
        distributed.dismiss()
    return _conclude(session)


def _no_results(request: Request) -> Results:
    return Results(Gathered(Archive([request.config.output_dir]), [], {}), {})


def _conclude(session: "Session") -> Results:
    """Read back the tables that the session's cells are in, write the report, and send the tables to W&B."""
    gathered, written = gather(Archive([session.store.root])), session.study_files
    studies = {study.id: study for path in written for study in gathered.studies if path in study.files}
    warn_of(gathered.problems)
    warn_of_damage(gathered.studies)
    results = Results(gathered, by_name(list(studies.values())))
    if session.request.config.report and any(study.record.kind != "run" for study in studies.values()):
        try:
            with session.progress.waiting("Writing the report"):
                results.write_report()
        except Exception as error:  # the results must still be returned
            log.warning(f"The report was not written ({first_line(error)}). Try `simcse report` again")
    for study in studies.values():
        log_table(study, session.wandb, results.report.studies.get(study.file_stem) if results.report else None)
    if hint := sync_hint(session.store, session.wandb.mode):
        log.info(hint)
    if session.failures:
        raise CellsFailedError(list(session.failures.values()), results)
    return results
