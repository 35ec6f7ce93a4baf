"""Time a whole study, from command to table: ours, and then a sentence-transformers script's."""

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.bench.step_timing import check_suits_the_peers
from experiments.config.overrides import quoted
from experiments.inputs.loader import Loader
from experiments.planning.expand import expand
from experiments.planning.jobs import Job, one_per_cell
from experiments.planning.prepare import prepare
from experiments.planning.request import Request
from experiments.records.base import Part, Record
from experiments.records.run import Hardware
from experiments.records.store import Store
from experiments.running.process_setup import import_path_variables
from experiments.tracking import mode
from simcse_core.device.hardware import describe, pick_device
from simcse_core.errors import InputError
from simcse_core.seeding import batch_order

OUR_COMMAND = "import sys; from experiments.cli import main; sys.exit(main())"


class Entry(Part):
    seconds: float
    cells_an_hour: float
    scores: dict[str, float | None]  # on dev at the selected step, by the cell's label

    @classmethod
    def of(cls, seconds: float, jobs: Sequence[Job], scores: Sequence[float | None]) -> "Entry":
        labelled = {job.label: score for job, score in zip(jobs, scores, strict=True)}
        return cls(seconds=seconds, cells_an_hour=3600 * len(jobs) / seconds, scores=labelled)


class TableRace(Record):
    """What `out=` holds."""

    command: str
    hardware: Hardware
    ours: Entry
    peer: Entry


def race(request: Request, words: Sequence[str], loader: Loader, announce: Callable[[str], None]) -> TableRace:
    """`words` are those of `simcse train`. Both start with warm caches and no finished cell."""
    if not (find_spec("sentence_transformers") and find_spec("accelerate")):
        raise InputError('The peer is an optional extra: pip install ".[bench]"')
    jobs = _jobs(request, loader)
    wandb_mode = "disabled" if mode.resolve(request.config.wandb).mode == "disabled" else "offline"
    with TemporaryDirectory() as scratch:
        store, cells_file, scores_file = Store(Path(scratch, "ours")), Path(scratch, "cells"), Path(scratch, "scores")
        announce(f"Ours: {len(jobs)} cells")
        places = [f"output_dir={quoted(str(store.root))}", f"wandb.mode={wandb_mode}"]
        our_seconds = _seconds_of("Our command", loader, "-c", OUR_COMMAND, "train", *words, *places)
        results = [store.folder(job.cell.id, job.cell.name).result() for job in jobs]

        announce(f"sentence-transformers: {len(jobs)} cells")
        cells_file.write_bytes(pickle.dumps([_for_the_peer(job, loader) for job in jobs]))
        peer_seconds = _seconds_of("The peer", loader, "-m", "experiments.bench.peer_script", cells_file, scores_file)
        return TableRace(
            command=request.command,
            hardware=Hardware.model_validate(describe(pick_device(request.config.device))),
            ours=Entry.of(our_seconds, jobs, [result.best.dev if result else None for result in results]),
            peer=Entry.of(peer_seconds, jobs, json.loads(scores_file.read_bytes())),
        )


def _jobs(request: Request, loader: Loader) -> list[Job]:
    studies = expand(request.composer, request.overrides)
    if len(studies) > 1 or studies[0].tuning or request.config.dry_run:
        raise InputError("Time one study, with no tuning and no dry run")
    jobs = one_per_cell(prepare(studies[0], loader, request.command, wandb_mode="disabled").jobs)
    for job in jobs:
        config, train = job.cell.config, job.cell.config.train
        check_suits_the_peers(config)
        has_more = job.cell.tasks or config.post.kind != "none" or config.loss.mlm_weight or config.model.encoders > 1
        if has_more or config.loss.similarity != "cosine" or train.decay_steps != job.cell.steps:
            raise InputError(
                f"The peer cannot train {job.label}. It has one encoder, the cosine, a rate that decays to zero at the "
                "last step, and no test set, whitening, flow or MLM loss"
            )
    return jobs


def _for_the_peer(job: Job, loader: Loader) -> tuple[object, ...]:
    """The arguments of `peer_table.best_score`."""
    config, corpus = job.cell.config, loader.corpus(job.cell.config)
    order = islice(batch_order(len(corpus), config.train.batch_size, config.seed), job.cell.steps)
    return config, [corpus.take(rows)[0] for rows in order], loader.dev(config)


def _seconds_of(name: str, loader: Loader, *arguments: str | Path) -> float:
    variables = os.environ | import_path_variables(loader.user_code.folders)
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, errors="replace", env=variables)
    if done.returncode:
        last_lines = (done.stderr.strip() or done.stdout.strip()).splitlines()[-3:]
        raise InputError(f"{name} failed: {' '.join(last_lines)}")
    return time.perf_counter() - started
