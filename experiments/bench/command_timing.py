"""Time whole commands, each in a fresh process: ours, and then a sentence-transformers script's."""

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.bench import peer_is_installed
from experiments.bench.step_timing import peer_lacks
from experiments.config.overrides import quoted
from experiments.config.schema import Config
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
OUR_CALL = "import sys, experiments; experiments.train(*sys.argv[1:])"
PEERS_EVAL = "import sys; from experiments.bench.peer_script import score; score(sys.argv[1])"
LOADING_ALONE = "import sys; from transformers import AutoModel; AutoModel.from_pretrained(sys.argv[1])"


class SideTiming(Part):
    seconds: float
    cells_an_hour: float
    scores: dict[str, float | None]  # each cell's best dev score, by its label

    @classmethod
    def of(cls, seconds: float, jobs: Sequence[Job], scores: Sequence[float | None]) -> "SideTiming":
        labelled = {job.label: score for job, score in zip(jobs, scores, strict=True)}
        return cls(seconds=seconds, cells_an_hour=3600 * len(jobs) / seconds, scores=labelled)


class StudyTimings(Record):
    """The content of the file that `out=` names."""

    command: str
    hardware: Hardware
    ours: SideTiming
    peer: SideTiming
    seconds_again: float  # of our command, once its cells are finished
    seconds_to_load: float  # of a script that only imports transformers and loads the model


def time_study(
    request: Request, arguments: Sequence[str], loader: Loader, announce: Callable[[str], None]
) -> StudyTimings:
    """Time `simcse train` with these arguments, then the peer. Both start with warm caches and no finished cell."""
    if not peer_is_installed():
        raise InputError('Timing a study needs sentence-transformers: pip install ".[bench]"')
    jobs = _jobs(request, loader)
    with TemporaryDirectory() as scratch:
        store, cells_file, scores_file = Store(Path(scratch, "ours")), Path(scratch, "cells"), Path(scratch, "scores")
        announce(f"Ours: {len(jobs)} cells")
        places = _kept_local(request, store.root)
        our_seconds = _seconds_of("Our command", loader, "-c", OUR_COMMAND, "train", *arguments, *places)
        again = _seconds_of("Our command", loader, "-c", OUR_COMMAND, "train", *arguments, *places)
        to_load = _seconds_of("Loading the model", loader, "-c", LOADING_ALONE, jobs[0].cell.config.model.name)
        results = [store.folder(job.cell.id, job.cell.name).result() for job in jobs]

        announce(f"sentence-transformers: {len(jobs)} cells")
        cells_file.write_bytes(pickle.dumps([_peer_arguments(job, loader) for job in jobs]))
        peer_seconds = _seconds_of("The peer", loader, "-m", "experiments.bench.peer_script", cells_file, scores_file)
        return StudyTimings(
            command=request.command,
            hardware=Hardware.model_validate(describe(pick_device(request.config.device))),
            ours=SideTiming.of(our_seconds, jobs, [result.best.dev if result else None for result in results]),
            peer=SideTiming.of(peer_seconds, jobs, json.loads(scores_file.read_bytes())),
            seconds_again=again,
            seconds_to_load=to_load,
        )


def time_study_from_python(request: Request, arguments: Sequence[str], loader: Loader) -> float:
    with TemporaryDirectory() as scratch:
        return _seconds_of("Our call", loader, "-c", OUR_CALL, *arguments, *_kept_local(request, Path(scratch)))


def time_eval(config: Config, arguments: Sequence[str], loader: Loader) -> tuple[float, float]:
    """Return the seconds that `simcse eval` takes to score the dev set, and those of a script for the peer."""
    only_dev = [] if config.data.dev != "stsb_dev" else ["eval.tasks=[stsb_dev]"]
    ours = _seconds_of("Our command", loader, "-c", OUR_COMMAND, "eval", *arguments, *only_dev)
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "task")
        file.write_bytes(pickle.dumps((config, loader.dev(config))))
        return ours, _seconds_of("The peer", loader, "-c", PEERS_EVAL, file)


def _kept_local(request: Request, folder: Path) -> list[str]:
    """Return the settings under which a timed study writes only to this folder, and uploads nothing."""
    wandb_mode = "disabled" if mode.resolve(request.config.wandb).mode == "disabled" else "offline"
    return [f"output_dir={quoted(str(folder))}", f"wandb.mode={wandb_mode}"]


def _jobs(request: Request, loader: Loader) -> list[Job]:
    studies = expand(request.composer, request.overrides)
    if len(studies) > 1 or studies[0].tuning or request.config.dry_run:
        raise InputError("bench times one study at a time, with no tuning and no dry run")
    jobs = one_per_cell(prepare(studies[0], loader, request.command, wandb_mode="disabled").jobs)
    for job in jobs:
        config, train = job.cell.config, job.cell.config.train
        lacking = peer_lacks(config)
        if not config.same_text or config.model.head == "keep":
            lacking.append("pairs other than pairs=dropout, and a head that is kept")
        if job.cell.tasks or config.post.kind != "none":
            lacking.append("test sets, whitening and flow")
        if train.decay_steps != job.cell.steps:
            lacking.append("a schedule other than one that decays to zero at the last step")
        if lacking:
            raise InputError(f"The peer cannot train {job.label}, since its script lacks {'; '.join(lacking)}")
    return jobs


def _peer_arguments(job: Job, loader: Loader) -> tuple[object, ...]:
    """Return the arguments of `peer_script.best_score` for this job."""
    config, corpus = job.cell.config, loader.corpus(job.cell.config)
    order = islice(batch_order(len(corpus), config.train.batch_size, config.seed), job.cell.steps)
    return config, [2 * corpus.take(rows) for rows in order], loader.dev(config)


def _seconds_of(name: str, loader: Loader, *arguments: str | Path) -> float:
    """Run Python with these arguments, and return how long it took. `name` is for the message if it fails."""
    variables = os.environ | import_path_variables(loader.user_code.folders)
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, errors="replace", env=variables)
    if done.returncode:
        last_lines = (done.stderr.strip() or done.stdout.strip()).splitlines()[-3:]
        raise InputError(f"{name} failed: {' '.join(last_lines)}")
    return time.perf_counter() - started
