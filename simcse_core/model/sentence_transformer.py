"""A sentence-transformers ("ST") model is whatever that library computes. This is the only module that imports it.

If such a model is one transformer followed by other modules, `Encoder` runs the transformer itself, which is faster and
can be trained. Any other model can only embed, through `SentenceTransformerModel.encode`.
"""

import copy
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simcse_core.errors import InputError, first_line
from simcse_core.model import lora
from simcse_core.model.metadata import ST_SETTINGS, Metadata
from simcse_core.model.model_files import read_json
from simcse_core.model.pretrained import Pretrained
from simcse_core.model.templates import Template
from simcse_core.settings import TEXT_SLOT, Pooler, TextRole

POOLER_OF_MODE: dict[str, Pooler] = {"cls": "cls", "mean": "mean", "lasttoken": "last"}
# The names under which ST looks for each role's prompt, in order.
PROMPT_NAMES = {"query": ["query"], "document": ["document", "passage", "corpus"]}
TEST_SENTENCE = "A Baker opens the window at 7."
TOLERANCE = 1e-4  # of the embedding's length


class SentenceTransformerModel:
    """A model that sentence-transformers loads and runs."""

    def __init__(self, source: Pretrained) -> None:
        from sentence_transformers import SentenceTransformer

        self.name, self.warnings = source.name, source.warnings
        with source.loading(), torch.random.fork_rng(devices=[]):
            self.model = SentenceTransformer(
                source.name,
                revision=source.revision,
                device="cpu",
                trust_remote_code=source.trust_remote_code,
                local_files_only=source.local_files_only,
                model_kwargs={"dtype": torch.float32},
            ).float()
        self.prompts: dict[TextRole, str] = {role: self._prompt_for(role) for role in (None, "query", "document")}
        settings = read_json(source.name, source.revision, ST_SETTINGS)
        if (kind := settings.get("model_type")) not in (None, "SentenceTransformer"):
            self.warnings.append(f"{self.name} is a {kind}. Only its transformer is used here, with mean pooling")
        elif (similarity := settings.get("similarity_fn_name")) not in (None, "cosine"):
            self.warnings.append(
                f"{self.name} is made for the similarity `{similarity}`, but every score here uses cosines"
            )

    def _prompt_for(self, role: TextRole) -> str:
        names = [*PROMPT_NAMES.get(str(role), []), self.model.default_prompt_name]
        return next((self.model.prompts[name] or "" for name in names if name in self.model.prompts), "")

    def describe(self) -> str:
        return " + ".join(type(module).__name__ for module in self.model)

    @property
    def starts_with_a_transformer(self) -> bool:
        from sentence_transformers.base.modules import Transformer

        return isinstance(self.model[0], Transformer) and self.model[0].tokenizer is not None

    def metadata(self) -> Metadata:
        """Describe a model that starts with a transformer. Its pooler is `own`, unless one of ours does the same."""
        from sentence_transformers.sentence_transformer.modules import Normalize, Pooling

        modules = list(self.model)[1:]
        normalizes = bool(modules) and type(modules[-1]) is Normalize
        modules, pooler = modules[:-1] if normalizes else modules, None
        if [type(module) for module in modules] == [Pooling] and modules[0].include_prompt:
            pooler = POOLER_OF_MODE.get(modules[0].pooling_mode)
        templates = {role: prompt + TEXT_SLOT if prompt else None for role, prompt in self.prompts.items()}
        return Metadata(
            "sentence-transformers",
            pooler or "own",
            template=templates[None],
            query_template=templates["query"],
            document_template=templates["document"],
            own_modules=0 if pooler else len(modules),
            normalizes=normalizes,
            truncate_dim=self.model.truncate_dim,
            lower_case=bool(self.model[0].do_lower_case),
        )

    def copy_of_config(self) -> Any:
        return copy.deepcopy(self.model[0].auto_model.config)

    def merged_backbone(self, config: Any) -> Any:
        """Rebuild the transformer as a plain model with this config, with any adapter merged into it."""
        backbone = self.model[0].auto_model
        weights = (lora.merged(backbone) if hasattr(backbone, "peft_config") else backbone).state_dict()
        return type(backbone).from_pretrained(None, config=config, state_dict=weights, dtype=torch.float32)

    def difference_from(self, templates: dict[TextRole, Template], encode: Callable[..., np.ndarray]) -> str | None:
        """Say how an `Encoder` with these templates and this `encode` differs, on a long text and a short one."""
        for role, template in templates.items():
            long_text, task = " ".join([TEST_SENTENCE] * min(template.max_tokens, 2000)), {"task": role} if role else {}
            expected = self.model.preprocess([long_text], prompt=self.prompts[role], **task)["input_ids"]
            if template.tokenize([long_text]) != expected.tolist():
                return "sentence-transformers gives it other tokens than its tokenizer does"
            found, expected = encode([TEST_SENTENCE], role=role), self.encode([TEST_SENTENCE], role=role)
            if found.shape != expected.shape or np.linalg.norm(found - expected) > TOLERANCE * np.linalg.norm(expected):
                return "sentence-transformers runs its transformer differently than transformers does"
        return None

    # The methods below are those of `Encoder` that scoring and `SimCSE` use.

    @property
    def device(self) -> torch.device:
        return self.model.device

    def to(self, device: str | torch.device) -> "SentenceTransformerModel":
        self.model.to(device)
        return self

    @property
    def max_tokens(self) -> int | None:
        limit = self.model.max_seq_length
        return limit if isinstance(limit, int) else None

    def count_cut(self, texts: Sequence[str], role: TextRole = None) -> int:
        tokenizer = getattr(self.model, "tokenizer", None)
        if not (self.max_tokens and callable(tokenizer)):  # a static embedding reads texts of any length
            return 0
        return Template(tokenizer, None, self.max_tokens).count_cut(self.prompts[role] + text for text in texts)

    def encode(
        self, texts: Sequence[str], max_length: int | None = None, role: TextRole = None, batch_size: int | None = None
    ) -> np.ndarray:
        if not len(texts):
            return self.encode(["a"], role=role)[:0]
        encode = getattr(self.model, f"encode_{role}" if role else "encode")
        limit = {"processing_kwargs": {"text": {"max_length": max_length}}} if max_length else {}
        options = {"prompt": self.prompts[role], "batch_size": batch_size or 32, "show_progress_bar": False}
        try:
            return encode(list(texts), **options, **limit)
        except ValueError as error:
            raise InputError(
                f"{self.name} cannot embed a {role or 'text with no role'}: {first_line(error)}"
            ) from error


class NotTrainableError(InputError):
    """Only sentence-transformers can run this model. A caller that just wants embeddings can use `fallback()`."""

    def __init__(
        self, model: SentenceTransformerModel, reason: str, pooler: Pooler | None, templates: dict[TextRole, str | None]
    ) -> None:
        self._named = f"{model.name} ({model.describe()})"
        super().__init__(f"{self._named} cannot be trained, since {reason}. `simcse eval` and SimCSE can use it")
        self._model, self._pooler, self._templates = model, pooler, templates

    def fallback(self) -> SentenceTransformerModel:
        """Return the model with the templates that were asked for. A role with no prompt gets the general template."""
        model = self._model
        if self._pooler not in (None, "own"):
            raise InputError(f"{self._named} can only be pooled in its own way. Name no pooler")
        for role, text in self._templates.items():
            if text := text or (None if model.prompts[role] else self._templates[None]):
                if not text.endswith(TEXT_SLOT):
                    raise InputError(f"{model.name} can only take a template that ends in {TEXT_SLOT}")
                model.prompts[role] = text.removesuffix(TEXT_SLOT)
        return model


class OwnModules(nn.Module):
    """The pooler `own`: the modules between a model's transformer and any final Normalize."""

    def __init__(self, model: SentenceTransformerModel, count: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(list(model.model)[1 : count + 1])
        self.source = model  # not a submodule, so that checkpoints do not hold the backbone twice
        self._prompt_lengths: dict[str, int | None] = {}

    def forward(self, states: Sequence[Tensor], inputs: dict[str, Tensor], template: Template) -> Tensor:
        """`states` has each layer's output, as [B, L, H]. All the sentences have this one template."""
        from sentence_transformers.base.modules import Router

        features = {**inputs, "token_embeddings": states[-1], "all_layer_embeddings": tuple(states), "modality": "text"}
        if length := self._prompt_length(template.prefix):
            features["prompt_length"] = length
        for module in self.layers:
            takes_the_role = isinstance(module, Router) or "task" in getattr(module, "forward_kwargs", ())
            features = module(features, task=template.role) if takes_the_role and template.role else module(features)
        return features["sentence_embedding"]  # type: ignore[return-value]

    def _prompt_length(self, prompt: str) -> int | None:
        if prompt not in self._prompt_lengths:
            self._prompt_lengths[prompt] = self.source.model.preprocess(["a"], prompt=prompt).get("prompt_length")
        return self._prompt_lengths[prompt]

    def save(self, folder: Path) -> list[dict[str, Any]]:
        """Save through sentence-transformers. Return the entries of modules.json, the transformer's first."""
        from sentence_transformers import SentenceTransformer

        modules = [self.source.model[0], *self.layers]
        whole = SentenceTransformer(modules=modules, device=str(modules[0].auto_model.device))
        whole.save(str(folder), create_model_card=False)
        return json.loads((folder / "modules.json").read_bytes())
