"""Join the commands that ran more seeds or more arms of one study into one table, and keep all others apart.

Every command leaves a study file of its own. Two files join only on evidence that they ran the same thing:

- an arm that both ran has one identity, apart from its seed;
- an arm that only one ran is defined alike in the other;
- whatever both used by one name (a model, a corpus, an augmenter's code) had the same content.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import PurePath

from experiments.analysis.provenance import source_hashes
from experiments.config.keys import IDENTITY, role_of, without_later_defaults
from experiments.config.overrides import key_of
from experiments.config.specs import Claim
from experiments.records.archive import Archive, StudyFile
from experiments.records.run import Identity
from experiments.records.study import ArmRecord, StudyRecord


class Joined:
    """The files of one table, oldest first."""

    def __init__(self, file: StudyFile, archive: Archive) -> None:
        record = file.record
        self.files = [file]
        self.arms = {arm.name: arm for arm in record.arms}
        self.cells = _cells_of(record)
        self.definitions = dict(record.definitions)
        self.identities: dict[str, Identity] = {}  # of each arm, apart from the seed
        self.contents: dict[tuple[object, ...], set[object]] = defaultdict(set)  # see `_contents_used`
        for arm in record.runnable_arms:
            identity = _identity_of(arm, archive)
            if identity:
                self.identities[arm.name] = identity | {"seed": None, "recipe": record.recipe_of(arm).recipe}
            for name, content in _contents_used(arm, identity or {}):
                self.contents[name].add(content)

    def can_join(self, other: "Joined") -> bool:
        if any(name in other.contents and not (own & other.contents[name]) for name, own in self.contents.items()):
            return False
        ours, theirs = self._runnable(), other._runnable()
        if not all(self._has_same_arm(other, name) for name in ours & theirs):
            return False
        if ours <= theirs or theirs <= ours:
            return True
        if defined_in_both := self.definitions.keys() & other.definitions.keys() & {"", *ours, *theirs}:
            return all(self.definitions[name] == other.definitions[name] for name in defined_in_both)
        # A file of the first release has no definitions, so its arms' settings have to show it.
        pairs = product((self.arms[name] for name in ours), (other.arms[name] for name in theirs))
        same_typed = sorted(self.files[-1].record.typed) == sorted(other.files[-1].record.typed)
        return same_typed and any(_differ_only_as_defined(a, b) for a, b in pairs)

    def _runnable(self) -> set[str]:
        return {name for name, arm in self.arms.items() if arm.cells}

    def _has_same_arm(self, other: "Joined", name: str) -> bool:
        if name in self.identities and name in other.identities:
            return self.identities[name] == other.identities[name]
        return any((name, cell.id) in self.cells for cell in other.arms[name].cells)

    def add(self, newer: "Joined") -> None:
        self.files += newer.files
        self.cells |= newer.cells
        self.definitions |= newer.definitions
        self.identities |= newer.identities
        for used, contents in newer.contents.items():
            self.contents[used] |= contents
        for name, arm in newer.arms.items():
            self.arms[name] = _join_arms(self.arms[name], arm) if name in self.arms else arm

    def record(self) -> StudyRecord:
        """The study that one command for all these seeds and arms would have stored."""
        records = [file.record for file in self.files]
        newest = records[-1]
        if len(records) == 1:
            return newest
        order = list(newest.definitions) if newest.kind == "study" else []  # as in the study's YAML file
        arms = [self.arms[name] for name in dict.fromkeys([*order, *self.arms]) if name in self.arms]
        recipes = {arm.name: record.recipe_of(arm) for record in records for arm in record.arms}
        joined = {
            "arms": arms,
            "seeds": sorted({seed for record in records for seed in record.seeds}),
            "tasks": list(dict.fromkeys(task for record in records for task in record.tasks)),
            "claims": [claim for claim in _claims_of(records) if claim.can_be_tested({a.variant_of for a in arms})],
            "typed": list(dict.fromkeys(override for record in _needed(records) for override in record.typed)),
            "command": "\n".join(dict.fromkeys(record.command for record in _needed(records))),
            "recipe": ",".join(dict.fromkeys(recipes[arm.name].recipe for arm in arms if arm.cells)),
            "recipes": recipes,
            "cautions": {name: record.cautions_of(name) for record in records for name in record.recipe.split(",")},
        }
        return newest.model_copy(update=joined)


def join(files: Iterable[StudyFile], archive: Archive) -> list[Joined]:
    """`files` come oldest first. Each joins the newest table that it can."""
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


def _must_be_equal(record: StudyRecord) -> str:
    first = record.runnable_arms[0]
    parts: list[object] = [record.name, record.kind, record.scale, record.dev_set, first.data.dev.hash, record.grid]
    if record.grid:  # its verdicts are on the mean of its test sets
        parts.append(sorted(record.tasks))
    if record.kind == "run":  # a single run stays single
        parts.append(first.cells[0].id)
    return json.dumps(parts, sort_keys=True)


def _cells_of(record: StudyRecord) -> set[tuple[str, str]]:
    return {(arm.name, cell.id) for arm in record.arms for cell in arm.cells}


def _identity_of(arm: ArmRecord, archive: Archive) -> Identity | None:
    """A file of the first release does not store it, but each finished run does."""
    results = (archive.cell(cell.id).result for cell in arm.cells)
    return arm.identity or next((result.identity for result in results if result), None)


def _contents_used(arm: ArmRecord, identity: Identity) -> Iterator[tuple[tuple[object, ...], object]]:
    """What the arm's settings leave open, as pairs of a name and what it turned out to be."""
    for name, pairs in arm.data.tests.items():
        yield ("test set", name), pairs.hash
    if arm.steps:
        train = arm.data.train
        yield ("corpus", train.name, train.columns), train.hash
        if not any(key_of(override).startswith("data.") for override in arm.overrides):
            yield ("source", arm.settings["pairs.source"]), train.origin
    if "model" in identity:
        yield ("model", PurePath(arm.settings["model.name"]).name), identity["model"]
    for key in ("precision", "processes", "result_version"):
        if key in identity:
            yield (key,), identity[key]
    for target, source in source_hashes(identity).items():
        yield ("code", target), source


def _differ_only_as_defined(a: ArmRecord, b: ArmRecord) -> bool:
    """Whether every setting in which two arms differ is one that their own overrides set."""
    own = {key_of(override) for override in (*a.overrides, *b.overrides)}
    ours, theirs = without_later_defaults(a.settings), without_later_defaults(b.settings)
    keys = {key for key in ours | theirs if IDENTITY in role_of(key) or key.startswith("pairs.") or key == "model.name"}
    differing = {key for key in keys if ours.get(key) != theirs.get(key)}
    if "pairs" in own:
        differing = {key for key in differing if not key.startswith("pairs.")}
    return differing <= own and a.data.train.hash == b.data.train.hash


def _join_arms(older: ArmRecord, newer: ArmRecord) -> ArmRecord:
    if not (older.cells and newer.cells):
        return older if older.cells else newer
    cells = {cell.id: cell for cell in (*older.cells, *newer.cells)}
    joined = {
        "cells": sorted(cells.values(), key=lambda cell: cell.seed),
        "paper": older.paper | newer.paper,
        "data_if_run": newer.data.with_tests(older.data.tests),
    }
    return newer.model_copy(update=joined)


def _claims_of(records: Sequence[StudyRecord]) -> list[Claim]:
    """Those of the study's YAML file as it last was. A file of the first release has only its own arms' claims."""
    if records[-1].all_claims is not None:
        return records[-1].all_claims
    return list({claim.text: claim for record in records for claim in record.claims}.values())


def _needed(records: Sequence[StudyRecord]) -> list[StudyRecord]:
    """The commands that it takes to make the table again: those that add a cell or a score to the larger ones."""

    def scores(record: StudyRecord) -> set[tuple[object, str]]:
        return set(product(_cells_of(record), ["dev", *record.tasks]))

    needed, covered = [], set[tuple[object, str]]()
    for record in sorted(records, key=lambda record: (len(scores(record)), record.created), reverse=True):
        if not scores(record) <= covered:
            needed.append(record)
            covered |= scores(record)
    return sorted(needed, key=lambda record: record.created)
