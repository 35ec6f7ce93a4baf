"""Score a model as it is, with no training and no run folder: the work of `simcse eval`."""

from collections.abc import Callable

from pydantic import BaseModel

from experiments.config.schema import Config
from experiments.inputs import Inputs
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


class ModelScores(BaseModel):
    """What `out=` holds."""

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
    if isinstance(model, Encoder):
        for task in tasks:
            inputs.vocabulary.check(config.model.name, model.tokenizer, task)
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


def _load(config: Config, inputs: Inputs) -> Encoder | SentenceTransformerModel:
    if config.post.kind != "none":
        raise InputError(f"post.kind has to be fitted: simcse train loss.objective=none post.kind={config.post.kind}")
    try:
        return inputs.models.encoder(config, trained_head=True)
    except NotTrainableError as refusal:
        pooler = None if config.model.pooler == "auto" else config.model.pooler
        model = refusal.model_to_use(pooler, config.model.templates)
    for text in model.warnings:
        inputs.models.warn(text)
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
