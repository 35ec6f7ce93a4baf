"""The training loops that are compared. Each takes a turn for each step.

All get the same texts, model, head, loss, clipping, fused AdamW, precision, threads and allocator setting.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from experiments.bench import Columns
from experiments.bench.turns import Clock
from experiments.config.schema import Config
from experiments.inputs import models
from experiments.inputs.loader import Loader
from experiments.running.cell.training import set_up
from simcse_core.device.hardware import autocast
from simcse_core.model.dropout import configured_rates
from simcse_core.model.encoder import seeded_head


def ours(
    config: Config, user_folders: Sequence[Path], steps: int, variants: Sequence[dict[str, Any]], clock: Clock
) -> None:
    """Train as a cell does, so a turn includes augmenting and tokenising.

    Each batch gets one turn for each of the `variants`, which are changes to the settings.
    """
    with Loader(user_folders) as loader, set_up(config, loader.load(config)) as cell:
        trainer, settings = cell.trainer, cell.trainer.settings
        streams = [islice(cell.batches.after(0), steps) for _ in variants]
        for _ in range(steps):
            for changes, batches in zip(variants, streams, strict=True):
                trainer.objective.settings = replace(settings, **changes)
                clock.wait()
                loss, _norm = trainer.step(next(batches))
                clock.report(loss)


def plain(config: Config, batches: Sequence[Columns], clock: Clock) -> None:
    """Train with stock transformers as the authors' code does, with both views in one padded batch."""
    from transformers import AutoModel

    device, tokenizer = clock.device, models.load_tokenizer(config)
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

    for texts, _the_same in batches:
        clock.wait()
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
        clock.report(loss)


def of_peer(config: Config, batches: Sequence[Columns], clock: Clock) -> None:
    """Train with sentence-transformers' trainer, which a callback pauses between steps."""
    from transformers import TrainerCallback

    from experiments.bench.peer import Peer

    peer, loss_values = Peer(config, clock.device), []
    peer.loss.register_forward_hook(lambda _module, _inputs, value: loss_values.append(value.detach()))

    class Turns(TrainerCallback):
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            clock.wait()

        def on_step_end(self, *_: Any, **__: Any) -> None:
            clock.report(loss_values.pop())
            clock.wait()

    with TemporaryDirectory() as scratch:
        peer.train(batches, Turns(), scratch)
