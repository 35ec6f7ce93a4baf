"""The model that a config names."""

from dataclasses import dataclass
from typing import Any

from transformers import AutoTokenizer

from experiments.config.schema import Config
from experiments.planning.inputs import pinning
from experiments.planning.inputs.memo import Memo
from simcse_core.encoder import Encoder
from simcse_core.errors import InputError
from simcse_core.hardware import pick_device
from simcse_core.masked_lm import MaskedLM
from simcse_core.settings import Head, Pooler


@dataclass(frozen=True)
class ModelFacts:
    """What only loading the model can tell."""

    pooler: Pooler
    head: Head
    own_head: bool
    fast: bool
    max_tokens: int
    width: int


class Models:
    def __init__(self) -> None:
        self._facts = Memo[ModelFacts]()

    def pinned(self, config: Config) -> pinning.Pinned:
        return pinning.pin(config.model.name, config.model.revision)

    def tokenizer(self, config: Config) -> Any:
        return AutoTokenizer.from_pretrained(config.model.name, revision=self.pinned(config).revision)

    def encoder(self, config: Config, trained_head: bool = False) -> Encoder:
        """A fresh copy of the model, on the device."""
        model = config.model
        return Encoder.load(
            model.name,
            revision=self.pinned(config).revision,
            pooler=None if model.pooler == "auto" else model.pooler,
            head=None if model.head == "auto" else model.head,
            dropout=config.dropout.p,
            fast=model.fast,
            seed=config.seed,
            trained_head=trained_head or not config.is_trained,
        ).to(pick_device(config.device))

    def masked_lm(self, config: Config, encoder: Encoder) -> MaskedLM | None:
        if not config.loss.mlm_weight:
            return None
        return MaskedLM(encoder, config.model.name, self.pinned(config).revision)

    def facts(self, config: Config) -> ModelFacts:
        key = [self.pinned(config), config.model.model_dump(), bool(config.loss.mlm_weight), config.is_trained]
        return self._facts.get(key, lambda: self._inspect(config))

    def _inspect(self, config: Config) -> ModelFacts:
        encoder = self.encoder(config.replace(device="cpu"))
        if encoder.post is not None:
            raise InputError(f"{config.model.name} has whitening or a flow on top. Start from the model without it")
        if config.loss.mlm_weight:
            self.masked_lm(config, encoder)  # a model that lacks the head for it is refused now, not at step 1
        return ModelFacts(
            encoder.pooler, encoder.head_use, encoder.own_head, encoder.fast, encoder.max_tokens, encoder.width
        )
