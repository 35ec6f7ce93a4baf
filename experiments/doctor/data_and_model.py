"""The checks of the data and the model, and of a few steps with that model."""

import time
from itertools import repeat
from pathlib import Path
from typing import Self

import torch
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

from experiments.config.schema import Config
from experiments.doctor.findings import Finding
from experiments.inputs import models
from experiments.inputs.loader import Loader
from simcse_core.data import hub
from simcse_core.data.task_catalog import STANDARD_TASKS
from simcse_core.device import matmul
from simcse_core.device.hardware import best_precision
from simcse_core.errors import DivergedError, InputError, cause_on_the_hub
from simcse_core.methods.losses import contrastive_loss
from simcse_core.model.encoder import Encoder
from simcse_core.model.model_files import is_hub_name
from simcse_core.settings import TrainSettings
from simcse_core.training.objective import PairBatch
from simcse_core.training.trainer import StepMetrics, Trainer

HUB_TIMEOUT_SECONDS = 5
SENTENCES, STEPS = 8, 3  # few enough for BERT-base on a CPU
TOLERANCE = 1e-3  # of the relative error; rounding in fp32 causes about 1e-5


class HubConnection:
    """Checks the Hub. If it is out of reach, its client stays offline in this block, so that no file waits to retry."""

    def __init__(self, config: Config) -> None:
        self.config, self._was_offline = config, constants.HF_HUB_OFFLINE

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        constants.HF_HUB_OFFLINE = self._was_offline

    def check(self) -> Finding:
        name = self.config.model.name
        is_local = Path(name).is_dir() or not is_hub_name(name)
        if is_local and not _papers_files(self.config):
            return Finding("skipped", "the model and the data are on this machine")
        if self._was_offline:
            return Finding("ok", "HF_HUB_OFFLINE is set, so only the caches are read")
        url = _url_of(hub.SENTEVAL) if is_local else hf_hub_url(name, "config.json")
        try:
            get_hf_file_metadata(url, timeout=HUB_TIMEOUT_SECONDS)
        except HfHubHTTPError:  # the Hub has answered, and the later checks will name what is missing
            pass
        except Exception as error:  # the Hub client's errors share no base class
            constants.HF_HUB_OFFLINE = True
            return Finding(
                "warning",
                f"The Hub cannot be reached ({cause_on_the_hub(error)}). Run `simcse fetch` where there is a network, "
                "and set HF_HUB_OFFLINE=1 here",
            )
        return Finding("ok", "the Hub answers")


def _papers_files(config: Config) -> list[str]:
    """Return the paper's data files that this config would read from the Hub."""
    if config.data.dir:
        return []
    files = [hub.SENTEVAL] if any(name in STANDARD_TASKS for name in _task_names(config)) else []
    key = config.data_key
    if key in hub.PAPER_FILES and getattr(config.data, key) is None:
        files.append(hub.PAPER_FILES[key])
    return files


def _task_names(config: Config) -> list[str]:
    return list(dict.fromkeys([config.data.dev, *(config.eval.tasks or [])]))


def _url_of(file: str) -> str:
    return hf_hub_url(hub.PAPER_REPO, file, repo_type="dataset", revision=hub.PAPER_REVISION)


def data(config: Config, loader: Loader) -> Finding:
    """Read the data. The paper's files on the Hub are only looked for, since fetching them can take minutes."""
    files = _papers_files(config)
    found = [_look_for(file) for file in files]
    if not set(files) & set(hub.PAPER_FILES.values()):
        corpus = loader.corpus(config)
        found.append(f"{corpus.name} has {len(corpus):,} rows")
    for name in _task_names(config):
        is_from_the_hub = name in STANDARD_TASKS and not config.data.dir
        if not is_from_the_hub:
            task = loader.dev(config) if name == config.data.dev else loader.task(name, config)
            found.append(f"the task {task.name} has {len(task.gold):,} items")
    return Finding("ok", "; ".join(found))


def _look_for(file: str) -> str:
    if isinstance(try_to_load_from_cache(hub.PAPER_REPO, file, revision=hub.PAPER_REVISION, repo_type="dataset"), str):
        return f"{file} is in the cache"
    try:
        get_hf_file_metadata(_url_of(file), timeout=HUB_TIMEOUT_SECONDS)
    except Exception as error:
        cause = "it is not in the cache either" if constants.HF_HUB_OFFLINE else cause_on_the_hub(error)
        raise InputError(
            f"{file} cannot be fetched from the Hub ({cause}). {hub.instead_of(file)}, "
            "or run `simcse fetch` where there is a network"
        ) from error
    return f"{file} can be fetched"


def model(config: Config, loader: Loader) -> Finding:
    facts = loader.model(config.replace(device="cpu"))
    return Finding("ok", f"{config.model.name} has {facts.weights:,} weights, and {facts.pooler} pooling")


def _sample_ids(encoder: Encoder, config: Config) -> list[list[int]]:
    sentences = (hub.SAMPLE / "corpus.txt").read_text(encoding="utf-8").split("\n")
    return encoder.tokenize([text for text in sentences if text][:SENTENCES], config.train.max_length)


def steps(config: Config) -> Finding:
    encoder = models.load_encoder(config)
    precision = best_precision(encoder.device) if config.precision == "auto" else config.precision
    trainer, taken = Trainer(encoder, TrainSettings(max_steps=STEPS, precision=precision)), list[StepMetrics]()
    started = time.perf_counter()
    try:
        trainer.fit(repeat(PairBatch(_sample_ids(encoder, config))), on_metrics=taken.extend)
    except DivergedError as error:
        raise InputError(f"{error}, in {precision}. Try precision=fp32, or device=cpu") from error
    text = f"{STEPS} steps of {SENTENCES} sentences in {precision} took {time.perf_counter() - started:.1f} s"
    if matmul.library_for(encoder.device, encoder.hidden_size) == matmul.ONEDNN:
        text += ", with oneDNN for products in fp32"
    return Finding("ok", f"{text}; the last loss is {taken[-1].loss:.3g}")


def fast_pass(config: Config) -> Finding:
    """Check that without dropout, our pass gives the same embeddings and gradient as transformers'."""
    encoder = models.load_encoder(config.replace(dropout=config.dropout.replace(p=0.0))).train()
    if not encoder.fast:
        return Finding("skipped", "model.fast=false runs transformers' own pass")
    ids = _sample_ids(encoder, config)
    with matmul.fastest_in_training(encoder.device, encoder.hidden_size, "fp32"):
        ours = _embeddings_and_gradient(encoder, ids)
    encoder.fast = False
    stock = _embeddings_and_gradient(encoder, ids)
    errors = [float((a - b).norm() / b.norm()) for a, b in zip(ours, stock, strict=True)]
    text = f"differs from transformers' pass by {errors[0]:.0e} in the embeddings, and {errors[1]:.0e} in the gradient"
    if all(error < TOLERANCE for error in errors):
        return Finding("ok", text)
    return Finding("failed", f"{text}. Set model.fast=false on this device, and please report it with the block below")


def _embeddings_and_gradient(encoder: Encoder, ids: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
    encoder.zero_grad()
    z = encoder(ids)
    contrastive_loss(*z.chunk(2)).backward()
    gradient = torch.cat([weight.grad.flatten() for weight in encoder.parameters() if weight.grad is not None])
    return z.detach(), gradient
