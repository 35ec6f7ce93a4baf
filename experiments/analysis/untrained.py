"""For baseline=untrained: find the model that an arm started from, as an arm to compare it with."""

from dataclasses import replace

from experiments.analysis.arms import ArmResults
from experiments.analysis.studies import StudyResults
from experiments.config.specs import UNTRAINED


def untrained_of(study: StudyResults, arm: ArmResults) -> ArmResults:
    """Return the cell that `simcse train baseline=untrained` scored for this arm, or else the study's arm of that name.

    Where there is neither, step 0 of the arm's first run stands in. That was scored only on dev.
    """
    named = next((other for other in study.arms if other.name == UNTRAINED), None)
    if named and (arm.record.untrained is None or arm.record.untrained.id in [c.id for c in named.record.cells]):
        return named
    label = "Its own untrained model" if named else "Untrained"
    finished = {result.id for result in arm.results}
    cells = [arm.record.untrained] if arm.record.untrained else [c for c in arm.record.cells if c.id in finished][:1]
    changes = {"name": UNTRAINED, "label": label, "cells": cells, "deterministic": True, "pruning": None, "paper": {}}
    settings = arm.record.settings | {"train.max_steps": 0}
    found = ArmResults.read(study.archive, arm.record.model_copy(update=changes | {"settings": settings}))
    return found if arm.record.untrained else replace(found, is_step_zero=True)


def scored_starts(study: StudyResults) -> dict[str, ArmResults]:
    """Return, by a label, each untrained model that baseline=untrained scored and that is no arm of the study."""
    first_arms: dict[str, ArmResults] = {}  # by the id of the cell that they start from
    for arm in study.arms:
        if arm.record.untrained and untrained_of(study, arm) not in study.arms:
            first_arms.setdefault(arm.record.untrained.id, arm)
    is_the_only_one = len(first_arms) == 1 and UNTRAINED not in [arm.name for arm in study.arms]
    return {
        "Untrained" if is_the_only_one else f"Untrained, as for {arm.label}": untrained_of(study, arm)
        for arm in first_arms.values()
    }
