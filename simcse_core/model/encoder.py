"""A Hugging Face encoder with a template, a pooler and the paper's head: token ids in, one vector a sentence out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch
from torch import Tensor, nn

from simcse_core.device.hardware import to_device
from simcse_core.device.matmul import fastest_in_scoring
from simcse_core.errors import InputError, check_choice, first_line
from simcse_core.model import lora, packed, pooling, post, saving
from simcse_core.model.batching import embed_in_batches, embed_in_parts, groups_by_length
from simcse_core.model.dropout import configured_rates
from simcse_core.model.loading import Choices, LoadedModel
from simcse_core.model.metadata import Maker
from simcse_core.model.pretrained import Pretrained
from simcse_core.model.sentence_transformer import OwnModules
from simcse_core.model.substitutes import CheapTraining, fuse_activations
from simcse_core.model.templates import Template
from simcse_core.model.tokens import TokenIds, Tokens
from simcse_core.seeding import stream_seed
from simcse_core.settings import AVERAGED_LAYERS, POOLER_ALIASES, Head, Pooler, TextRole


def seeded_linear(inputs: int, outputs: int, std: float, seed: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=std, generator=torch.Generator().manual_seed(seed))
    nn.init.zeros_(layer.bias)
    return layer


def seeded_head(config: Any, seed: int, width: int | None = None) -> nn.Linear:
    """Draw the head's linear layer for a backbone with this config. Every arm gets the same one at one seed."""
    std, width = getattr(config, "initializer_range", 0.02), width or config.hidden_size
    return seeded_linear(width, width, std, stream_seed(seed, "head"))


def token_limit(backbone: Any, tokenizer: Any) -> int:
    """Return the longest input that the model takes: the tokenizer's limit, or the number of positions if lower."""
    positions = getattr(backbone.config, "max_position_embeddings", None) or 0
    if positions <= 0:  # T5 and XLNet have relative positions, and were trained on 512 tokens
        positions = 512
    return min(tokenizer.model_max_length, positions - packed.first_position(backbone))


class Encoder(nn.Module):
    def __init__(
        self,
        backbone: Any,
        tokenizer: Any,
        pooler: Pooler = "cls",
        head: Head = "train",
        fast: bool = True,
        seed: int = 0,
        template: str | None = None,
        query_template: str | None = None,
        document_template: str | None = None,
        own_modules: OwnModules | None = None,
        normalizes: bool = False,
        truncate_dim: int | None = None,
    ) -> None:
        """A query or a document with no template of its own gets `template`. `Metadata` explains the last three."""
        super().__init__()
        check_choice("head", head, get_args(Head))
        config = backbone.config
        self.backbone, self.tokenizer, self.own_modules = backbone, tokenizer, own_modules
        texts = {None: template, "query": query_template or template, "document": document_template or template}
        self.templates: dict[TextRole, Template] = {
            role: Template(tokenizer, texts[role], self.max_tokens, role) for role in (None, "query", "document")
        }
        pooling.check_templates(pooler, backbone, list(self.templates.values()))
        if own_modules and not all(template.is_prefix for template in self.templates.values()):
            raise InputError("Under the pooler `own`, a template can only be a prefix, as in `query: {text}`")
        self.pooler: Pooler = pooler
        self.head_use: Head = head
        self.fast = fast  # false runs transformers' own pass, just as it comes
        if fast:
            fuse_activations(backbone)
        self.stock_rates = configured_rates(config)  # the dropout rates that the backbone came with
        self.has_lora = False
        self._freeze_next_sentence_layer()

        # A sentence-transformers model may bring these settings, and they are saved with it.
        self.normalizes, self.truncate_dim, self.lower_case = normalizes, truncate_dim, False
        self.st_settings: dict[str, Any] = {}
        self.maker: Maker = "unknown"

        self.hidden_size: int = config.hidden_size
        self.pooled_width = self._width_of_own_modules() if own_modules else self.hidden_size
        self.head = None if head == "none" else seeded_head(config, seed, self.pooled_width)
        self.own_head = False  # whether the head came with the model, and was not drawn at random
        self.post: nn.Linear | post.Flow | None = None  # whitening or a flow, applied at test time
        self.warnings: list[str] = []  # from loading

    @torch.no_grad()
    def _width_of_own_modules(self) -> int:
        return self.eval().pool(self.tokenize(["a"])).shape[1]

    def _freeze_next_sentence_layer(self) -> None:
        if isinstance(getattr(self.backbone, "pooler", None), nn.Module):
            self.backbone.pooler.requires_grad_(False)  # none of our poolers reads it

    @classmethod
    def load(
        cls,
        name: str,
        *,
        revision: str | None = None,
        pooler: Pooler | None = None,
        head: Head | None = None,
        dropout: float | None = None,
        fast: bool = True,
        seed: int = 0,
        trained_head: bool = False,
        template: str | None = None,
        query_template: str | None = None,
        document_template: str | None = None,
        trust_remote_code: bool = False,
        local_files_only: bool = False,
    ) -> Self:
        """Load a Hub model or a folder, in fp32.

        The pooler, head and templates default to those that the model was trained for, or else to [CLS] with a head in
        training, and no template. The template "{text}" removes the model's own.

        `dropout` replaces every dropout rate. A head that the model lacks is drawn from `seed`; with `trained_head`,
        a head that is kept must be the model's own. With `local_files_only`, transformers reads its cache and does not
        ask the Hub.
        """
        templates: dict[TextRole, str | None] = {None: template, "query": query_template, "document": document_template}
        choices = Choices(POOLER_ALIASES.get(str(pooler), pooler), head, templates)
        model = LoadedModel(Pretrained(name, revision, trust_remote_code, local_files_only), choices, dropout)
        if model.st_model:
            if model.metadata.maker == "sentence-transformers":
                cls._check_matches_st(model, fast)
            model.st_model.model[0].model = model.backbone  # from here on, both use one copy of the weights

        encoder = cls(**model.encoder_arguments(choices), fast=fast, seed=seed)
        encoder.maker, encoder.lower_case = model.metadata.maker, model.metadata.lower_case
        encoder.stock_rates, encoder.st_settings = model.stock_rates, model.st_settings()
        for module in encoder.modules():
            if dropout is not None and isinstance(module, nn.Dropout):
                module.p = dropout
        with model.source.loading():
            needs_own_head = trained_head and encoder.head_use == "keep"
            if encoder.head is not None and (weights := model.head_weights(encoder.pooler, needs_own_head)) is not None:
                encoder.head.load_state_dict(weights)
                encoder.own_head = True
            encoder.post = model.load_post(encoder.pooler, encoder.head_use, encoder.template.text)
        encoder.warnings = model.warnings(encoder.head_use)
        return encoder.eval()

    @classmethod
    def _check_matches_st(cls, model: LoadedModel, fast: bool) -> None:
        """sentence-transformers has more settings than could be checked one by one, so compare the embeddings."""
        assert model.st_model
        try:
            as_saved = cls(**model.encoder_arguments(Choices(head="none")), fast=fast)
            difference = model.st_model.difference_from(as_saved.templates, as_saved.encode)
        except ValueError as error:  # from either side, as from a Router with no default route
            difference = f"we cannot run it as sentence-transformers does ({first_line(error)})"
        if difference:
            raise model.not_trainable(difference)

    def save(self, folder: Path) -> None:
        """Write a folder that transformers and sentence-transformers load, with this pooling and head."""
        saving.save(self, lora.merged(self.backbone) if self.has_lora else self.backbone, folder)

    def add_lora(
        self, rank: int, alpha: float | None = None, targets: Sequence[str] | None = None, seed: int = 0
    ) -> None:
        """Freeze the backbone, so that only low-rank updates of it and the head are trained."""
        lora.add(self.backbone, rank, alpha, targets, stream_seed(seed, "lora"))
        self.has_lora = True
        self._freeze_next_sentence_layer()

    def replace_pooler(self, pooler: Pooler) -> None:
        """Change the pooler, and drop the head and everything else that followed the old one."""
        self.pooler, self.head, self.head_use, self.pooled_width = pooler, None, "none", self.hidden_size
        self.own_modules, self.normalizes, self.truncate_dim = None, False, None

    @property
    def skips_padding(self) -> bool:
        return self.fast and packed.can_run(self.backbone)

    @property
    def template(self) -> Template:
        """The template of a text that is neither a query nor a document."""
        return self.templates[None]

    @property
    def has_roles(self) -> bool:
        """Whether a query or a document can get another embedding than any other text does."""
        return self.own_modules is not None or len({template.text for template in self.templates.values()}) > 1

    @property
    def width(self) -> int:
        """The size of an embedding, before any whitening."""
        return min(self.pooled_width, self.truncate_dim or self.pooled_width)

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    @property
    def max_tokens(self) -> int:
        return token_limit(self.backbone, self.tokenizer)

    def tokenize(self, texts: Sequence[str], max_length: int | None = None) -> list[list[int]]:
        return self.template.tokenize(texts, max_length)

    def count_cut(self, texts: Sequence[str], role: TextRole = None) -> int:
        return self.templates[role].count_cut(texts)

    def forward(self, sentences: Sequence[TokenIds], template: Template | None = None) -> Tensor:
        return self._after_pooler(self.pool(sentences, template=template))

    def _after_pooler(self, pooled: Tensor) -> Tensor:
        z = self.through_head(pooled)
        if self.training:
            return z
        z = (nn.functional.normalize(z) if self.normalizes else z)[:, : self.truncate_dim]  # ST also normalises first
        return z if self.post is None else self.post(z)

    def pool(
        self,
        sentences: Sequence[TokenIds],
        positions: Sequence[Sequence[int]] | None = None,
        change: pooling.Change | None = None,
        template: Template | None = None,
    ) -> Tensor:
        """Return [B, H], before the head. `change` is applied to the embedding layer's output.

        Only the pooler `own` needs to know the sentences' `template`, since it may leave a prompt out.
        """
        if self.skips_padding or not (self.fast and self.training and self.device.type == "cpu"):
            return self._pool(sentences, positions, change, template)
        # Any other model pads less in groups of similar length. `change` has to see the whole batch at once.
        groups = [list(range(len(sentences)))] if change else groups_by_length(sentences)
        with CheapTraining():
            pooled = [
                self._pool([sentences[i] for i in rows], positions and [positions[i] for i in rows], change, template)
                for rows in groups
            ]
        return torch.cat(pooled)[np.argsort(np.concatenate(groups))]

    def _pool(
        self,
        sentences: Sequence[TokenIds],
        positions: Sequence[Sequence[int]] | None,
        change: pooling.Change | None,
        template: Template | None,
    ) -> Tensor:
        tokens, pad_id = Tokens(sentences, self.device, positions, self.max_tokens), self.tokenizer.pad_token_id
        if self.own_modules is not None:
            states = pooling.padded_states(self.backbone, tokens, self.skips_padding, change, pad_id)
            return self.own_modules(states, tokens.stock_inputs(pad_id), template or self.template)
        indexes = self._pooled_token_indexes(sentences, tokens, self.pooler)
        if self.skips_padding:
            return pooling.pool_packed(self.backbone, tokens, self.pooler, indexes, change)
        return pooling.pool_stock(self.backbone, tokens, self.pooler, indexes, change, pad_id)

    def _pooled_token_indexes(self, sentences: Sequence[TokenIds], tokens: Tokens, pooler: Pooler) -> Tensor | None:
        """Return the index, among all the batch's tokens, of the one that each sentence is pooled from, if any."""
        if pooler in AVERAGED_LAYERS:
            return None
        if pooler == "cls":
            return tokens.starts
        within = [len(ids) - 1 if pooler == "last" else self.template.index_of_mask(ids) for ids in sentences]
        return tokens.starts + to_device(torch.tensor(within), self.device)

    def through_head(self, z: Tensor) -> Tensor:
        """Apply the head, and return fp32. At test time, only a head that is kept is applied."""
        if self.head is not None and (self.training or self.head_use == "keep"):
            z = self.head(z).tanh()
        return z[:, : self.truncate_dim].float() if self.training else z.float()

    def encode(
        self, texts: Sequence[str], max_length: int | None = None, role: TextRole = None, batch_size: int | None = None
    ) -> np.ndarray:
        """Return test-time embeddings, [len(texts), H] in fp32. They have unit length only if the model normalises."""
        template = self.templates[role]
        return embed_in_parts(
            texts, lambda part: self.encode_ids(template.tokenize(part, max_length), batch_size, role)
        )

    def encode_ids(
        self, sentences: Sequence[TokenIds], batch_size: int | None = None, role: TextRole = None
    ) -> np.ndarray:
        """Like `encode`, for token ids."""
        if not len(sentences):
            return np.empty((0, getattr(self.post, "out_features", self.width)), np.float32)
        return self.encode_on_device(sentences, batch_size, role).cpu().numpy()

    def encode_on_device(
        self, sentences: Sequence[TokenIds], batch_size: int | None = None, role: TextRole = None
    ) -> Tensor:
        """Like `encode_ids`, but leave the embeddings where they are computed."""
        with self._at_test_time():
            return embed_in_batches(
                sentences, partial(self, template=self.templates[role]), self.device.type, batch_size
            )

    def encode_by_each(self, texts: Sequence[str], poolers: Sequence[Pooler]) -> np.ndarray:
        """Return [len(texts), len(poolers), H] from one pass. `finish` turns one pooler's output into embeddings."""

        def pool(sentences: Sequence[TokenIds]) -> Tensor:
            tokens = Tokens(sentences, self.device, max_tokens=self.max_tokens)
            indexes = {pooler: self._pooled_token_indexes(sentences, tokens, pooler) for pooler in poolers}
            return pooling.pool_each(self.backbone, tokens, indexes, self.skips_padding, self.tokenizer.pad_token_id)

        def embed(part: Sequence[str]) -> np.ndarray:
            return embed_in_batches(self.tokenize(part), pool, self.device.type).cpu().numpy()

        with self._at_test_time():
            return embed_in_parts(texts, embed)

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """Apply what follows the pooler at test time: a head that is kept, and whitening or a flow."""
        with self._at_test_time(), torch.no_grad():
            return self._after_pooler(torch.as_tensor(pooled, device=self.device)).cpu().numpy()

    @contextmanager
    def _at_test_time(self) -> Iterator[None]:
        was_training = self.training
        if was_training:  # each switch visits every module, which would be much of the time for one sentence
            self.eval()
        try:
            with fastest_in_scoring(self.device, self.hidden_size):
                yield
        finally:
            if was_training:
                self.train()
