"""Score a cell's encoder: on the dev set during training, and on the test sets at the end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from experiments.inputs import Inputs
from experiments.inputs.memo import Memo
from experiments.planning.cells import Cell
from experiments.records.run import Cut, Evaluation, TaskScores
from experiments.running.cell import shared_embeddings
from simcse_core import evaluation
from simcse_core.device.hardware import autocast
from simcse_core.device.matmul import emulated_bf16
from simcse_core.evaluation import ScoredPairs, Task
from simcse_core.model.batching import CHARACTERS_AT_ONCE
from simcse_core.model.encoder import Encoder
from simcse_core.model.sentence_transformer import SentenceTransformerModel
from simcse_core.settings import Precision

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class DevPoint:
    """The model on the dev set at one step, with the arrays from which a report resamples it."""

    evaluation: Evaluation
    arrays: Arrays  # "predictions", "singular_values", "closeness", and "cosines" if the predictions are not those


class Scorer:
    """It lives as long as a command, so that what all cells share is computed once."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._token_ids = Memo[list[list[int]]]()
        self._untrained = Memo[DevPoint]()
        self._cut = Memo[Cut]()

    def embed(self, encoder: Encoder, cell: Cell, texts: Sequence[str]) -> np.ndarray:
        return shared_embeddings.embed(encoder, cell, texts) if cell.shared_poolers else encoder.encode(texts)

    def _embed_task(self, encoder: Encoder, cell: Cell, task: Task) -> np.ndarray:
        if _has_roles(encoder, task):
            return embed_by_role(encoder, task)
        return self.embed(encoder, cell, task.sentences)

    def _embed_dev(self, encoder: Encoder, cell: Cell, dev: Task) -> np.ndarray:
        """It is embedded again and again, so its token ids are kept, unless they would fill the memory."""
        if cell.shared_poolers or _has_roles(encoder, dev) or sum(map(len, dev.sentences)) > CHARACTERS_AT_ONCE:
            return self._embed_task(encoder, cell, dev)
        ids = self._token_ids.get(_as_read(encoder, cell, dev), lambda: encoder.tokenize(dev.sentences))
        return encoder.encode_ids(ids)

    def on_dev(self, encoder: Encoder, cell: Cell, step: int, precision: Precision = "fp32") -> DevPoint:
        dev = self.inputs.tasks.dev(cell.config)
        with emulated_bf16(encoder.device, precision), autocast(encoder.device, precision):
            embeddings = self._embed_dev(encoder, cell, dev)
        scored, geometry = evaluation.score(dev, embeddings, str(encoder.device)), evaluation.geometry(dev, embeddings)
        numbers = Evaluation(
            step=step,
            dev=scored.score,
            beside=scored.beside,
            alignment=geometry.alignment,
            uniformity=geometry.uniformity,
            collapsed=scored.score is None,
            dev_set=dev.name,
        )
        arrays = {
            "predictions": scored.predictions,
            "singular_values": geometry.singular_values,
            "closeness": geometry.closeness,
        }
        if not isinstance(dev, ScoredPairs):
            arrays["cosines"] = geometry.cosines
        return DevPoint(numbers, arrays)

    def untrained(self, encoder: Encoder, cell: Cell) -> DevPoint:
        """Step 0 is the same for every arm and seed, unless a freshly drawn head is kept at test time."""
        model, identity = cell.config.model, cell.identity
        if "method" in identity:  # whose `set_up` may have changed the encoder
            return self.on_dev(encoder, cell, step=0)
        head = [identity["model.own_head"], cell.config.seed] if model.head == "keep" else None
        embedding = [_model_of(cell), _templates_of(encoder), model.pooler, model.fast, encoder.has_lora, head]
        key = [embedding, bool(cell.shared_poolers), cell.data.dev.model_dump(include={"name", "hash"})]
        return self._untrained.get(key, lambda: self.on_dev(encoder, cell, step=0))

    def of_dev(self, encoder: Encoder, cell: Cell, best: Evaluation) -> TaskScores:
        """The dev set's part of a result."""
        dev = self.inputs.tasks.dev(cell.config)
        return TaskScores.of(dev.name, best.dev, best.beside, self._cut_of(encoder, cell, dev))

    def on_tests(self, encoder: Encoder, cell: Cell, names: list[str]) -> tuple[TaskScores, Arrays]:
        """The scores, and the predictions behind them."""
        scores, arrays = TaskScores(scores={}), {}
        for name in names:
            task = self.inputs.tasks.named(name, cell.config)
            scored = evaluation.score(task, self._embed_task(encoder, cell, task), str(encoder.device))
            scores = scores.plus(TaskScores.of(name, scored.score, scored.beside, self._cut_of(encoder, cell, task)))
            arrays[f"{name}.predictions"] = scored.predictions
        return scores, arrays

    def _cut_of(self, encoder: Encoder, cell: Cell, task: Task) -> Cut:
        def count() -> Cut:
            return Cut(texts=count_cut(encoder, task), at_tokens=encoder.max_tokens)

        return self._cut.get(_as_read(encoder, cell, task), count)


def embed_by_role(model: Encoder | SentenceTransformerModel, task: Task) -> np.ndarray:
    """The task's `sentences`, with the model's own prompts for any queries and documents."""
    parts = [model.encode(texts, role=role) for role, texts in evaluation.texts_by_role(task).items()]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def count_cut(model: Encoder | SentenceTransformerModel, task: Task) -> int:
    return sum(model.count_cut(texts, role) for role, texts in evaluation.texts_by_role(task).items())


def _has_roles(encoder: Encoder, task: Task) -> bool:
    return encoder.has_roles and None not in evaluation.texts_by_role(task)


def _templates_of(encoder: Encoder) -> list[str | None]:
    return [template.text for template in encoder.templates.values()]


def _model_of(cell: Cell) -> list[object]:
    """One revision on the Hub can be two models: with its own code, and without."""
    return [cell.identity["model"], cell.config.model.trust_remote_code]


def _as_read(encoder: Encoder, cell: Cell, task: Task) -> list[object]:
    """All that decides the token ids of a task."""
    return [_model_of(cell), _templates_of(encoder), task.digest]
