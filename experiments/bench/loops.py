"""The training loops that are compared. Each runs in its own process, so that its peak memory is its own.

All get the same batches, model, head, loss, clipping, fused AdamW, precision, threads and allocator setting.
"""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil
import torch
from torch import nn

from experiments.config.schema import Config
from experiments.inputs import models
from experiments.running import process_setup
from simcse_core.device.hardware import autocast, pick_device
from simcse_core.inference.simcse import SimCSE
from simcse_core.model.dropout import configured_rates
from simcse_core.model.encoder import seeded_head
from simcse_core.training.objective import PairBatch
from simcse_core.training.trainer import Trainer

OURS, EQUAL_VIEWS, SAMPLED = "ours", "ours, equal views", "ours, sampled backward"
PLAIN, PEER = "plain transformers", "sentence-transformers"
SINGLE_SENTENCES = 40  # about this many are embedded one at a time


@dataclass(frozen=True)
class Work:
    config: Config  # with its `auto` values resolved
    batches: list[list[str]]
    dev_sentences: list[str]  # distinct, since only we would skip a repeat

    variants: dict[str, dict[str, Any]]  # of our step: the settings that each changes, by its name

    @property
    def single_sentences(self) -> list[str]:
        return self.dev_sentences[:: max(1, len(self.dev_sentences) // SINGLE_SENTENCES)]


class Turn(NamedTuple):
    """The measurement of one training step, or of one pass over the dev sentences."""

    seconds: float
    peak_bytes: int  # the process's peak memory so far
    loss: float | None  # None for a pass over the dev sentences


class Clock:
    """A loop's end of the pipe to the main process. It waits for its turn, and reports how long the turn took."""

    def __init__(self, pipe: Connection, device: torch.device) -> None:
        self.pipe, self.device, self.started = pipe, device, 0.0

    def wait(self) -> None:
        self.pipe.recv()
        self.started = time.perf_counter()

    def report(self, loss: torch.Tensor | None = None) -> None:
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        seconds = time.perf_counter() - self.started
        peak = torch.cuda.max_memory_allocated() if self.device.type == "cuda" else _peak_resident_bytes()
        self.pipe.send(Turn(seconds, peak, None if loss is None else loss.item()))

    def time_step(self, step: Callable[[list[str]], torch.Tensor], texts: list[str]) -> None:
        self.wait()
        self.report(step(texts))


def _peak_resident_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # whose ru_maxrss starts at the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def serve(name: str, work: Work, pipe: Connection) -> None:
    """Run the named loop in this process: its training steps, and then, if it can embed, passes over the dev set.

    Those alternate between the whole list at once, and some of its sentences one at a time.
    """
    process_setup.configure()
    if work.config.threads:
        torch.set_num_threads(work.config.threads)
    clock = Clock(pipe, pick_device(work.config.device))
    with suppress(EOFError):  # the main process has closed the pipe
        encode = {OURS: _ours, PLAIN: _plain, PEER: _peer}[name](work, clock)
        while encode:
            clock.wait()
            encode(work.dev_sentences)
            clock.report()
            clock.wait()
            for sentence in work.single_sentences:
                encode([sentence])
            clock.report()


def _ours(work: Work, clock: Clock) -> Callable[[list[str]], Any]:
    """Take a turn on each batch for each variant of the step."""
    encoder, settings = models.load_encoder(work.config), work.config.train_settings()
    trainer = Trainer(encoder, settings)

    def step(texts: list[str]) -> torch.Tensor:
        loss, _norm = trainer.step(PairBatch(encoder.tokenize(texts, work.config.train.max_length)))
        return loss

    for texts in work.batches:
        for changes in work.variants.values():
            trainer.objective.settings = replace(settings, **changes)
            clock.time_step(step, texts)
    model = SimCSE(
        work.config.model.name,
        clock.device,
        trust_remote_code=work.config.model.trust_remote_code,
        pooler=_name_in_simcse(work.config),
    )
    return model.encode


def _name_in_simcse(config: Config) -> str:
    return "cls_before_pooler" if config.model.pooler == "cls" else config.model.pooler


def _plain(work: Work, clock: Clock) -> None:
    """Train with stock transformers as the authors' code does, with both views in one padded batch."""
    from transformers import AutoModel

    config, device, tokenizer = work.config, clock.device, models.load_tokenizer(work.config)
    pinned = {"revision": config.model.revision, "trust_remote_code": config.model.trust_remote_code}
    rates = dict.fromkeys(configured_rates(models.source(config).config()), config.dropout.p)
    model = AutoModel.from_pretrained(config.model.name, **pinned, **rates).float()
    has_head = config.model.head != "none"
    head = nn.Sequential(seeded_head(model.config, config.seed), nn.Tanh()) if has_head else nn.Identity()
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.pad_token or tokenizer.eos_token, "right"

    def pool(states: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        if config.model.pooler == "mean":
            return (states * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return states[:, 0] if config.model.pooler == "cls" else states[range(len(states)), real.sum(1) - 1]

    parameters = list(nn.ModuleList([model, head]).to(device).train().parameters())
    optimizer = torch.optim.AdamW(parameters, config.train.lr, weight_decay=0.0, fused=True)

    def step(texts: list[str]) -> torch.Tensor:
        inputs = tokenizer(
            texts, padding=True, truncation=True, max_length=config.train.max_length, return_tensors="pt"
        )
        with autocast(device, config.train_settings().precision):
            twice = {key: x.repeat(2, 1).to(device) for key, x in inputs.items()}
            z = head(pool(model(**twice).last_hidden_state, twice["attention_mask"]))
        z1, z2 = nn.functional.normalize(z.float()).chunk(2)
        loss = nn.functional.cross_entropy(z1 @ z2.T / config.loss.temperature, torch.arange(len(z1), device=device))
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return loss

    for texts in work.batches:
        clock.time_step(step, texts)


def _peer(work: Work, clock: Clock) -> Callable[[list[str]], Any]:
    """Train with sentence-transformers' trainer, which a callback pauses between steps."""
    from transformers import TrainerCallback

    from experiments.bench.peer import Peer

    peer, loss_values = Peer(work.config, clock.device), []
    peer.loss.register_forward_hook(lambda _module, _inputs, value: loss_values.append(value.detach()))

    class Turns(TrainerCallback):
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            clock.wait()

        def on_step_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
            clock.report(loss_values.pop())
            if state.global_step < len(work.batches):
                clock.wait()

    with TemporaryDirectory() as scratch:
        peer.train(work.batches, Turns(), scratch)
    clock.pipe.poll(None)  # wait for this loop's turn, so that the others are idle while it tunes
    size = _best_batch_size(peer.encode, work.dev_sentences)
    return lambda sentences: peer.encode(sentences, size)


def _best_batch_size(encode: Callable[[Sequence[str], int], Any], sentences: Sequence[str]) -> int:
    """Find the fastest batch size on sentences of middling length, which need as little padding as the whole set."""
    middle = sorted(sentences, key=len)[len(sentences) // 2 :][:512]

    def seconds(size: int) -> float:
        started = time.perf_counter()
        encode(middle, size)
        return time.perf_counter() - started

    return min((32, 64, 128, 256), key=seconds)
