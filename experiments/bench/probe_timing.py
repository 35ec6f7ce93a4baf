"""Time the probe's classifiers fitted all at once, as we do, and one after another, as SentEval does."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from experiments.config.schema import Config
from experiments.inputs import models
from experiments.inputs.loader import Loader
from experiments.records.base import Part, Record
from experiments.records.run import Hardware
from simcse_core.device.hardware import describe, pick_device
from simcse_core.errors import InputError
from simcse_core.evaluation import probe
from simcse_core.evaluation.classification import Classification, Fitter
from simcse_core.evaluation.probe_settings import MODES, Fits, Mode


class FitTiming(Part):
    seconds: float
    dev: float | None  # the accuracy that chose the penalty
    test: float | None


class TaskTimings(Part):
    at_once: FitTiming
    in_turn: FitTiming


class ProbeTimings(Record):
    """The content of the file that `out=` names."""

    model: str
    hardware: Hardware
    tasks: dict[str, TaskTimings]


def time_probe(config: Config, loader: Loader, announce: Callable[[str], None]) -> ProbeTimings:
    tasks = [_classification(name, config, loader) for name in config.eval.tasks or []]
    encoder, device = models.load_encoder(config, only_scored=True), pick_device(config.device)
    timings = {}
    for task in tasks:
        announce(f"Embedding {task.name}")
        features, labels = task.features(encoder.encode(task.sentences)), np.array(task.labels)
        announce(f"Fitting on {task.name}, at once and then in turn")
        at_once, in_turn = (
            _timed(task, partial(fit, features, labels, mode=MODES[task.mode], device=str(device)))
            for fit in (probe.fit_all, fit_in_turn)
        )
        timings[task.name] = TaskTimings(at_once=at_once, in_turn=in_turn)
    return ProbeTimings(model=config.model.name, hardware=Hardware.model_validate(describe(device)), tasks=timings)


def _classification(name: str, config: Config, loader: Loader) -> Classification:
    task = loader.task(name, config)
    if not isinstance(task, Classification):
        raise InputError(
            f"With eval.tasks, bench times the probe, which needs a classification task such as trec, and not {name}"
        )
    return task


def _timed(task: Classification, fit: Fitter) -> FitTiming:
    started = time.perf_counter()
    dev, test = task.run(fit)
    return FitTiming(seconds=time.perf_counter() - started, dev=dev.score, test=test.score if test else None)


def fit_in_turn(features: np.ndarray, labels: np.ndarray, fits: Fits, mode: Mode, device: str = "cpu") -> np.ndarray:
    """Compute what `probe.fit_all` does, from the same initial weights and batches, with a torch loop for each fit."""
    x, y = torch.as_tensor(features, dtype=torch.float32, device=device), torch.as_tensor(labels, device=device)
    return np.stack([_fit_one(x, y, fits, i, mode) for i in range(len(fits.penalties))])


def _fit_one(x: torch.Tensor, y: torch.Tensor, fits: Fits, i: int, mode: Mode) -> np.ndarray:
    first = probe.first_weights(int(y.max()) + 1, x.shape[1])
    model = torch.nn.Linear(x.shape[1], len(first), device=x.device)
    model.load_state_dict({"weight": first[:, :-1], "bias": first[:, -1]})
    optimizer_class = torch.optim.Adam if mode.optimizer == "adam" else torch.optim.RMSprop
    optimizer = optimizer_class(model.parameters(), weight_decay=fits.penalties[i])

    epochs, best, misses = probe.epochs(fits, mode.batch_size), -1, 0
    for _ in range(probe.MAX_EPOCHS // mode.epochs_a_round + 1):
        for _ in range(mode.epochs_a_round):
            for rows in next(epochs):
                own = torch.as_tensor(rows[fits.learns[i, rows]], device=x.device)
                loss = torch.nn.functional.cross_entropy(model(x[own]), y[own], reduction="sum") / max(1, len(own))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        with torch.no_grad():
            right = (model(x).argmax(1) == y).cpu().numpy()
        if (correct := right[fits.validates[i]].sum()) > best:
            best, right_at_best = correct, right
        elif (misses := misses + 1) > mode.tenacity:
            break
    return right_at_best
