"""A Hugging Face encoder with a pooler and the paper's head: token ids in, one vector a sentence out."""

import copy
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from simcse_core import packed
from simcse_core.dropout import configured_rates
from simcse_core.errors import InputError, check_choice, first_line
from simcse_core.seeding import stream_seed
from simcse_core.settings import Head, Pooler
from simcse_core.tokens import TokenIds, Tokens

FORMAT_VERSION = 1
RECORD, HEAD_WEIGHTS = "simcse.json", "head.safetensors"
AVERAGED_LAYERS = {"mean": [-1], "first_last": [0, -1], "layer1_last": [1, -1]}  # 0 is the embedding layer
TOKENS_PER_BATCH = {"cpu": 2048, "cuda": 32768}  # in `encode`: enough to fill the matrix units
# By default transformers keeps the stored dtype, and swaps in kernels from the Hub that no run would record.
LOADING = {"dtype": torch.float32, "use_kernels": False, "output_loading_info": True}


def saved_pooling(name: str) -> dict[str, Any]:
    """The pooler and head that a model folder was saved with; empty for other models."""
    path = Path(name) / RECORD
    record = json.loads(path.read_text()) if path.is_file() else {}
    if record.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer release: upgrade to load it")
    return record


def resolve_pooling(name: str, pooler: Pooler | None, head: Head | None) -> tuple[Pooler, Head]:
    """Fill in what is not given: as the model was saved, or else [CLS], the only pooler the paper gives a head."""
    saved = saved_pooling(name)
    pooler = pooler or saved.get("pooler", "cls")
    if head is None and pooler == saved.get("pooler"):
        head = saved["head"]
    return pooler, head or ("train" if pooler == "cls" else "none")


class Encoder(nn.Module):
    def __init__(
        self,
        backbone: Any,
        tokenizer: Any,
        pooler: Pooler = "cls",
        head: Head = "train",
        fast: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_choice("pooler", pooler, get_args(Pooler))
        check_choice("head", head, get_args(Head))
        config = backbone.config
        self.backbone, self.tokenizer, self.pooler, self.head_use = backbone, tokenizer, pooler, head
        self.fast = fast and packed.supports(config)
        self.stock_rates = configured_rates(config)
        if isinstance(getattr(backbone, "pooler", None), nn.Module):
            backbone.pooler.requires_grad_(False)  # BERT's next-sentence layer, which no pooler here reads
        self.head = None if head == "none" else nn.Linear(config.hidden_size, config.hidden_size)
        if self.head is not None:
            generator = torch.Generator().manual_seed(stream_seed(seed, "head"))
            nn.init.normal_(self.head.weight, std=getattr(config, "initializer_range", 0.02), generator=generator)
            nn.init.zeros_(self.head.bias)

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
    ) -> Self:
        """Load a Hub model or a folder, in fp32. `dropout` replaces every dropout rate; `seed` initialises the head."""
        try:
            config = AutoConfig.from_pretrained(name, revision=revision)
            stock_rates = configured_rates(config)
            if dropout is not None:  # before the build: some architectures leave out a dropout whose rate is zero
                config.update(dict.fromkeys(stock_rates, float(dropout)))
            tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
            backbone, report = AutoModel.from_pretrained(name, revision=revision, config=config, **LOADING)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the model {name}: {first_line(error)}") from error
        if config.is_encoder_decoder:
            raise InputError(f"{name} is an encoder-decoder model, and an encoder is needed")
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise InputError(f"{name} lacks {len(missing)} weights, which would be random. The first is {missing[0]}")
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(f"{name} has no tokenizer files, so every word would be unknown")
        for module in backbone.modules():
            if dropout is not None and isinstance(module, nn.Dropout):
                module.p = dropout
        encoder = cls(backbone, tokenizer, *resolve_pooling(name, pooler, head), fast=fast, seed=seed)
        encoder.stock_rates = stock_rates
        if encoder.head is not None and (Path(name) / HEAD_WEIGHTS).is_file():
            encoder.head.load_state_dict(load_file(Path(name) / HEAD_WEIGHTS))
        return encoder.eval()

    def save(self, folder: Path) -> None:
        """Write a folder that transformers loads, and that `load` gives the same pooler and head."""
        self.backbone.save_pretrained(folder)
        config = copy.deepcopy(self.backbone.config)
        config.update(self.stock_rates)  # an arm's rate is no default for whoever fine-tunes the model next
        config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.head is not None:
            save_file(self.head.state_dict(), folder / HEAD_WEIGHTS)
        record = {"format_version": FORMAT_VERSION, "pooler": self.pooler, "head": self.head_use}
        (folder / RECORD).write_text(json.dumps(record, indent=2))

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    @property
    def max_tokens(self) -> int:
        """The longest input that the model has positions for."""
        positions = getattr(self.backbone.config, "max_position_embeddings", None) or 512
        pad = getattr(getattr(self.backbone, "embeddings", None), "padding_idx", None)
        return min(self.tokenizer.model_max_length, positions - (0 if pad is None else pad + 1))

    def tokenize(self, texts: Sequence[str], max_length: int | None = None) -> list[list[int]]:
        return self.tokenizer(list(texts), truncation=True, max_length=max_length or self.max_tokens)["input_ids"]

    def forward(self, sentences: Sequence[TokenIds]) -> Tensor:
        z = self._pool(Tokens(sentences, self.device))  # [B, H]
        if self.head is not None and (self.training or self.head_use == "keep"):
            z = self.head(z).tanh()
        return z.float()

    def _pool(self, tokens: Tokens) -> Tensor:
        layers = AVERAGED_LAYERS.get(self.pooler)
        if self.fast:
            states = packed.hidden_states(self.backbone, tokens, first_only=layers is None)
            if layers is None:
                return states[-1]
            return tokens.mean(tokens.pad(torch.stack([states[i] for i in layers]).mean(0)))
        ids = tokens.pad(tokens.ids).masked_fill(~tokens.real, self.tokenizer.pad_token_id or 0)
        output = self.backbone(input_ids=ids, attention_mask=tokens.real.long(), output_hidden_states=bool(layers))
        if layers is None:
            return output.last_hidden_state[:, 0]
        states = [*output.hidden_states[:-1], output.last_hidden_state]  # after the final norm, where there is one
        return tokens.mean(torch.stack([states[i] for i in layers]).mean(0))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Test-time embeddings, [len(texts), H] in fp32, not normalised, and cut only at `max_tokens`."""
        return self.encode_ids(self.tokenize(texts) if len(texts) else [])

    @torch.no_grad()
    def encode_ids(self, sentences: Sequence[TokenIds]) -> np.ndarray:
        """As `encode`. Each distinct sentence is encoded once, in a batch of similar lengths."""
        distinct = sorted(dict.fromkeys(map(tuple, sentences)), key=len, reverse=True)
        was_training = self.training
        self.eval()
        try:
            parts = [self(batch) for batch in _by_budget(distinct, TOKENS_PER_BATCH.get(self.device.type, 8192))]
        finally:
            self.train(was_training)
        row = {ids: i for i, ids in enumerate(distinct)}
        embeddings = torch.cat(parts).cpu() if parts else torch.empty(0, self.backbone.config.hidden_size)
        return embeddings.numpy()[[row[tuple(ids)] for ids in sentences]]


def _by_budget(longest_first: Sequence[TokenIds], budget: int) -> Iterator[Sequence[TokenIds]]:
    start = 0
    while start < len(longest_first):
        size = max(1, budget // len(longest_first[start]))
        yield longest_first[start : start + size]
        start += size
