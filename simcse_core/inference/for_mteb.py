"""What the MTEB benchmark asks of a model. Only `model_meta` needs the `mteb` package."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simcse_core.model.encoder import Encoder
from simcse_core.model.sentence_transformer import SentenceTransformerModel


def encode(
    encoder: Encoder | SentenceTransformerModel, batches: Iterable[Mapping[str, list[str]]], prompt_type: Any
) -> np.ndarray:
    """Embed as `simcse eval` does. MTEB's `prompt_type` says whether the texts are queries or documents."""
    role = getattr(prompt_type, "value", prompt_type)
    return encoder.encode([text for batch in batches for text in batch["text"]], role=role)


def are_vectors(value: object) -> bool:
    return isinstance(value, Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind == "f")


def unit_rows(vectors: Any) -> Tensor:
    return torch.nn.functional.normalize(torch.atleast_2d(torch.as_tensor(vectors, dtype=torch.float32)))


def model_meta(encoder: Encoder | SentenceTransformerModel, name: str) -> Any:
    """MTEB reuses the stored scores of a name and revision, so the revision is a hash of the weights and settings."""
    from mteb.models.model_meta import ModelMeta, ScoringFunction

    module = encoder if isinstance(encoder, Encoder) else encoder.model
    if isinstance(encoder, Encoder):
        templates = [template.text for template in encoder.templates.values()]
        settings: list[object] = [encoder.pooler, encoder.head_use, templates, encoder.normalizes, encoder.lower_case]
    else:
        settings = [repr(encoder.model), encoder.prompts]
    content = hashlib.sha256(repr([settings, encoder.max_tokens, encoder.encode([]).shape]).encode())
    for weights in module.state_dict().values():
        content.update(weights.cpu().numpy().tobytes())
    if Path(name).is_dir():  # a run's folder says more than the "model" inside it
        folder = Path(name).resolve()
        name = (folder.parent if folder.name == "model" else folder).name
    return ModelMeta.create_empty(
        {
            "name": name if "/" in name else f"simcse/{name}",
            "revision": content.hexdigest()[:16],
            "max_tokens": encoder.max_tokens,
            "embed_dim": encoder.encode([]).shape[1],
            "similarity_fn_name": ScoringFunction.COSINE,
            "framework": ["PyTorch"],
        }
    )
