"""The model that a config names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from experiments.config.schema import Config
from experiments.inputs import pinning
from experiments.inputs.memo import Memo
from simcse_core.device.hardware import device_or_cpu, fallback_warning, faster_precision_hint, pick_device
from simcse_core.errors import InputError
from simcse_core.model.encoder import Encoder, token_limit
from simcse_core.model.metadata import read_metadata
from simcse_core.model.pooling import check_pooler
from simcse_core.model.pretrained import Pretrained
from simcse_core.model.templates import Template
from simcse_core.settings import Head, Pooler, TextRole
from simcse_core.training.masked_lm import MaskedLM
from simcse_core.training.parameter_groups import layers_of


@dataclass(frozen=True)
class ModelFacts:
    """What only loading the model can tell."""

    pooler: Pooler
    head: Head
    own_head: bool
    fast: bool
    max_tokens: int  # beside a template's own
    width: int  # of an embedding
    hidden_size: int
    layers: int
    weights: int
    template: str | None
    templates: dict[TextRole, Template]
    is_from_library: bool  # of sentence-transformers
    has_parts_elsewhere: bool  # in subfolders, or in the base of an adapter
    has_own_limit: bool  # on tokens, below its tokenizer's
    normalizes: bool
    changes_every_embedding: bool  # by truncating it, or by lower-casing its text


class Models:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.warn = warn
        self._facts = Memo[ModelFacts]()
        self._tokenizers = Memo[Any]()
        self._fetched: set[tuple[pinning.Pinned, bool]] = set()  # for which the Hub need not be asked again

    def pinned(self, config: Config) -> pinning.Pinned:
        return pinning.pin(config.model.name, config.model.revision, with_code=config.model.trust_remote_code)

    def source(self, config: Config) -> Pretrained:
        return Pretrained(config.model.name, self.pinned(config).revision, config.model.trust_remote_code)

    def tokenizer(self, config: Config) -> Any:
        """No weights are loaded for it, unless sentence-transformers has a say in how the model reads text."""

        def load() -> Any:
            origin = read_metadata(config.model.name, self.pinned(config).revision, pooler_given=True)
            if origin.maker == "sentence-transformers" or origin.own_modules or origin.lower_case:
                return self.facts(config.replace(device="cpu")).templates[None].tokenizer
            return self.source(config).tokenizer()

        return self._tokenizers.get([self.pinned(config), config.model.trust_remote_code], load)

    def encoder(self, config: Config, trained_head: bool = False) -> Encoder:
        """A fresh copy of the model, on the device."""
        model = config.model
        files = (self.pinned(config), model.trust_remote_code)
        encoder = Encoder.load(
            model.name,
            revision=self.pinned(config).revision,
            pooler=None if model.pooler == "auto" else model.pooler,
            head=None if model.head == "auto" else model.head,
            dropout=config.dropout.p,
            fast=model.fast,
            seed=config.seed,
            trained_head=trained_head or not config.is_trained,
            template=model.template,
            query_template=model.query_template,
            document_template=model.document_template,
            trust_remote_code=model.trust_remote_code,
            local_files_only=files in self._fetched,
        )
        self._fetched.add(files)
        self._warn_of_fallback(config)
        for text in encoder.warnings:
            self.warn(text)
        if model.lora.rank and config.is_trained and not trained_head:
            encoder.add_lora(model.lora.rank, model.lora.alpha, model.lora.targets, config.seed)
        return encoder.to(pick_device(config.device))

    def _warn_of_fallback(self, config: Config) -> None:
        if warning := fallback_warning(config.device):
            self.warn(warning)

    def masked_lm(self, config: Config, encoder: Encoder) -> MaskedLM | None:
        if not config.loss.mlm_weight:
            return None
        if encoder.maker == "sentence-transformers" and not self.source(config).is_a_whole_transformer():
            raise InputError(
                f"loss.mlm_weight needs a trained masked-language-model head, and {config.model.name} has none"
            )
        return MaskedLM(encoder, config.model.name, self.pinned(config).revision, config.model.trust_remote_code)

    def facts(self, config: Config) -> ModelFacts:
        self._warn_of_fallback(config)
        is_chosen_by_us = config.is_trained and config.precision == "auto"
        if is_chosen_by_us and (hint := faster_precision_hint(pick_device(device_or_cpu(config.device)))):
            self.warn(hint)
        post_pooler = [config.post.kind, config.post.pooler]
        uses = [bool(config.loss.mlm_weight), config.is_trained, post_pooler, config.train.layer_decay != 1]
        key = [self.pinned(config), config.model.model_dump(), uses]
        return self._facts.get(key, lambda: self._inspect(config))

    def _inspect(self, config: Config) -> ModelFacts:
        encoder = self.encoder(config.replace(device="cpu"))
        if encoder.post is not None:
            raise InputError(f"{config.model.name} has whitening or a flow on top. Start from the model without it")
        if config.loss.mlm_weight:
            self.masked_lm(config, encoder)  # a model that lacks the head for it is refused now, not at step 1
        if config.is_trained and config.train.layer_decay != 1:
            layers_of(encoder.backbone)  # and so is one whose layers cannot be found
        has_flow_on_own = config.post.kind == "flow" and not config.post.pooler and encoder.pooler == "own"
        if has_flow_on_own or config.post.pooler == "own":
            raise InputError("post.pooler cannot be own, and a flow cannot be saved on that pooler. Name another")
        if config.post.kind != "none" and config.post.pooler:
            check_pooler(config.post.pooler, encoder.backbone, encoder.template)
        is_from_library = encoder.maker == "sentence-transformers"
        is_whole = not is_from_library or self.source(config).is_a_whole_transformer()
        return ModelFacts(
            pooler=encoder.pooler,
            head=encoder.head_use,
            own_head=encoder.own_head,
            fast=encoder.fast,
            max_tokens=encoder.max_tokens - max(template.own_tokens for template in encoder.templates.values()),
            width=encoder.width,
            hidden_size=encoder.hidden_size,
            layers=getattr(encoder.backbone.config, "num_hidden_layers", 1),
            weights=sum(weight.numel() for weight in encoder.parameters()),
            template=encoder.template.text,
            templates=encoder.templates,
            is_from_library=is_from_library,
            has_parts_elsewhere=encoder.pooler == "own" or not is_whole,
            has_own_limit=is_from_library and is_whole and self._has_own_limit(config, encoder),
            normalizes=encoder.normalizes,
            changes_every_embedding=encoder.width < encoder.pooled_width or encoder.lower_case,
        )

    def _has_own_limit(self, config: Config, encoder: Encoder) -> bool:
        return encoder.max_tokens < token_limit(encoder.backbone, self.source(config).tokenizer())
