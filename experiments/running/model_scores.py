"""Score a model as it is, with no training and no run folder: the work of `simcse eval`."""

from collections.abc import Callable

import numpy as np
from pydantic import BaseModel

from experiments.config.schema import Config
from experiments.planning.inputs import Inputs
from simcse_core import evaluation, post
from simcse_core.data.tasks import TASKS
from simcse_core.errors import InputError
from simcse_core.hardware import pick_device
from simcse_core.origins import origin_of

Encode = Callable[[list[str]], np.ndarray]


class ModelScores(BaseModel):
    """What `out=` holds."""

    scores: dict[str, float | None]  # Spearman x 100, by set
    alignment: float
    uniformity: float
    dev_set: str  # on which those two were measured
    aggregation: str = "all"
    model: str
    pooler: str


def sets_to_score(config: Config, inputs: Inputs) -> dict[str, evaluation.ScoredPairs]:
    dev = inputs.data.dev(config.data)
    names = config.eval.tasks or (list(TASKS) if dev.name == "stsb_dev" else [dev.name])
    return {name: dev if name == dev.name else inputs.data.task(name, config.data) for name in names}


def score_model(config: Config, inputs: Inputs, announce: Callable[[str], None]) -> ModelScores:
    dev, sets = inputs.data.dev(config.data), sets_to_score(config, inputs)
    encode, pooling = _load(config, inputs)
    dev_embeddings = encode(dev.sentences)
    scores: dict[str, float | None] = {}
    for name, pairs in sets.items():
        announce(f"Scoring {len(scores) + 1} of {len(sets)}")
        scores[name] = evaluation.score(pairs, dev_embeddings if pairs is dev else encode(pairs.sentences)).score
    geometry = evaluation.geometry(dev, dev_embeddings)
    return ModelScores(
        scores=scores,
        alignment=geometry.alignment,
        uniformity=geometry.uniformity,
        dev_set=dev.name,
        model=config.model.name,
        pooler=pooling,
    )


def _load(config: Config, inputs: Inputs) -> tuple[Encode, str]:
    """The function that embeds sentences, and its pooling in words."""
    if config.post.kind != "none":
        raise InputError(f"post.kind has to be fitted: simcse train loss.objective=none post.kind={config.post.kind}")
    model, revision = config.model, inputs.models.pinned(config).revision
    if model.pooler == "auto" and model.template is None and origin_of(model.name, revision).pooler is None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise InputError(f'{model.name} needs sentence-transformers: pip install ".[bench]"') from error
        loaded = SentenceTransformer(model.name, revision=revision, device=str(pick_device(config.device)))
        return loaded.float().encode, "its own sentence-transformers modules"
    encoder = inputs.models.encoder(config, trained_head=True)
    parts: list[str] = [encoder.pooler]
    if encoder.template.text:
        parts.append(f"the template {encoder.template.text!r}")
    if encoder.head_use == "keep":
        parts.append("head")
    if encoder.post:
        parts.append(post.shape_of(encoder.post)["kind"])
    return encoder.encode, " + ".join(parts)
