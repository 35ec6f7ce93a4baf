"""Score a model as it is, with no training and no run folder: the work of `simcse eval`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from experiments.config.schema import Config
from experiments.planning.inputs import Inputs
from simcse_core import evaluation, post
from simcse_core.data.tasks import KINDS, TASKS, title_of
from simcse_core.errors import InputError
from simcse_core.evaluation import Scored, Task
from simcse_core.hardware import pick_device
from simcse_core.origins import origin_of
from simcse_core.templates import Template


class ModelScores(BaseModel):
    """What `out=` holds."""

    scores: dict[str, float | None]  # each task's main score, x 100
    metrics: dict[str, str]  # what those are, such as "Spearman"
    beside: dict[str, dict[str, float]]  # further scores, of the tasks that have some
    items: dict[str, int]  # the pairs, queries or rows that were scored
    cut: dict[str, int]  # the distinct texts that were longer than `max_tokens`
    max_tokens: int
    alignment: float
    uniformity: float
    dev_set: str  # on which those two were measured
    aggregation: str = "all"
    model: str
    pooler: str


@dataclass(frozen=True)
class Loaded:
    encode: Callable[[list[str]], np.ndarray]
    template: Template
    pooling: str  # in words


def _tasks(config: Config, inputs: Inputs) -> tuple[Task, list[Task]]:
    """The one for alignment and uniformity, and those to score. The user's own tasks alone need no STS-B."""
    names = config.eval.tasks
    if names and config.data.dev == "stsb_dev" and all(map(config.eval.spec_of, names)):
        own = [inputs.tasks.named(name, config) for name in names]
        return own[0], own
    dev = inputs.tasks.dev(config)
    names = names or (list(TASKS) if dev.name == "stsb_dev" else [dev.name])
    return dev, [dev if name == dev.name else inputs.tasks.named(name, config) for name in names]


def score_model(config: Config, inputs: Inputs, announce: Callable[[str], None]) -> ModelScores:
    inputs.tasks.dev_selects = False
    dev, tasks = _tasks(config, inputs)
    model, device = _load(config, inputs), str(pick_device(config.device))
    for task in tasks:
        inputs.vocabulary.check(config.model.name, model.template.tokenizer, task)
    dev_embeddings = model.encode(dev.sentences)
    scored: dict[str, Scored] = {}
    for task in tasks:
        announce(f"Scoring {title_of(task.name)}, {len(scored) + 1} of {len(tasks)}")
        embeddings = dev_embeddings if task is dev else model.encode(task.sentences)
        scored[task.name] = evaluation.score(task, embeddings, device)
    geometry = evaluation.geometry(dev, dev_embeddings)
    return ModelScores(
        scores={name: one.score for name, one in scored.items()},
        metrics={task.name: KINDS[task.kind].metric for task in tasks},
        beside={name: one.beside for name, one in scored.items() if one.beside},
        items={task.name: len(task.gold) for task in tasks},
        cut={task.name: model.template.count_cut(task.sentences) for task in tasks},
        max_tokens=model.template.max_tokens,
        alignment=geometry.alignment,
        uniformity=geometry.uniformity,
        dev_set=dev.name,
        model=config.model.name,
        pooler=model.pooling,
    )


def _load(config: Config, inputs: Inputs) -> Loaded:
    if config.post.kind != "none":
        raise InputError(f"post.kind has to be fitted: simcse train loss.objective=none post.kind={config.post.kind}")
    model, revision = config.model, inputs.models.pinned(config).revision
    if model.pooler == "auto" and model.template is None and origin_of(model.name, revision).pooler is None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise InputError(f'{model.name} needs sentence-transformers: pip install ".[bench]"') from error
        device = str(pick_device(config.device))
        with inputs.models.source(config).loading():
            loaded = SentenceTransformer(
                model.name, revision=revision, device=device, trust_remote_code=model.trust_remote_code
            )
        template = Template(loaded.tokenizer, None, loaded.max_seq_length)
        return Loaded(loaded.float().encode, template, "its own sentence-transformers modules")
    encoder = inputs.models.encoder(config, trained_head=True)
    parts: list[str] = [encoder.pooler]
    if encoder.template.text:
        parts.append(f"the template {encoder.template.text!r}")
    if encoder.head_use == "keep":
        parts.append("head")
    if encoder.post:
        parts.append(post.shape_of(encoder.post)["kind"])
    return Loaded(encoder.encode, encoder.template, " + ".join(parts))
