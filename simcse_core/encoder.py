"""A Hugging Face encoder with a template, a pooler and the paper's head: token ids in, one vector a sentence out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from simcse_core import export, lora, packed, pooling, post
from simcse_core.batching import embed_in_batches, embed_in_parts
from simcse_core.dropout import configured_rates
from simcse_core.errors import InputError, check_choice
from simcse_core.hardware import send
from simcse_core.matmul import fastest_library
from simcse_core.model_files import changed_weights
from simcse_core.origins import Origin, find_file, origin_of
from simcse_core.pretrained import Pretrained
from simcse_core.seeding import stream_seed
from simcse_core.settings import AVERAGED_LAYERS, Head, Pooler
from simcse_core.templates import Template
from simcse_core.tokens import TokenIds, Tokens


def seeded_linear(inputs: int, outputs: int, std: float, seed: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=std, generator=torch.Generator().manual_seed(seed))
    nn.init.zeros_(layer.bias)
    return layer


def seeded_head(config: Any, seed: int) -> nn.Linear:
    """The head's layer for a backbone with this config. Every arm gets the same one at one seed."""
    std = getattr(config, "initializer_range", 0.02)
    return seeded_linear(config.hidden_size, config.hidden_size, std, stream_seed(seed, "head"))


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
    ) -> None:
        super().__init__()
        check_choice("head", head, get_args(Head))
        config = backbone.config
        self.backbone, self.tokenizer = backbone, tokenizer
        self.template = Template(tokenizer, template, self.max_tokens)
        pooling.check_pooler(pooler, backbone, self.template)
        self.pooler: Pooler = pooler
        self.head_use: Head = head
        self.fast = fast and packed.can_run(backbone)
        self.stock_rates = configured_rates(config)
        self.has_lora = False
        self._freeze_unread_layer()
        self.width: int = config.hidden_size
        self.head = None if head == "none" else seeded_head(config, seed)
        self.own_head = False  # whether the head came with the model, and was not drawn
        self.post: nn.Linear | post.Flow | None = None  # whitening or a flow, applied at test time
        self.warnings: list[str] = []  # what a user should know of how it was loaded

    def _freeze_unread_layer(self) -> None:
        if isinstance(getattr(self.backbone, "pooler", None), nn.Module):
            self.backbone.pooler.requires_grad_(False)  # BERT's next-sentence layer, which no pooler here reads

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
        trust_remote_code: bool = False,
        local_files_only: bool = False,
    ) -> Self:
        """Load a Hub model or a folder, in fp32.

        The pooler, head and template default to those that the model was trained for, or else to [CLS] with a head in
        training, and no template. The template "{text}" is none.
        `dropout` replaces every dropout rate. A head that the model lacks is drawn from `seed`; with `trained_head`,
        a head that is kept must be the model's own. With `local_files_only`, transformers reads its cache and does not
        ask the Hub.
        """
        source = Pretrained(name, revision, trust_remote_code, local_files_only)
        config, tokenizer = source.config(), source.tokenizer()
        stock_rates = configured_rates(config)
        if dropout is not None:  # before the build: some architectures leave out a dropout whose rate is zero
            config.update(dict.fromkeys(stock_rates, float(dropout)))
        backbone, has_pooler = source.backbone(config, tokenizer)
        for module in backbone.modules():
            if dropout is not None and isinstance(module, nn.Dropout):
                module.p = dropout
        origin = origin_of(name, revision, pooler_given=pooler is not None)
        if not (pooler := pooler or origin.pooler):
            raise InputError(
                f"{name} has pooling that only sentence-transformers has. Choose a pooler to train it with"
            )
        template = origin.template if template is None else template
        encoder = cls(backbone, tokenizer, pooler, head or _default_head(origin, pooler), fast, seed, template)
        encoder.stock_rates, encoder.warnings = stock_rates, source.warnings
        with source.loading():
            encoder._load_own_layers(name, revision, origin, trained_head, has_pooler)
        if origin.maker == "us" and Path(name).is_dir() and (changed := changed_weights(Path(name))):
            encoder.warnings.append(
                f"{Path(name, changed)} is not as it was saved. If you did not change it, it is damaged"
            )
        return encoder.eval()

    def _load_own_layers(
        self, name: str, revision: str | None, origin: Origin, trained: bool, has_pooler: bool
    ) -> None:
        """The head, and the whitening or flow, that the model was saved with."""
        keeps_head = self.head_use == "keep"
        required = trained and keeps_head
        if self.head is not None:
            dense = getattr(getattr(self.backbone, "pooler", None), "dense", None) if has_pooler else None
            authors_kept_it = origin.maker == "authors" and origin.head == "keep"
            if origin.maker == "us" and origin.head != "none":
                self.head.load_state_dict(load_file(str(find_file(name, export.HEAD_WEIGHTS, revision))))
                self.own_head = True
            elif dense and origin.maker != "us" and (required or authors_kept_it):
                self.head.load_state_dict(dense.state_dict())  # where the authors' checkpoints keep it
                self.own_head = True
            elif required:
                raise InputError(f"{name} has no trained head to keep: use it without one")
        as_saved = (origin.pooler, origin.template, origin.head == "keep")
        pooled_as_saved = (self.pooler, self.template.text, keeps_head) == as_saved
        if origin.post and pooled_as_saved:  # on other embeddings than it was fitted on, it would be wrong
            self.post = post.from_shape(**origin.post)
            self.post.load_state_dict(load_file(str(find_file(name, export.POST_WEIGHTS, revision))))

    def save(self, folder: Path) -> None:
        """Write a folder that transformers and sentence-transformers load, with this pooling and head."""
        export.save(self, lora.merged(self.backbone) if self.has_lora else self.backbone, folder)

    def add_lora(
        self, rank: int, alpha: float | None = None, targets: Sequence[str] | None = None, seed: int = 0
    ) -> None:
        """From now on only low-rank updates of the backbone are trained, with the head."""
        lora.add(self.backbone, rank, alpha, targets, stream_seed(seed, "lora"))
        self.has_lora = True
        self._freeze_unread_layer()

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    @property
    def max_tokens(self) -> int:
        """The longest input that the model has positions for."""
        positions = getattr(self.backbone.config, "max_position_embeddings", None) or 0
        if positions <= 0:  # T5 and XLNet have relative positions, and were trained on 512 tokens
            positions = 512
        return min(self.tokenizer.model_max_length, positions - packed.first_position(self.backbone))

    def tokenize(self, texts: Sequence[str], max_length: int | None = None) -> list[list[int]]:
        return self.template.tokenize(texts, max_length)

    def forward(self, sentences: Sequence[TokenIds]) -> Tensor:
        return self._after_pooler(self.pool(sentences))

    def _after_pooler(self, pooled: Tensor) -> Tensor:
        z = self.through_head(pooled)
        return z if self.post is None or self.training else self.post(z)

    def pool(
        self,
        sentences: Sequence[TokenIds],
        positions: Sequence[Sequence[int]] | None = None,
        change: pooling.Change | None = None,
    ) -> Tensor:
        """[B, H], before the head. `change` is applied to the embedding layer's output."""
        tokens = Tokens(sentences, self.device, positions, self.max_tokens)
        at = self._pooled_tokens(sentences, tokens, self.pooler)
        if self.fast:
            return pooling.pool_packed(self.backbone, tokens, self.pooler, at, change)
        return pooling.pool_stock(self.backbone, tokens, self.pooler, at, change, self.tokenizer.pad_token_id)

    def _pooled_tokens(self, sentences: Sequence[TokenIds], tokens: Tokens, pooler: Pooler) -> Tensor | None:
        """The place, among all the batch's tokens, of the one that stands for each sentence. None for an average."""
        if pooler in AVERAGED_LAYERS:
            return None
        if pooler == "cls":
            return tokens.starts
        within = [len(ids) - 1 if pooler == "last" else self.template.place_of_mask(ids) for ids in sentences]
        return tokens.starts + send(torch.tensor(within), self.device)

    def through_head(self, z: Tensor) -> Tensor:
        """In fp32. Outside training, a head that is not kept is passed by."""
        if self.head is not None and (self.training or self.head_use == "keep"):
            z = self.head(z).tanh()
        return z.float()

    def encode(self, texts: Sequence[str], max_length: int | None = None) -> np.ndarray:
        """Test-time embeddings, [len(texts), H] in fp32, not normalised, and by default cut only at `max_tokens`."""
        return embed_in_parts(texts, lambda part: self.encode_ids(self.tokenize(part, max_length)))

    def encode_ids(self, sentences: Sequence[TokenIds], batch_size: int | None = None) -> np.ndarray:
        """As `encode`, of token ids."""
        if not len(sentences):
            return np.empty((0, getattr(self.post, "out_features", self.width)), np.float32)
        with self._at_test_time():
            return embed_in_batches(sentences, self, self.device.type, batch_size)

    def encode_by_each(self, texts: Sequence[str], poolers: Sequence[Pooler]) -> np.ndarray:
        """[len(texts), len(poolers), H], from one pass of the backbone. `finish` makes embeddings of a pooler's."""

        def pool(sentences: Sequence[TokenIds]) -> Tensor:
            tokens = Tokens(sentences, self.device, max_tokens=self.max_tokens)
            places = {pooler: self._pooled_tokens(sentences, tokens, pooler) for pooler in poolers}
            return pooling.pool_each(self.backbone, tokens, places, self.fast, self.tokenizer.pad_token_id)

        with self._at_test_time():
            return embed_in_parts(texts, lambda part: embed_in_batches(self.tokenize(part), pool, self.device.type))

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """Apply what follows the pooler at test time: a head that is kept, and whitening or a flow."""
        with self._at_test_time(), torch.no_grad():
            return self._after_pooler(torch.as_tensor(pooled, device=self.device)).cpu().numpy()

    @contextmanager
    def _at_test_time(self) -> Iterator[None]:
        was_training = self.training
        self.eval()
        try:
            with fastest_library(self.device, self.width):
                yield
        finally:
            self.train(was_training)


def _default_head(origin: Origin, pooler: Pooler) -> Head:
    if origin.head and pooler == origin.pooler:
        return origin.head
    return "train" if pooler == "cls" else "none"
