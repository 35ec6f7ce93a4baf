"""Score a model as it is, with no training and no run folder: the work of `simcse eval`."""

import logging
from collections.abc import Callable
from functools import cache, partial

from pydantic import BaseModel

from experiments.config.schema import Config
from experiments.inputs import eval_tasks, models, vocabulary
from experiments.running.cell.scoring import count_cut, embed_by_role
from simcse_core import evaluation
from simcse_core.data.task_catalog import KINDS, TASKS, title_of
from simcse_core.device.hardware import pick_device
from simcse_core.errors import InputError
from simcse_core.evaluation import Scored, Task
from simcse_core.model import post
from simcse_core.model.encoder import Encoder
from simcse_core.model.sentence_transformer import NotTrainableError, SentenceTransformerModel
from simcse_core.settings import TEXT_SLOT

log = logging.getLogger(__name__)


class ModelScores(BaseModel):
    """The scores of one model, as `out=` writes them."""

    scores: dict[str, float | None]  # each task's main score, x 100
    metrics: dict[str, str]  # what those are, such as "Spearman"
    beside: dict[str, dict[str, float]]  # further scores, of the tasks that have some
    items: dict[str, int]  # the pairs, queries or rows that were scored
    cut: dict[str, int]  # the distinct texts that were longer than `max_tokens`
    max_tokens: int | None  # a static embedding has no limit
    alignment: float
    uniformity: float
    dev_set: str  # on which those two were measured
    aggregation: str = "all"
    model: str
    pooler: str


def _tasks(config: Config) -> tuple[Task, list[Task]]:
    """Return the task for alignment and uniformity, and those to score. A user's own tasks alone need no STS-B."""
    names, warn = config.eval.tasks, cache(log.warning)
    load = partial(eval_tasks.load_task, config=config, warn=warn, selects_on_dev=False)
    if names and config.data.dev == "stsb_dev" and all(map(config.eval.spec_of, names)):
        own = [load(name) for name in names]
        return own[0], own
    dev = eval_tasks.load_dev(config, warn, selects_on_dev=False)
    names = names or (list(TASKS) if dev.name == "stsb_dev" else [dev.name])
    return dev, [dev if name == dev.name else load(name) for name in names]


def score_model(config: Config, announce: Callable[[str], None]) -> ModelScores:
    dev, tasks = _tasks(config)
    model, device = _load(config), str(pick_device(config.device))
    if isinstance(model, Encoder):
        for task in tasks:
            share = vocabulary.share_unknown(model.tokenizer, task)
            vocabulary.warn_if_many_unknown(share, config.model.name, task, log.warning)
    dev_embeddings = embed_by_role(model, dev)
    scored: dict[str, Scored] = {}
    for task in tasks:
        announce(f"Scoring {title_of(task.name)}, {len(scored) + 1} of {len(tasks)}")
        embeddings = dev_embeddings if task is dev else embed_by_role(model, task)
        scored[task.name] = evaluation.score(task, embeddings, device)
    geometry = evaluation.geometry(dev, dev_embeddings)
    return ModelScores(
        scores={name: one.score for name, one in scored.items()},
        metrics={task.name: KINDS[task.kind].metric for task in tasks},
        beside={name: one.beside for name, one in scored.items() if one.beside},
        items={task.name: len(task.gold) for task in tasks},
        cut={task.name: count_cut(model, task) for task in tasks},
        max_tokens=model.max_tokens,
        alignment=geometry.alignment,
        uniformity=geometry.uniformity,
        dev_set=dev.name,
        model=config.model.name,
        pooler=_pooling_in_words(model),
    )


def _load(config: Config) -> Encoder | SentenceTransformerModel:
    if config.post.kind != "none":
        raise InputError(f"post.kind has to be fitted: simcse train loss.objective=none post.kind={config.post.kind}")
    try:
        return models.load_encoder(config, only_scored=True)
    except NotTrainableError as refusal:
        model = refusal.fallback()
    for text in model.warnings:
        log.warning(text)
    return model.to(pick_device(config.device))


def _pooling_in_words(model: Encoder | SentenceTransformerModel) -> str:
    if isinstance(model, SentenceTransformerModel):
        return f"its own modules ({model.describe()})"
    parts = [f"its own modules ({model.own_modules.source.describe()})" if model.own_modules else model.pooler]
    if model.template.text:
        parts.append(f"the template {model.template.text!r}")
    for role, template in model.templates.items():
        if template.text != model.template.text:
            parts.append(f"the {role} template {template.text or TEXT_SLOT!r}")
    if model.head_use == "keep":
        parts.append("head")
    if model.post:
        parts.append(post.shape_of(model.post)["kind"])
    return " + ".join(parts)
