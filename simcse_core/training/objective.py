"""What a step minimises: a method's loss, with one encoder or two, and any auxiliary masked-language-model loss."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from simcse_core.device.hardware import autocast, to_device
from simcse_core.device.matmul import emulated_bf16, fastest_in_training
from simcse_core.errors import InputError
from simcse_core.methods.base import Method, Step
from simcse_core.model.dropout import attention_with_exact_dropout, has_noise
from simcse_core.model.encoder import Encoder
from simcse_core.model.tokens import TokenIds
from simcse_core.model.views import Role, View
from simcse_core.seeding import stream_seed
from simcse_core.settings import TrainSettings
from simcse_core.training import gradient, method_state, sampled_gradient
from simcse_core.training.embedder import Embedder
from simcse_core.training.hooks import Hooks

if TYPE_CHECKING:
    from simcse_core.training.masked_lm import MaskedLM


@dataclass(frozen=True)
class PairBatch:
    """Token ids of N rows. With no positives, each anchor is its own positive, under another dropout mask."""

    anchors: Sequence[TokenIds]
    positives: Sequence[TokenIds] | None = None
    negatives: Sequence[TokenIds] | None = None  # N hard negatives, or several such columns one after another
    labels: Sequence[int] | None = None  # indexes into NLI_LABELS, for a method that needs them
    texts: Sequence[str] | None = None  # the anchors, then any positives, then any negatives
    max_length: int | None = None  # where the texts were truncated, for a method that tokenises one again
    has_roles: bool = False  # the anchors were tokenised as queries, and all the others as documents
    false_negatives: np.ndarray | None = None  # see `Step`


class Objective(nn.Module):
    """Holds every module that is trained. Only `encoder` is scored and saved."""

    def __init__(self, encoder: Encoder, settings: TrainSettings, masked_lm: "MaskedLM | None", method: Method) -> None:
        super().__init__()
        if bool(settings.loss.mlm_weight) != (masked_lm is not None):
            raise InputError("Give a MaskedLM if, and only if, loss.mlm_weight is above zero")
        self.encoder, self.settings, self.masked_lm = encoder, settings, masked_lm
        self.hooks = Hooks(method, settings.seed, encoder.device)
        self.hooks.set_up(encoder, settings)  # before the copy, since it may change the encoder
        self.partner = copy.deepcopy(encoder) if settings.encoders == 2 else None
        self.method = method
        if settings.backward == "sampled" and (obstacle := self._obstacle_to_sampling()):
            raise InputError(f"train.backward=sampled cannot run {obstacle}. Set train.backward=exact")
        self.noisy = has_noise(encoder.backbone)
        self.last_step: Step | None = None  # kept for the method's `after_step`
        self.gradient_of_negatives: Tensor | None = None  # from the last batch that had hard negatives

    def _obstacle_to_sampling(self) -> str | None:
        """Name anything that keeps some of the views from being embedded again just as they were."""
        settings, encoder = self.settings, self.encoder
        changes_states = any(map(self.hooks.has, ("change_embeddings", "change_pooled")))
        obstacles = {
            "on a GPU, or in several processes": encoder.device.type != "cpu" or gradient.world()[1] > 1,
            "a model that has no padding-free pass": not encoder.skips_padding,
            "two encoders, or the pooler `own`": self.partner is not None or encoder.own_modules is not None,
            "a method that changes embeddings": changes_states or settings.cuts_off,
        }
        return next((name for name, is_present in obstacles.items() if is_present), None)

    def backward(self, batch: PairBatch, step: int, scale: Tensor) -> Tensor:
        """Leave `scale` times the batch's gradient on the parameters of every process, and return the loss."""
        settings, n, device = self.settings, len(batch.anchors), self.encoder.device
        embedder = Embedder(self.hooks, settings, step)
        same_input = batch.positives is None and self.partner is None and not embedder.changes_views
        if settings.shared_mask and not same_input:
            raise InputError("Two different views, or two encoders, cannot share a dropout mask")
        # Equal views need one pass: z2 is z1, and the gradient flows through both.
        one_pass = same_input and (settings.shared_mask or not self.noisy)
        anchors, positives, negatives = self._views_of(batch)
        views = [*anchors, *([] if one_pass else positives), *negatives]
        if embedder.changes_views:
            views = [embedder.change_tokens(view, row) for row, view in enumerate(views)]
        labels = None if batch.labels is None else to_device(torch.tensor(batch.labels), device)
        mask = None if batch.false_negatives is None else to_device(torch.from_numpy(batch.false_negatives), device)

        def embed(rows: slice) -> Tensor:
            torch.manual_seed(stream_seed(settings.seed, "dropout", step, rows.start))
            with autocast(device, settings.precision):
                sides = self._encoders_of(rows, anchors=n)
                return torch.cat([embedder.embed(encoder, views[part], part.start) for encoder, part in sides])

        def embed_some(rows: Sequence[int]) -> Tensor:
            torch.manual_seed(stream_seed(settings.seed, "dropout", step, 0))
            with autocast(device, settings.precision):
                return embedder.embed(self.encoder, [views[row] for row in rows], 0)

        def loss_of(z: Tensor) -> Tensor:
            z1, z2, z3 = z.split([n, 0 if one_pass else n, len(negatives)])
            embeddings = (z1, z1 if one_pass else z2, z3 if negatives else None)
            self.last_step = Step(step, *embeddings, labels, anchors, positives, negatives, settings.loss, mask)
            return scale * self.hooks.loss(self.last_step)

        blank = torch.zeros(len(views), self.encoder.width, device=device)
        attention = attention_with_exact_dropout(device) if self.noisy else nullcontext()
        library = fastest_in_training(device, self.encoder.hidden_size, settings.precision)
        with attention, library, emulated_bf16(device, settings.precision):
            if settings.backward == "sampled":
                lengths, seed = [len(view.ids) for view in views], stream_seed(settings.seed, "sampled views", step)
                loss = sampled_gradient.backward(embed_some, loss_of, blank, lengths, seed)
            else:
                loss = gradient.backward(embed, loss_of, blank, settings.micro_batch_size)
            if self.masked_lm is not None:
                loss += self._masked_lm_backward([view.ids for view in views], step, scale)
        if negatives and blank.grad is not None:
            self.gradient_of_negatives = blank.grad[-len(negatives) :]
        gradient.sum_across_processes(p for p in self.parameters() if p.requires_grad)
        return loss / scale

    @torch.no_grad()
    def state_changed_by_embedding(self, batch: PairBatch) -> list[str]:
        """List the method's attributes that embedding changes. There must be none, since it can run twice a step."""
        embedder, (anchors, positives, _) = Embedder(self.hooks, self.settings, 0), self._views_of(batch)
        views = [embedder.change_tokens(view, row) for row, view in enumerate([*anchors[:2], *positives[:2]])]
        before = method_state.fingerprints(self.method)
        embedder.embed(self.encoder, views, 0)
        return [name for name, after in method_state.fingerprints(self.method).items() if after != before.get(name)]

    @torch.no_grad()
    def after_step(self) -> None:
        """Let the method see the last batch again, now that the weights are updated."""
        step, self.last_step = self.last_step, None
        if step is not None and self.hooks.has("after_step"):
            z3 = None if step.z3 is None else step.z3.detach()
            self.hooks.after_step(replace(step, z1=step.z1.detach(), z2=step.z2.detach(), z3=z3), self.encoder)

    def _views_of(self, batch: PairBatch) -> tuple[list[View], list[View], list[View]]:
        texts, templates = iter(batch.texts or []), self.encoder.templates

        def column(role: Role, sentences: Sequence[TokenIds] | None) -> list[View]:
            template = templates[("query" if role == "anchor" else "document") if batch.has_roles else None]
            return [View(role, ids, template, next(texts, None), batch.max_length) for ids in sentences or []]

        anchors, positives = column("anchor", batch.anchors), column("positive", batch.positives)
        if not positives:
            positives = [replace(view, role="positive") for view in anchors]
        return anchors, positives, column("negative", batch.negatives)

    def _encoders_of(self, rows: slice, anchors: int) -> list[tuple[Encoder, slice]]:
        """With two encoders, the batch's first `anchors` rows go through one, and the rest through the other."""
        if self.partner is None:
            return [(self.encoder, rows)]
        anchor_encoder, candidate_encoder = self.encoder, self.partner
        if self.settings.scored_encoder == "positive":
            anchor_encoder, candidate_encoder = candidate_encoder, anchor_encoder
        sides = [
            (anchor_encoder, slice(rows.start, min(rows.stop, anchors))),
            (candidate_encoder, slice(max(rows.start, anchors), rows.stop)),
        ]
        return [(encoder, part) for encoder, part in sides if part.start < part.stop]

    def _masked_lm_backward(self, sentences: Sequence[TokenIds], step: int, scale: Tensor) -> Tensor:
        assert self.masked_lm is not None
        settings, total = self.settings, torch.zeros_like(scale)
        seed = stream_seed(settings.seed, "masked_lm", step)
        terms = self.masked_lm(sentences, settings.loss.mlm_rate, seed, settings.micro_batch_size)
        while True:  # not a `for` loop, since only the forward pass of each term may run under autocast
            with autocast(self.encoder.device, settings.precision):
                term = next(terms, None)
            if term is None:
                return gradient.summed(total)
            weighted = scale * settings.loss.mlm_weight * term
            weighted.backward()
            total += weighted.detach()
