"""Bring all that a command's cells will read into the caches, for machines with no network."""

from collections.abc import Sequence
from pathlib import Path

from experiments.inputs.loader import Loader
from experiments.planning import adapting, tuning
from experiments.planning.confirmation import confirmation_of, with_baseline_alone
from experiments.planning.plan import Study
from experiments.planning.prepare import prepare
from experiments.planning.request import Request
from experiments.records.study import StudyRecord
from experiments.running.cell.rehearsal import Rehearsals


def fetch(request: Request, studies: Sequence[Study]) -> list[StudyRecord]:
    """Preparing a cell reads its data and models. A method may load more of its own, and so is rehearsed too."""
    with Loader(request.composer.user_folders) as loader:
        stages = []
        for study in (adapting.fitted(study, loader) for study in studies):
            stages += [tuning.search_of(study), tuning.at_first_points(study)] if study.tuning else [study]
            if study.confirm:  # which reads the test sets
                stages.append(with_baseline_alone(confirmation_of(request.composer, study, [])))
        prepared = [prepare(stage, loader, request.command, wandb_mode="disabled") for stage in stages]
        Rehearsals(loader).check(job for stage in prepared for job in stage.jobs)
    return [stage.record for stage in prepared]


def cache_folders() -> dict[str, Path]:
    """By the variable that moves each."""
    from datasets import config
    from huggingface_hub import constants

    return {"HF_HUB_CACHE": Path(constants.HF_HUB_CACHE), "HF_DATASETS_CACHE": Path(config.HF_DATASETS_CACHE)}
