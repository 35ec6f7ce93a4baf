"""Gather the stored study files and their runs into one `StudyResults` for each table."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from experiments.analysis.arms import ArmResults, best_variants
from experiments.analysis.commands import Command, commands_of
from experiments.analysis.joining import Joined, join
from experiments.analysis.provenance import data_of, superseded, versions_read
from experiments.config.overrides import with_short_numbers
from experiments.records.archive import Archive, StoredCell, StudyFile
from experiments.records.hashing import slug
from experiments.records.private import PublicPaths
from experiments.records.run import Result, hash_of_job
from experiments.records.study import OF_TUNING, StudyRecord
from simcse_core.data.task_catalog import with_average
from simcse_core.errors import DamagedError, InputError

log = logging.getLogger(__name__)

SCALES = ["sample", "laptop", "short", "paper"]  # smallest first


@dataclass
class StudyResults:
    """A study's arms and their runs, which make one table."""

    file_stem: str  # of its files in reports/: the study's name, with a hash if another table has that name
    record: StudyRecord
    files: list[Path]  # the study files that were joined into this table, oldest first
    archive: Archive
    variants: list[ArmResults]  # every arm, at every point of a tuning grid
    arms: list[ArmResults]  # the table's rows
    commands: list[Command] = field(default_factory=list)  # of every table of this study, since they may share runs
    first_runs: list[str] = field(default_factory=list)  # when the command of each of its files first ran
    # Each `_target_`, file or package that a later command read in another version.
    outdated_code: list[str] = field(default_factory=list)
    ambiguous_data: list[tuple[str, str]] = field(default_factory=list)  # see `_mark_ambiguous_data`
    search: "StudyResults | None" = None  # the table of the tuning or the sweep that chose these arms' settings

    @property
    def id(self) -> str:
        """The name of the first study file, which no other table has."""
        return self.files[0].stem

    @property
    def misread(self) -> list[str]:
        """What an earlier release got wrong in these runs."""
        return list(dict.fromkeys(result.misread for result in self.results if result.misread))

    @property
    def is_outdated(self) -> bool:
        return bool(self.outdated_code or self.misread)

    @property
    def finished(self) -> list[ArmResults]:
        """The arms that have at least one finished seed."""
        return [arm for arm in self.arms if arm.results]

    @property
    def results(self) -> list[Result]:
        return [result for arm in self.arms for result in arm.results]

    @property
    def tasks(self) -> list[str]:
        """The columns of the test table: each task, its secondary metrics, and each complete group's average."""
        tests, columns = self.record.tests, []
        for name in with_average(self.record.tasks):
            columns.append(name)
            if name in tests:
                columns += [f"{name}/{metric}" for metric in tests[name].scored_by.beside]
        return columns

    @property
    def damage(self) -> list[DamagedError]:
        """The damaged files among the runs, and among the gold scores that the verdicts need."""
        found = [cell.damage for arm in self.variants for cell in arm.cells if cell.damage]
        for facts in (self.record.dev, *self.record.tests.values()):
            try:
                self.archive.gold(facts)
            except DamagedError as error:
                found.append(error)
        return found


@dataclass(frozen=True)
class Gathered:
    """All the studies of some output folders."""

    archive: Archive
    studies: list[StudyResults]  # in the order of the report
    problems: dict[str, str]  # why each unreadable study file cannot be read, by its name


def gather(archive: Archive) -> Gathered:
    files, problems = archive.studies()
    readable = []
    for file in files:
        try:
            _read_runs(file, archive)
            readable.append(file)
        except (InputError, OSError) as error:
            problems[file.path.stem] = str(error)
    commands = _commands_by_study(readable)
    tables = join(readable, archive)
    studies = [_results_of(table, archive, commands[table.files[0].record.name_in_any_order]) for table in tables]
    studies.sort(key=lambda study: study.record.created)
    _mark_outdated_code(studies)
    _mark_ambiguous_data(studies)
    _link_searches(studies)
    _give_plain_names(studies)
    studies.sort(key=lambda study: (study.is_outdated, study.record.kind != "study", study.file_stem))
    return Gathered(archive, studies, problems)


def table_with(record: StudyRecord, archive: Archive) -> StudyResults:
    """Read the table that a round's record belongs to, with what other commands have added to it.

    Under seeds=auto the files of this same command are left out: after a kill, one of a later round would change it.
    """

    def is_of_this_command(other: StudyRecord) -> bool:
        have_same_arms = [arm.name for arm in other.arms] == [arm.name for arm in record.arms]
        return bool(record.max_seeds) and other.max_seeds == record.max_seeds and have_same_arms

    name, ours = record.name_in_any_order, StudyFile(archive.own.root / "studies" / record.file_name(), record)
    stored = [file for file in archive.studies()[0] if file.record.name_in_any_order == name]
    others = [file for file in stored if file.path != ours.path and not is_of_this_command(file.record)]
    files = [*(file for file in others if file.record.runnable_arms), ours]
    table = next(table for table in join(files, archive) if ours in table.files)
    return _results_of(table, archive, commands_of(file.record for file in [*stored, ours]))


def public_study(study: StudyResults) -> StudyResults:
    """Return the study as its tables, figures and page show it: with no absolute path, user name or host name.

    Its runs stay as they are stored, since a report reads only their scores and takes their settings from the study.
    """
    paths = PublicPaths(study.record.public_paths)
    # The record keeps `public_paths`, which no report shows, so that a baseline or a filter can give a path as typed.
    record = study.record.made_public(paths).model_copy(update={"public_paths": paths.forms})
    public_arm = {ours.name: public for ours, public in zip(study.record.arms, record.arms, strict=True)}

    def cell_of(cell: StoredCell) -> StoredCell:
        return replace(cell, failure=cell.failure.made_public(paths)) if cell.failure else cell

    def arm_of(arm: ArmResults) -> ArmResults:
        name, label, cells = paths.text(arm.name), paths.text(arm.label), list(map(cell_of, arm.cells))
        return replace(arm, name=name, label=label, record=public_arm[arm.record.name], cells=cells)

    return replace(
        study,
        record=record,
        variants=list(map(arm_of, study.variants)),
        arms=list(map(arm_of, study.arms)),
        outdated_code=list(map(paths.text, study.outdated_code)),
        search=study.search and public_study(study.search),
    )


def warn_of(problems: dict[str, str]) -> None:
    for name, cause in problems.items():
        log.warning(f"{name} is not reported in full. {cause}")


def warn_of_damage(studies: Iterable[StudyResults]) -> None:
    for text in dict.fromkeys(str(error) for study in studies for error in study.damage):
        log.warning(text)


def _read_runs(file: StudyFile, archive: Archive) -> None:
    """Read a study's runs into the archive's cache, so that an unreadable run raises here and costs only its study."""
    if not file.record.runnable_arms:
        raise DamagedError(file.path)
    for arm in file.record.arms:
        ArmResults.read(archive, arm)


def _commands_by_study(files: Iterable[StudyFile]) -> dict[str, list[Command]]:
    records = defaultdict(list)
    for file in files:
        records[file.record.name_in_any_order].append(file.record)
    return {name: commands_of(own) for name, own in records.items()}


def _results_of(joined: Joined, archive: Archive, commands: list[Command]) -> StudyResults:
    record = joined.record()
    files = sorted(joined.files, key=lambda file: file.record.first_run)
    paths = [file.path for file in files]
    variants = _without_superseded_runs([ArmResults.read(archive, arm) for arm in record.arms])
    if record.is_search:
        variants = _with_short_labels(variants)
    arms = best_variants(variants) if record.grid else variants
    first_runs = [file.record.first_run for file in files]
    return StudyResults(paths[0].stem, record, paths, archive, variants, arms, commands, first_runs)


def _with_short_labels(trials: list[ArmResults]) -> list[ArmResults]:
    """Round the values in the trials' labels. Trials that then look alike are numbered."""
    seen, labelled = Counter[str](), []
    for trial in trials:
        seen[label := with_short_numbers(trial.label)] += 1
        labelled.append(replace(trial, label=f"{label} ({seen[label]})" if seen[label] > 1 else label))
    return labelled


def _without_superseded_runs(arms: list[ArmResults]) -> list[ArmResults]:
    """Mark the runs that read a file before it was edited, so that they are never averaged with the later ones."""
    stale = superseded(result for arm in arms for result in arm.results)

    def checked(cell: StoredCell) -> StoredCell:
        return StoredCell("outdated", cell.folder) if cell.result and cell.result.id in stale else cell

    return [replace(arm, cells=list(map(checked, arm.cells))) for arm in arms]


def _mark_outdated_code(oldest_first: list[StudyResults]) -> None:
    latest = versions_read(result for study in oldest_first for result in study.results)
    for study in oldest_first:
        study.outdated_code = [name for name, then in versions_read(study.results).items() if then != latest[name]]


def _mark_ambiguous_data(studies: list[StudyResults]) -> None:
    """Note the hash of data whose name and size another table's data shares, since captions give only those two."""
    hashes = defaultdict(set)
    for name, rows, content in (facts for study in studies for facts in data_of(study.record)):
        hashes[name, rows].add(content)
    for study in studies:
        own = data_of(study.record)
        for name, rows, content in sorted(own):
            if any((name, rows, other) not in own for other in hashes[name, rows]):
                study.ambiguous_data.append((name, content))


def _link_searches(oldest_first: list[StudyResults]) -> None:
    """Give each tuned study its search: of the tables with that name, the newest that tried the most of its arms."""

    def jobs_of(study: StudyResults) -> set[str]:
        return {hash_of_job(result.identity) for arm in study.variants for result in arm.results}

    for study in (study for study in oldest_first if study.record.tuning or study.record.confirms):
        record, ours = study.record, jobs_of(study)
        name = record.name + OF_TUNING if record.tuning else record.name.removesuffix("-confirm")
        tried = [(len(ours & jobs_of(other)), other) for other in reversed(oldest_first) if other.record.name == name]
        count, search = max(tried, key=lambda found: found[0], default=(0, None))
        study.search = search if count else None


def _give_plain_names(studies: list[StudyResults]) -> None:
    """Where one study has several tables, name the files of the first in precedence without a hash."""
    by_name = defaultdict(list)
    for study in studies:
        by_name[slug(study.record.name)].append(study)
    for name, tables in by_name.items():
        max(tables, key=_precedence).file_stem = name


def _precedence(study: StudyResults) -> tuple[bool, int, bool, bool, int, str]:
    record = study.record
    scale = SCALES.index(record.scale if record.scale in SCALES else "laptop")
    is_current = not study.is_outdated
    arms = 0 if record.confirms else len(study.arms)  # of two confirmations, the newer has the winner that counts
    return bool(study.finished), scale, record.recipe == "paper", is_current, arms, record.created
