"""Load the model that a config names, and check that it can do what the config asks."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from experiments.config.schema import Config
from experiments.inputs import pinning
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

log = logging.getLogger(__name__)

Templates = dict[TextRole, Template]


@dataclass(frozen=True)
class ModelFacts:
    """What only loading the model can tell."""

    pinned: pinning.Pinned
    pooler: Pooler
    head: Head
    own_head: bool
    max_tokens: int  # that are left for the text, once a template has its own
    width: int  # of an embedding
    hidden_size: int
    layers: int
    weights: int
    template: str | None
    has_any_template: bool  # that one, or one for queries or documents
    is_from_library: bool  # whether sentence-transformers saved it
    has_parts_elsewhere: bool  # in subfolders, or in the base of an adapter
    has_own_limit: bool  # whether it takes fewer tokens than its tokenizer would
    normalizes: bool
    changes_every_embedding: bool  # by truncating it, or by lower-casing its text


def pinned(config: Config) -> pinning.Pinned:
    return pinning.pin(config.model.name, config.model.revision, with_code=config.model.trust_remote_code)


def source(config: Config) -> Pretrained:
    return Pretrained(config.model.name, pinned(config).revision, config.model.trust_remote_code)


def lacks_a_pooler(config: Config) -> bool:
    """Whether the model records no pooler, and gets `cls` only because that is the paper's."""
    metadata = read_metadata(config.model.name, pinned(config).revision)
    return (metadata.maker, metadata.pooler) == ("unknown", "cls")


def load_tokenizer(config: Config) -> Any:
    """No weights are loaded, unless sentence-transformers has a say in how the model reads text."""
    metadata = read_metadata(config.model.name, pinned(config).revision, pooler_given=True)
    if metadata.maker == "sentence-transformers" or metadata.own_modules or metadata.lower_case:
        return load_encoder(config.replace(device="cpu")).templates[None].tokenizer
    return source(config).tokenizer()


def load_encoder(
    config: Config, warn: Callable[[str], None] = log.warning, only_scored: bool = False, is_fetched: bool = False
) -> Encoder:
    """Load a new copy of the model onto the device. With `is_fetched`, the Hub is not asked for its files again."""
    model, only_scored = config.model, only_scored or not config.is_trained
    encoder = Encoder.load(
        model.name,
        revision=pinned(config).revision,
        pooler=None if model.pooler == "auto" else model.pooler,
        head=None if model.head == "auto" else model.head,
        dropout=config.dropout.p,
        fast=model.fast,
        seed=config.seed,
        trained_head=only_scored,
        template=model.template,
        query_template=model.query_template,
        document_template=model.document_template,
        trust_remote_code=model.trust_remote_code,
        local_files_only=is_fetched,
    )
    for text in filter(None, [fallback_warning(config.device), *encoder.warnings]):
        warn(text)
    if model.lora.rank and not only_scored:
        encoder.add_lora(model.lora.rank, model.lora.alpha, model.lora.targets, config.seed)
    return encoder.to(pick_device(config.device))


def load_masked_lm(config: Config, encoder: Encoder) -> MaskedLM | None:
    """Load the head for the auxiliary loss, if `loss.mlm_weight` asks for that loss."""
    if not config.loss.mlm_weight:
        return None
    if encoder.maker == "sentence-transformers" and not source(config).is_a_whole_transformer():
        raise InputError(
            f"loss.mlm_weight needs a trained masked-language-model head, and {config.model.name} has none"
        )
    return MaskedLM(encoder, config.model.name, pinned(config).revision, config.model.trust_remote_code)


def warn_of_device(config: Config, warn: Callable[[str], None]) -> None:
    """Warn if a GPU cannot be used, or if a faster precision than our choice could."""
    if warning := fallback_warning(config.device):
        warn(warning)
    is_chosen_by_us = config.is_trained and config.precision == "auto"
    if is_chosen_by_us and (hint := faster_precision_hint(pick_device(device_or_cpu(config.device)))):
        warn(hint)


def inspect(config: Config, warn: Callable[[str], None], is_fetched: bool) -> tuple[ModelFacts, Templates]:
    """Load the model on the CPU, and refuse it now if it would fail at step 1 or at the end."""
    encoder = load_encoder(config.replace(device="cpu"), warn, is_fetched=is_fetched)
    if encoder.post is not None:
        raise InputError(f"{config.model.name} has whitening or a flow on top. Start from the model without it")
    load_masked_lm(config, encoder)
    if config.is_trained and config.train.layer_decay != 1:
        layers_of(encoder.backbone)
    has_flow_on_own = config.post.kind == "flow" and not config.post.pooler and encoder.pooler == "own"
    if has_flow_on_own or config.post.pooler == "own":
        raise InputError("post.pooler cannot be own, and a flow cannot be saved on that pooler. Name another")
    if config.post.kind != "none" and config.post.pooler:
        check_pooler(config.post.pooler, encoder.backbone, encoder.template)
    is_from_library = encoder.maker == "sentence-transformers"
    is_whole = not is_from_library or source(config).is_a_whole_transformer()
    has_own_limit = (
        is_from_library and is_whole and encoder.max_tokens < token_limit(encoder.backbone, source(config).tokenizer())
    )
    facts = ModelFacts(
        pinned=pinned(config),
        pooler=encoder.pooler,
        head=encoder.head_use,
        own_head=encoder.own_head,
        max_tokens=encoder.max_tokens - max(template.own_tokens for template in encoder.templates.values()),
        width=encoder.width,
        hidden_size=encoder.hidden_size,
        layers=getattr(encoder.backbone.config, "num_hidden_layers", 1),
        weights=sum(weight.numel() for weight in encoder.parameters()),
        template=encoder.template.text,
        has_any_template=any(template.text for template in encoder.templates.values()),
        is_from_library=is_from_library,
        has_parts_elsewhere=encoder.pooler == "own" or not is_whole,
        has_own_limit=has_own_limit,
        normalizes=encoder.normalizes,
        changes_every_embedding=encoder.width < encoder.pooled_width or encoder.lower_case,
    )
    return facts, encoder.templates
