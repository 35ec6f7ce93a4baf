"""Resolve a planned study into its jobs and its study file."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from experiments.config import flatten
from experiments.describe import is_demonstration
from experiments.identity import DECIDING
from experiments.inputs import Cell, Inputs
from experiments.jobs import Job
from experiments.plan import Arm, Study, check_distinct
from experiments.store import Record, Store, write_record
from simcse_core.errors import InputError


@dataclass(frozen=True)
class Prepared:
    record: Record  # the study file's content
    jobs: list[Job]


def prepare(study: Study, inputs: Inputs, command: str, wandb_mode: str) -> Prepared:
    cells = {
        arm.name: [inputs.cell(c.but(wandb=c.wandb.but(mode=wandb_mode))) for c in study.configs(arm)]
        for arm in study.arms
    }
    if study.kind == "study":
        check_distinct(study.name, [(arm, cells[arm.name][0].id) for arm in study.arms])
    firsts = [group[0] for group in cells.values()]
    if len({cell.data["dev"]["hash"] for cell in firsts}) > 1:
        raise InputError("These arms are scored on different pairs, so they cannot share a table. Run them apart")
    record = {
        "name": study.name,
        "kind": study.kind,
        "title": study.title,
        "source": study.source,
        "command": command,
        "created": datetime.now(UTC).isoformat(),
        "scale": ",".join(dict.fromkeys(cell.config.scale for cell in firsts)),
        "recipe": ",".join(dict.fromkeys(cell.config.recipe for cell in firsts)),
        "dev_set": firsts[0].data["dev"]["name"],
        "tasks": list(dict.fromkeys(task for cell in firsts for task in cell.tasks)),
        "seeds": study.seeds,
        "arms": [_arm_record(arm, cells[arm.name]) for arm in study.arms],
        "claims": [claim.model_dump() for claim in study.claims],
    }
    jobs = [  # seed by seed, so that a study cut short has a whole table of fewer seeds
        Job(cells[arm.name][i], study.name, arm.name, f"{arm.label}, seed {seed}")
        for i, seed in enumerate(study.seeds)
        for arm in study.arms
    ]
    return Prepared(record, jobs)


def _arm_record(arm: Arm, cells: list[Cell]) -> Record:
    config, data = cells[0].config, cells[0].data
    scored = {data["dev"]["name"], *data["tests"], "avg"}
    return {
        "name": arm.name,
        "label": arm.label,
        "overrides": arm.overrides,
        "paper": {} if is_demonstration(data) else {task: v for task, v in arm.paper.items() if task in scored},
        "settings": flatten(config.model_dump(mode="json", include=DECIDING - {"seed"})),
        "data": data,
        "cells": [{"seed": cell.config.seed, "id": cell.id, "name": cell.name} for cell in cells],
    }


def write(prepared: Prepared, store: Store, inputs: Inputs) -> Path:
    """The study file, and the gold scores that a report needs beside the predictions."""
    try:
        for cell in (job.cell for job in prepared.jobs):
            data = cell.config.data
            for pairs in (inputs.dev(data), *(inputs.task(name, data) for name in cell.tasks)):
                if not (path := store.gold_path(pairs.digest)).exists():
                    gold = {
                        "name": pairs.name,
                        "credit": pairs.credit,
                        "threshold": pairs.threshold,
                        "gold": pairs.gold,
                    }
                    write_record(path, gold, indent=None)
        return store.write_study(prepared.record)
    except OSError as error:
        raise InputError(f"Cannot write to output_dir={store.root}: {error.strerror}") from error
