"""Join the commands that ran more seeds or more arms of one study into one table, and keep all others apart.

Every command leaves a study file of its own. Two files join only on evidence that they ran the same thing:

- an arm that both ran has one identity, apart from its seed;
- an arm that only one ran is defined alike in the other;
- whatever both used by one name (a model, a corpus, an augmenter's code or word list) had the same content.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

from experiments.analysis import upgrade
from experiments.analysis.provenance import contents_used
from experiments.config.overrides import setting_of
from experiments.records.archive import Archive, StudyFile
from experiments.records.run import Identity, apart_from_seed
from experiments.records.study import WHOLE_SWEEP, ArmRecord, StudyRecord


class Joined:
    """The study files of one table, oldest first."""

    def __init__(self, file: StudyFile, archive: Archive) -> None:
        record = file.record
        self.files = [file]
        self.arms = {_key_of_arm(record, arm): arm for arm in record.arms}
        self.cells = _cells_of(record)
        self.definitions = dict(record.definitions)
        self.identities: dict[str, Identity] = {}  # of each arm, apart from the seed
        self.contents: dict[tuple[object, ...], set[object]] = defaultdict(set)  # see `contents_used`
        for arm in record.runnable_arms:
            identity = upgrade.identity_of(arm, archive)
            if identity:
                recipe = record.recipe_of(arm).recipe
                self.identities[_key_of_arm(record, arm)] = apart_from_seed(identity) | {"recipe": recipe}
            for name, content in contents_used(arm, identity or {}):
                self.contents[name].add(content)
            for result in (archive.cell(cell.id).result for cell in arm.cells):
                for entry, content in result.manifest.entries.items() if result and result.manifest else ():
                    self.contents["read", entry].add(content)

    def can_join(self, newer: "Joined") -> bool:
        shared_arms = self._runnable() & newer._runnable()
        return (
            all(self._has_same_arm(newer, name) for name in shared_arms)
            and self._other_arms_are_defined_alike(newer)
            and all(self.contents[name] & newer.contents[name] for name in self.contents.keys() & newer.contents.keys())
        )

    def _other_arms_are_defined_alike(self, newer: "Joined") -> bool:
        ours, theirs = self._runnable(), newer._runnable()
        if ours <= theirs:  # one command ran them all
            return True
        if newer.files[0].record.is_search:  # other trials come from another search
            return theirs <= ours
        if not (self.definitions and newer.definitions):
            return theirs <= ours or upgrade.have_settings_alike(self.files, newer.files)
        if WHOLE_SWEEP in newer.definitions:
            return self.definitions == newer.definitions
        # The study's YAML file may have gained an arm since. If it has lost or changed one, this is another table.
        now_supplied = theirs & (self.arms.keys() - ours)  # as with a teacher, which the arm lacked before
        compared = ((ours ^ theirs) - now_supplied) & self.definitions.keys()
        return all(self.definitions[name] == newer.definitions.get(name) for name in compared)

    def _runnable(self) -> set[str]:
        return {name for name, arm in self.arms.items() if arm.cells}

    def _has_same_arm(self, other: "Joined", name: str) -> bool:
        if name in self.identities and name in other.identities:
            return self.identities[name] == other.identities[name]
        return any((name, cell.id) in self.cells for cell in other.arms[name].cells)

    def add(self, newer: "Joined") -> None:
        if self.definitions or self._runnable() <= newer._runnable():  # else some arm's definition stays unknown
            self.definitions = newer.definitions
        self.files += newer.files
        self.cells |= newer.cells
        self.identities |= newer.identities
        for used, contents in newer.contents.items():
            self.contents[used] |= contents
        for name, arm in newer.arms.items():
            self.arms[name] = _join_arms(self.arms[name], arm) if name in self.arms else arm

    def record(self) -> StudyRecord:
        """Return the study that one command for all these seeds and arms would have stored."""
        records = [file.record for file in self.files]
        as_first_run = sorted(records, key=lambda record: record.first_run)
        newest, original = records[-1], as_first_run[0]
        if len(records) == 1:
            return newest
        if newest.kind == "study":  # in the order of its YAML file
            arms = [self.arms[name] for name in dict.fromkeys([*newest.definitions, *self.arms]) if name in self.arms]
        else:
            arms = _in_order_of_values(self.arms.values(), as_first_run)
        recipes = {arm.name: record.recipe_of(arm) for record in records for arm in record.arms}
        needed = _needed(records)
        joined = {
            "name": original.name,
            "title": newest.title if newest.kind == "study" else original.title,
            "arms": arms,
            "seeds": sorted({seed for record in records for seed in record.seeds}),
            "tasks": list(dict.fromkeys(task for record in records for task in record.tasks)),
            "claims": [
                claim for claim in upgrade.claims_of(records) if claim.can_be_tested({a.variant_of for a in arms})
            ],
            "typed": list(dict.fromkeys(override for record in needed for override in record.typed)),
            "command": "\n".join(dict.fromkeys(record.command for record in needed)),
            "recipe": ",".join(dict.fromkeys(recipes[arm.name].recipe for arm in arms if arm.cells)),
            "recipes": recipes,
            "public_paths": {path: form for record in records for path, form in record.public_paths.items()},
            "cautions": {name: record.cautions_of(name) for record in records for name in record.recipe.split(",")},
        }
        return newest.model_copy(update=joined)


def join(files: Iterable[StudyFile], archive: Archive) -> list[Joined]:
    """Group study files, which come oldest first, into tables. Each file joins the newest table that it can."""
    tables: list[Joined] = []
    candidates: dict[str, list[Joined]] = defaultdict(list)
    for file in files:
        new, similar = Joined(file, archive), candidates[_must_be_equal(file.record)]
        if table := next((table for table in reversed(similar) if table.can_join(new)), None):
            table.add(new)
        else:
            similar.append(new)
            tables.append(new)
    return tables


def keys_that_differ(one: StudyRecord, other: StudyRecord) -> list[str]:
    """Name the settings, data and code in which two tables ran the same arm differently."""
    ours, theirs = (
        {_key_of_arm(record, arm): apart_from_seed(arm.identity) for arm in record.arms if arm.identity}
        for record in (one, other)
    )
    both = [(ours[arm], theirs[arm]) for arm in ours.keys() & theirs.keys()]
    return sorted({key for our, their in both for key in our | their if our.get(key) != their.get(key)})


def _must_be_equal(record: StudyRecord) -> str:
    """Return all that two study files must have in common before they can join."""
    first = record.runnable_arms[0]
    name = record.name_in_any_order
    parts: list[object] = [name, record.kind, record.scale, record.dev_set, first.data.dev.hash, record.grid]
    if record.tuning:
        parts.append(record.tuning.model_dump(exclude={"tries"}))
    if record.is_tuned:  # its verdicts are on the mean of its test sets
        parts.append(sorted(record.tasks))
    if record.is_search or record.is_pruned:  # its points are compared by their means
        parts += [record.seeds, record.is_pruned]
    if record.kind == "run":  # a single run stays single
        parts.append(first.cells[0].id)
    return json.dumps(parts, sort_keys=True)


def _key_of_arm(record: StudyRecord, arm: ArmRecord) -> str:
    """Identify an arm across files. In a sweep, ignore the order of its keys, and whether a value is 1 or 1.0."""
    return repr(sorted(map(setting_of, arm.overrides))) if record.kind == "sweep" else arm.name


def _cells_of(record: StudyRecord) -> set[tuple[str, str]]:
    return {(_key_of_arm(record, arm), cell.id) for arm in record.arms for cell in arm.cells}


def _in_order_of_values(arms: Iterable[ArmRecord], records: Sequence[StudyRecord]) -> list[ArmRecord]:
    """Sort a sweep's arms: numbers from low to high, and then words in the order in which they were first typed."""
    typed = [setting_of(override)[1] for record in records for arm in record.arms for override in arm.overrides]
    keys = records[0].swept_keys

    def place(arm: ArmRecord) -> list[tuple[bool, float]]:
        settings = dict(map(setting_of, arm.overrides))
        values = [settings[key] for key in keys if key in settings]
        return [(True, typed.index(value)) if isinstance(value, str) else (False, value) for value in values]

    return sorted(arms, key=place)


def _join_arms(older: ArmRecord, newer: ArmRecord) -> ArmRecord:
    if not (older.cells and newer.cells):
        return older if older.cells else newer
    cells = {cell.id: cell for cell in (*older.cells, *newer.cells)}
    joined = {
        "cells": sorted(cells.values(), key=lambda cell: cell.seed),
        "untrained": newer.untrained or older.untrained,
        "paper": older.paper | newer.paper,
        "data_if_run": newer.data.with_tests(older.data.tests),
    }
    return newer.model_copy(update=joined)


def _needed(records: Sequence[StudyRecord]) -> list[StudyRecord]:
    """Return the commands that remake the table. Leave one out if others ran all its cells and test sets."""

    def scores(record: StudyRecord) -> set[tuple[object, str]]:
        cells = {(_key_of_arm(record, arm), cell.id) for arm in record.arms for cell in arm.cells_read}
        return set(product(cells, ["dev", *record.tasks]))

    needed, covered = [], set[tuple[object, str]]()
    for record in sorted(records, key=lambda record: (len(scores(record)), record.created), reverse=True):
        if not scores(record) <= covered:
            needed.append(record)
            covered |= scores(record)
    return sorted(needed, key=lambda record: record.created)
