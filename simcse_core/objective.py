"""What a step minimises: the paper's contrastive loss or SBERT's classifier, with one encoder or two."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from simcse_core import gradient
from simcse_core.dropout import has_noise
from simcse_core.emulation import emulation
from simcse_core.encoder import Encoder, seeded_linear
from simcse_core.errors import InputError
from simcse_core.hardware import autocast, send
from simcse_core.loss import contrastive_loss, sbert_loss
from simcse_core.seeding import stream_seed
from simcse_core.settings import NLI_LABELS, TrainSettings
from simcse_core.tokens import TokenIds

if TYPE_CHECKING:
    from simcse_core.masked_lm import MaskedLM


@dataclass(frozen=True)
class PairBatch:
    """Token ids of N rows. With no positives, each anchor is its own positive, under another dropout mask."""

    anchors: Sequence[TokenIds]
    positives: Sequence[TokenIds] | None = None
    negatives: Sequence[TokenIds] | None = None  # N hard negatives, or several such columns one after another
    labels: Sequence[int] | None = None  # for SBERT: indexes into NLI_LABELS


class Objective(nn.Module):
    """Holds all that is trained. Of that, `encoder` alone is scored and saved."""

    def __init__(self, encoder: Encoder, settings: TrainSettings, masked_lm: "MaskedLM | None") -> None:
        super().__init__()
        if bool(settings.loss.mlm_weight) != (masked_lm is not None):
            raise InputError("Give a MaskedLM if, and only if, loss.mlm_weight is above zero")
        self.encoder, self.settings, self.masked_lm = encoder, settings, masked_lm
        self.partner = copy.deepcopy(encoder) if settings.encoders == 2 else None
        self.classifier = None
        if settings.loss.objective == "sbert":
            seed = stream_seed(settings.seed, "classifier")
            self.classifier = seeded_linear(3 * encoder.width, len(NLI_LABELS), 0.02, seed).to(encoder.device)
        self.noisy = has_noise(encoder.backbone)

    def backward(self, batch: PairBatch, step: int, scale: Tensor) -> Tensor:
        """Leave `scale` times the batch's gradient on the parameters of every process, and return the loss."""
        settings, n, device = self.settings, len(batch.anchors), self.encoder.device
        same_text_and_encoder = batch.positives is None and self.partner is None
        if settings.shared_mask and not same_text_and_encoder:
            raise InputError("Two different texts, or two encoders, cannot share a dropout mask")
        # Equal views need one pass: z2 is z1, and the gradient flows through both.
        equal_views = same_text_and_encoder and (settings.shared_mask or not self.noisy)
        second = [] if equal_views else batch.positives or batch.anchors
        sentences = [*batch.anchors, *second, *(batch.negatives or [])]

        def embed(rows: slice) -> Tensor:
            torch.manual_seed(stream_seed(settings.seed, "dropout", step, rows.start))
            with autocast(device, settings.precision):
                return self._embed(sentences[rows], anchors=max(0, n - rows.start))

        def loss_of(z: Tensor) -> Tensor:
            z1, z2, z3 = z.split([n, len(second), len(batch.negatives or [])])
            if self.classifier is None:
                return scale * contrastive_loss(z1, z1 if equal_views else z2, z3 if len(z3) else None, settings.loss)
            if batch.labels is None:
                raise InputError("The SBERT objective needs labelled pairs")
            return scale * sbert_loss(z1, z2, send(torch.tensor(batch.labels), device), self.classifier)

        blank = torch.zeros(len(sentences), self.encoder.width, device=device)
        with emulation(device, settings.precision):
            loss = gradient.backward(embed, loss_of, blank, settings.micro_batch_size)
            if self.masked_lm is not None:
                loss += self._masked_lm_backward(sentences, step, scale)
        # The classifier acts on the gathered embeddings, so every process has its whole gradient already.
        gradient.sum_across_processes(
            p for name, p in self.named_parameters() if p.requires_grad and not name.startswith("classifier.")
        )
        return loss / scale

    def _embed(self, sentences: Sequence[TokenIds], anchors: int) -> Tensor:
        """The first `anchors` of the sentences are anchors. With two encoders, the rest go through the other."""
        if self.partner is None:
            return self.encoder(sentences)
        of_anchors, of_candidates = self.encoder, self.partner
        if self.settings.scored_encoder == "positive":
            of_anchors, of_candidates = of_candidates, of_anchors
        sides = [(of_anchors, sentences[:anchors]), (of_candidates, sentences[anchors:])]
        return torch.cat([encoder(side) for encoder, side in sides if side])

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
