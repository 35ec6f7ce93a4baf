"""Turn a planned study into what is stored and what is run: its record, and a job for each cell."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from experiments.config.keys import SETTING, values_with
from experiments.config.overrides import with_short_numbers
from experiments.config.schema import Config
from experiments.config.specs import DEFAULT_MARGIN, UNTRAINED
from experiments.inputs.loader import Loader
from experiments.planning import differences, idle_keys
from experiments.planning.cells import Cell, make_cell
from experiments.planning.jobs import Job
from experiments.planning.masking import masked_alike
from experiments.planning.plan import Arm, Study, check_distinct
from experiments.records.data import Gold
from experiments.records.private import public_forms
from experiments.records.store import Store
from experiments.records.study import ArmRecord, CellRef, RecipeChoice, StudyRecord
from simcse_core.data.task_catalog import with_average
from simcse_core.errors import DamagedError, InputError, MissingDataError
from simcse_core.evaluation import Task

log = logging.getLogger(__name__)

ArmCells = tuple[Arm, list[Cell]]


@dataclass(frozen=True)
class Prepared:
    record: StudyRecord
    jobs: list[Job]
    arms: list[Arm]  # as planned, less those of a sweep that turned out to equal another
    baseline_jobs: list[Job]  # for baseline=untrained, the models that the arms start from


def prepare(
    study: Study,
    loader: Loader,
    command: str,
    wandb_mode: str,
    settle: Callable[[Cell], Cell] = lambda cell: cell,
    behaviour: idle_keys.Behaviour = lambda cell: cell.id,
) -> Prepared:
    """Load and check every cell's inputs. Nothing is written.

    `settle` matches a cell with the stored runs, and `behaviour` tells whether two cells' methods compute the same.
    A caller that neither stores nor trains can leave both out.
    """
    study = masked_alike(_without_unreadable_tasks(study, loader), loader)
    arms = [_make_cells(study, arm, loader, wandb_mode) for arm in study.arms]
    if study.kind == "sweep" and not study.is_search:
        kept = idle_keys.merge_equal_arms([(arm, cells[0]) for arm, cells in arms], behaviour)
        arms = [(kept[arm.name], cells) for arm, cells in arms if arm.name in kept]
    _check(study, arms, behaviour)
    arms = [(arm, list(map(settle, cells))) for arm, cells in arms]
    jobs = [  # seed by seed, so that a study cut short has a whole table of fewer seeds
        Job(cells[i], study.name, arm.name, f"{with_short_numbers(arm.label)}, seed {cells[i].config.seed}")
        for i in range(len(study.seeds))
        for arm, cells in arms
        if i < len(cells)
    ]
    starts = {name: settle(cell) for name, cell in _untrained_cells(study, arms, loader, wandb_mode).items()}
    record = _record(study, arms, starts, command)
    with_paths = [record.model_dump(), [cells[0].config.model_dump() for _, cells in arms if cells]]
    record = record.model_copy(update={"public_paths": public_forms(with_paths)})
    baseline_jobs = [Job(cell, study.name, UNTRAINED, f"Untrained, as for {name}") for name, cell in starts.items()]
    return Prepared(record, jobs, [arm for arm, _ in arms], baseline_jobs)


def _untrained_cells(study: Study, arms: Sequence[ArmCells], loader: Loader, wandb_mode: str) -> dict[str, Cell]:
    """For baseline=untrained, return the cell that scores each arm's first model, by the name of the arm."""
    if not study.baseline or (study.spec and study.spec.adapts):  # whose own untrained arm is the one to beat
        return {}
    changing = [arm for arm, cells in arms if cells and (arm.config.is_trained or arm.config.post.kind != "none")]
    configs = {arm.name: arm.config.untrained() for arm in changing}
    configs = {name: config.replace(wandb=config.wandb.replace(mode=wandb_mode)) for name, config in configs.items()}
    return {name: make_cell(config, loader.load(config)) for name, config in configs.items()}


def _without_unreadable_tasks(study: Study, loader: Loader) -> Study:
    """Drop all of the study's optional tasks if one cannot be read, since a claim is about their average."""
    try:
        for name in study.optional_tasks:
            if name in (study.arms[0].config.eval.tasks or []):
                loader.task(name, study.arms[0].config)
        return study
    except InputError as error:
        log.warning(f"{study.name} is not scored on {', '.join(study.optional_tasks)}. {error}")

    def without_them(config: Config) -> Config:
        tasks = [name for name in config.eval.tasks or [] if name not in study.optional_tasks]
        return config.replace(eval=config.eval.replace(tasks=tasks or None))

    return replace(study, arms=[replace(arm, config=without_them(arm.config)) for arm in study.arms])


def _make_cells(study: Study, arm: Arm, loader: Loader, wandb_mode: str) -> ArmCells:
    """An arm in which nothing is random has one cell. An arm that lacks its data has none, and says why."""
    if arm.not_run:
        return arm, []
    try:
        loader.corpus(arm.config)
    except MissingDataError as error:
        if study.kind != "study":
            raise
        return replace(arm, not_run=str(error)), []
    data = arm.config.data.replace(rows=_fewest_rows(study, loader)) if arm.equal_rows else arm.config.data
    wandb = arm.config.wandb.replace(mode=wandb_mode)
    configs = [config.replace(data=data, wandb=wandb) for config in study.configs(arm)]
    cells = [make_cell(config, loader.load(config)) for config in configs]
    return arm, list({cell.id: cell for cell in cells}.values())


def _fewest_rows(study: Study, loader: Loader) -> int:
    sizes = []
    for config in study.equal_rows:
        with suppress(MissingDataError):
            sizes.append(len(loader.corpus(config)))
    return min(sizes)


def _check(study: Study, arms: Sequence[ArmCells], behaviour: idle_keys.Behaviour) -> None:
    runnable = [(arm, cells[0]) for arm, cells in arms if cells]
    if not runnable:
        first, _ = arms[0]
        raise InputError(f"No arm can run. {first.name}: {first.not_run}")
    if study.kind == "study":
        # The smallest source is the same cell whether it is cut or whole, and those two arms are no mistake.
        signed = zip(runnable, idle_keys.signatures([cell for _, cell in runnable], behaviour), strict=True)
        check_distinct(study.name, [(arm, f"{signature} {arm.equal_rows}") for (arm, _), signature in signed])
    if len({cell.data.dev.hash for _, cell in runnable}) > 1:
        raise InputError("These arms are scored on different pairs, so they cannot share a table. Run them apart")
    tests = {(name, facts.hash) for _, cell in runnable for name, facts in cell.data.tests.items()}
    if len(tests) > len(dict(tests)):
        raise InputError("These arms have different test sets of one name, which cannot share a column. Rename one")


def _record(study: Study, arms: Sequence[ArmCells], starts: dict[str, Cell], command: str) -> StudyRecord:
    firsts, spec = [cells[0] for _, cells in arms if cells], study.spec
    dev_set = firsts[0].data.dev.name
    tasks = list(dict.fromkeys(task for cell in firsts for task in cell.tasks))
    is_demonstration = any(cell.data.is_demonstration for cell in firsts)
    beside_paper = [] if is_demonstration else [dev_set, *with_average(tasks)]
    claims = spec.claims if spec else []
    return StudyRecord(
        name=study.name,
        kind=study.kind,
        title=study.title,
        source=spec.source if spec else None,
        axis=spec.axis if spec else None,
        grid=spec.grid if spec else {},
        command=command,
        typed=study.typed,
        created=datetime.now(UTC).isoformat(),
        scale=",".join(dict.fromkeys(cell.config.scale for cell in firsts)),
        recipe=",".join(dict.fromkeys(cell.config.recipe for cell in firsts)),
        recipes={
            arm.name: RecipeChoice(recipe=arm.config.recipe, recipe_modified=arm.config.recipe_modified)
            for arm, _ in arms
        },
        dev_set=dev_set,
        tasks=tasks,
        seeds=study.seeds[: max(arm.seeds or len(study.seeds) for arm, _ in arms)],
        max_seeds=study.max_seeds,
        is_pruned=study.prune and not study.tuning,  # of a tuned study, only the search is
        confirms=study.confirms,
        baseline=study.baseline,
        adapts=bool(spec and spec.adapts),
        arms=[_arm_record(study, arm, cells, starts.get(arm.name), beside_paper) for arm, cells in arms],
        claims=[claim for claim in claims if claim.can_be_tested({arm.variant_of for arm, _ in arms})],
        cautions={arm.config.recipe: arm.cautions for arm, _ in arms},
        all_claims=claims,
        definitions=study.definitions,
        tuning=study.tuning,
        paper_note=spec.paper_note if spec else None,
        labels=spec.labels if spec else {},
        latex_labels=spec.latex_labels if spec else {},
        margin=spec.margin if spec else DEFAULT_MARGIN,
        layout=spec.layout if spec else None,
        has_manifests=True,
    )


def _arm_record(study: Study, arm: Arm, cells: list[Cell], start: Cell | None, beside_paper: list[str]) -> ArmRecord:
    """`beside_paper` names the sets on which our scores can be compared with the paper's."""
    first = cells[0] if cells else None
    differs = {}
    if first and study.spec and study.spec.source:
        differs = arm.differs | differences.in_data(first.config, first.data, arm.equal_rows)
    return ArmRecord(
        name=arm.name,
        label=arm.label,
        overrides=arm.overrides,
        not_run=arm.not_run,
        paper={task: value for task, value in arm.paper.items() if task in beside_paper},
        independent=arm.independent,
        cells=list(map(_reference_to, cells)),
        untrained=_reference_to(start) if start else None,
        variant_of=arm.variant_of,
        deterministic=first.config.deterministic if first else False,
        differs=differs,
        settings=values_with(SETTING, first.config) if first else {},
        data=first.data if first else None,
        identity=first.identity if first else None,
        share_cut=first.share_cut if first else None,
        repeats=arm.repeats,
        has_own_corpus=first is not None and first.config.has_own_corpus,
    )


def _reference_to(cell: Cell) -> CellRef:
    return CellRef(seed=cell.config.seed, id=cell.id, name=cell.name)


def store_study(prepared: Prepared, store: Store, loader: Loader, replaces: Sequence[Path] = ()) -> Path:
    """Write the study's file, and the gold scores that a report needs beside the predictions."""
    tasks: dict[str, Task] = {}
    for cell in (job.cell for job in prepared.jobs):
        for task in (loader.dev(cell.config), *(loader.task(name, cell.config) for name in cell.tasks)):
            tasks.setdefault(task.digest, task)
    try:
        for task in tasks.values():
            _store_gold(task, store)
        path = store.write_study(prepared.record, replaces)
        if prepared.record.baseline:
            store.add_baselines({path.stem: prepared.record.baseline})
        return path
    except OSError as error:
        raise InputError(f"Cannot write to output_dir={store.root}: {error.strerror}") from error


def _store_gold(task: Task, store: Store) -> None:
    path, gold = store.gold_path(task.digest), Gold.of(task)
    if (stored := store.read_or_set_aside(Gold, path)) and stored.gold != gold.gold:
        store.set_aside(path, DamagedError(path))
    if not (stored and stored.says_the_same_as(gold)):
        gold.write(path, indent=None)
