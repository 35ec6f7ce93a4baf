"""Find the two arms or runs that a user asks to compare."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import PurePath

from experiments.analysis.arms import ArmResults
from experiments.analysis.claims import find_baseline
from experiments.analysis.slice_comparing import as_one_model, default_set
from experiments.analysis.studies import StudyResults
from experiments.analysis.untrained import untrained_of
from experiments.config.specs import UNTRAINED
from experiments.records.private import PublicPaths
from experiments.records.run import Result
from simcse_core.errors import InputError

SEED = re.compile(r"(?:^|\s)seed=(\d+)(?=\s|$)")
MOST_LISTED = 30  # arms, in a message


@dataclass(frozen=True)
class Sides:
    study: StudyResults  # the first side's, with the arms of the second side's among its `variants`
    first: ArmResults
    second: ArmResults
    on: str  # "dev", or the name of a test set


@dataclass(frozen=True)
class _Side:
    study_name: str
    study: StudyResults
    arm: ArmResults

    @property
    def cells(self) -> tuple[str, ...]:
        return tuple(cell.id for cell in self.arm.record.cells)

    @property
    def is_preferred(self) -> bool:
        """A tuning search has the same names for its arms as its study does, and so has an outdated table."""
        return not (self.study.record.tunes_another or self.study.is_outdated)

    def labelled(self, with_study: bool) -> ArmResults:
        label = PublicPaths(self.study.record.public_paths).text(self.arm.label)
        return replace(self.arm, label=f"{label} in {self.study_name}" if with_study else label)

    def sets(self) -> dict[str, str]:
        """Return the hash of each set that it was scored on, by each name that `on` can give."""
        record = self.study.record
        tests = {} if self.arm.is_step_zero else {name: facts.hash for name, facts in record.tests.items()}
        return dict.fromkeys(("dev", record.dev_set), record.dev.hash) | tests


def find_sides(studies: Mapping[str, StudyResults], first: str, second: str, on: str | None = None) -> Sides:
    """Two sides are taken from one study if any has both. Raise `InputError` unless the names mean just one pair."""
    pairs = _pairs_named(studies, first, second)
    pairs = [(a, b) for a, b in pairs if a.study is b.study] or pairs
    pairs = [(a, b) for a, b in pairs if a.is_preferred and b.is_preferred] or pairs
    pairs = [(a, b) for a, b in pairs if (on or "dev") in _shared_sets(a, b)] or pairs
    if len({(a.cells, b.cells) for a, b in pairs}) > 1:
        names = dict.fromkeys(",".join(dict.fromkeys([a.study_name, b.study_name])) for a, b in pairs)
        raise InputError(f"Several studies have these. Say which, with study=NAME: {'; '.join(names)}")
    a, b = pairs[0]
    if a.cells == b.cells and a.arm.is_step_zero == b.arm.is_step_zero:
        raise InputError(f"{first!r} and {second!r} name the same runs. Name two that differ")
    study, is_across = a.study, a.study is not b.study
    if is_across:
        commands = sorted([*study.commands, *b.study.commands], key=lambda command: command.began)
        study = replace(study, variants=[*study.variants, *b.study.variants], commands=commands)
    return Sides(study, a.labelled(is_across), b.labelled(is_across), _set_named(on, a, b))


def _pairs_named(studies: Mapping[str, StudyResults], first: str, second: str) -> list[tuple[_Side, _Side]]:
    def start_of(side: _Side) -> _Side:
        return replace(side, arm=untrained_of(side.study, side.arm))

    if second == UNTRAINED:
        return [(side, start_of(side)) for side in _sides_named(studies, first)]
    if first == UNTRAINED:
        return [(start_of(side), side) for side in _sides_named(studies, second)]
    return list(product(_sides_named(studies, first), _sides_named(studies, second)))


def _sides_named(studies: Mapping[str, StudyResults], text: str) -> list[_Side]:
    if sides := [_Side(name, study, arm) for name, study in studies.items() for arm in _arms_named(study, text)]:
        return sides
    arms = list(dict.fromkeys(repr(arm.name) for study in studies.values() for arm in study.arms))
    listed = ", ".join(arms[:MOST_LISTED]) + (" and more" if len(arms) > MOST_LISTED else "")
    raise InputError(
        f"{text!r} does not name one arm or one finished run. The arms are {listed}. `simcse runs` lists the cells' ids"
    )


def _arms_named(study: StudyResults, text: str) -> Iterator[ArmResults]:
    """Yield the one arm or run of this study that the text names, if there is one."""
    seed, name = SEED.search(text), SEED.sub("", text).strip()
    # The point of a tuning grid that lost is named as an arm is. The name of a run's folder ends with its id.
    found = find_baseline(study, name) if name else None
    named = [arm for arm in (*study.arms, *study.variants) if arm.name in (found, name)]
    if named and not seed:
        yield named[0]
    elif seed:
        for arm in named[:1] if name else study.arms if len(study.arms) == 1 else []:
            yield from (_run(arm, result) for result in arm.results if result.config.seed == int(seed[1]))
    else:
        cell = PurePath(text).name.rpartition("-")[2]
        yield from (_run(arm, result) for arm in study.variants for result in arm.results if result.id == cell)


def _run(arm: ArmResults, result: Result) -> ArmResults:
    label = arm.label if arm.record.deterministic else f"{arm.label}, seed {result.config.seed}"
    return replace(as_one_model(arm, result), label=label)


def _shared_sets(a: _Side, b: _Side) -> list[str]:
    theirs = b.sets()
    return [name for name, content in a.sets().items() if theirs.get(name) == content]


def _set_named(on: str | None, a: _Side, b: _Side) -> str:
    if not (shared := _shared_sets(a, b)):
        raise InputError(f"{a.arm.label} and {b.arm.label} were scored on no set with the same items")
    if on is None:
        return default_set(a.study) if default_set(a.study) in shared else shared[0]
    if on not in shared:
        problem = f"on={on} is not a set that both sides were scored on. Choose from: {', '.join(shared)}"
        if a.arm.is_step_zero or b.arm.is_step_zero:
            problem += ". To score the untrained model on the tests, repeat the training with baseline=untrained"
        raise InputError(problem)
    return "dev" if on == a.study.record.dev_set else on
