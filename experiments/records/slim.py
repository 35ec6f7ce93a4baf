"""Copy what the tables need, and no more, to a folder that is small enough to commit or to mail."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from experiments.config.specs import UNTRAINED
from experiments.records.archive import Archive, StudyFile
from experiments.records.damage import intact_result
from experiments.records.data import Gold
from experiments.records.private import PublicPaths
from experiments.records.store import RunFolder, Store
from simcse_core.errors import DamagedError, InputError
from simcse_core.files import atomic_write


@dataclass
class SlimCopy:
    runs: int = 0
    conflicts: list[Path] = field(default_factory=list)  # another run of the same cell was there, and stays
    damaged: list[Path] = field(default_factory=list)  # left out


def slim_copy(source: Store, target: Store) -> SlimCopy:
    """Add the source's runs to the target, which may hold runs already and loses none."""
    if target.root.resolve() == source.root.resolve():
        raise InputError(f"The slim copy needs another folder than {source.root}")
    archive, present = Archive([source.root]), Archive([target.root])
    studies, problems = archive.studies()
    if problems:
        raise InputError(next(iter(problems.values())))
    judged_at_last = _cells_judged_at_last_step([*studies, *present.studies()[0]])
    judged_at_start = _cells_judged_against_step_zero(studies, source.baselines())
    copy = SlimCopy()
    paths = PublicPaths({path: form for file in studies for path, form in file.record.public_paths.items()})
    for cell_id in dict.fromkeys(ref.id for file in studies for arm in file.record.arms for ref in arm.cells_read):
        cell, there = archive.cell(cell_id), present.cell(cell_id)
        if cell.folder is None:
            continue
        destination = there.folder or RunFolder(target.root / "runs" / cell.folder.path.name)
        if cell.damage:
            copy.damaged.append(cell.damage.path)
        elif cell.failure and not there.result:  # a failed seed blocks its arm's verdicts, in the copy too
            cell.failure.made_public(paths).write(destination.failure_file)
        elif cell.result and there.result and not cell.result.includes(there.result):
            copy.conflicts.append(destination.path)
        elif cell.result:
            if there.damage:
                target.set_aside_run(destination, there.damage)
            needs = {"start.": judged_at_start, "last.": judged_at_last}
            left_out = tuple(moment for moment, cells in needs.items() if cell_id not in cells)
            _copy_run(cell.folder, destination, paths, left_out)
            copy.runs += 1
    for path in source.root.glob("gold/*.json"):
        try:
            _copy_gold(path, target.gold_path(path.stem))
        except DamagedError:
            copy.damaged.append(path)
    for file in studies:
        file.record.made_public(paths).write(target.root / file.path.relative_to(source.root))
    if baselines := paths.values(source.baselines()) | target.baselines():
        target.add_baselines(baselines)
    return copy


def _cells_judged_at_last_step(studies: list[StudyFile]) -> set[str]:
    records = [file.record for file in studies]
    names = {r.name for r in records if any(claim.checkpoint == "last" for claim in r.all_claims or r.claims)}
    return {cell.id for record in records if record.name in names for arm in record.arms for cell in arm.cells}


def _cells_judged_against_step_zero(studies: list[StudyFile], baselines: dict[str, str]) -> set[str]:
    records = [
        file.record for file in studies if baselines.get(file.path.stem) == UNTRAINED and not file.record.baseline
    ]
    return {cell.id for record in records for arm in record.arms for cell in arm.cells}


def _copy_run(source: RunFolder, target: RunFolder, paths: PublicPaths, left_out: tuple[str, ...]) -> None:
    """`left_out` has the beginnings of the names of the arrays that no verdict reads."""
    arrays = {name: array for name, array in source.arrays().items() if not name.startswith(left_out)}
    already = target.arrays() if target.is_finished else {}
    if not arrays.keys() <= already.keys():
        target.write_arrays(already | arrays)
    _copy_file(source.history_file, target.history_file)
    result = intact_result(source)
    assert result
    result.made_public(paths).write(target.result_file)
    target.failure_file.unlink(missing_ok=True)


def _copy_gold(source: Path, target: Path) -> None:
    """A record from an earlier release does not replace one that has the items' features."""
    ours, there = Gold.read(source), None
    with suppress(DamagedError):
        there = Gold.read(target)
    if ours and (ours.features or not (there and there.features)):
        _copy_file(source, target)


def _copy_file(source: Path, target: Path) -> None:
    with atomic_write(target) as file:
        file.write(source.read_bytes())
