"""Score a cell's encoder: on the dev set during training, and on the test sets at the end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from experiments.inputs.loader import Inputs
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
    def __init__(self, encoder: Encoder, cell: Cell, inputs: Inputs, shared: Memo) -> None:
        """`shared` keeps what is the same for many cells, such as the scores of step 0."""
        self.encoder, self.cell, self.inputs, self.shared = encoder, cell, inputs, shared

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return (
            shared_embeddings.embed(self.encoder, self.cell, texts)
            if self.cell.shared_poolers
            else self.encoder.encode(texts)
        )

    def _embed_task(self, task: Task) -> np.ndarray:
        if _has_roles(self.encoder, task):
            return embed_by_role(self.encoder, task)
        return self.embed(task.sentences)

    def _embed_dev(self, dev: Task) -> np.ndarray:
        """The dev set is embedded many times, so its token ids are kept, unless they would fill the memory."""
        if (
            self.cell.shared_poolers
            or _has_roles(self.encoder, dev)
            or sum(map(len, dev.sentences)) > CHARACTERS_AT_ONCE
        ):
            return self._embed_task(dev)
        ids = self.shared.call(["ids", self._tokens_key(dev)], self.encoder.tokenize, dev.sentences)
        return self.encoder.encode_ids(ids)

    def on_dev(self, step: int, precision: Precision = "fp32") -> DevPoint:
        dev = self.inputs.dev
        with emulated_bf16(self.encoder.device, precision), autocast(self.encoder.device, precision):
            embeddings = self._embed_dev(dev)
        scored, geometry = (
            evaluation.score(dev, embeddings, str(self.encoder.device)),
            evaluation.geometry(dev, embeddings),
        )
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

    def untrained(self) -> DevPoint:
        """Step 0 is the same for every arm and seed, unless a freshly drawn head is kept at test time."""
        model, identity = self.cell.config.model, self.cell.identity
        if "method" in identity:  # whose `set_up` may have changed the encoder
            return self.on_dev(step=0)
        head = [identity["model.own_head"], self.cell.config.seed] if model.head == "keep" else None
        embedding = [self._tokenizer_key(), model.pooler, model.fast, self.encoder.has_lora, head]
        key = [embedding, bool(self.cell.shared_poolers), self.cell.data.dev.model_dump(include={"name", "hash"})]
        return self.shared.call(["step 0", key], self.on_dev, step=0)

    def of_dev(self, best: Evaluation) -> TaskScores:
        """Return the dev set's part of a result."""
        dev = self.inputs.dev
        return TaskScores.of(dev.name, best.dev, best.beside, self._cut_of(dev))

    def on_tests(self, names: list[str]) -> tuple[TaskScores, Arrays]:
        """Return the scores on these tests, and the predictions behind them."""
        scores, arrays = TaskScores(scores={}), {}
        for name in names:
            task = self.inputs.tests[name]
            scored = evaluation.score(task, self._embed_task(task), str(self.encoder.device))
            scores = scores.plus(TaskScores.of(name, scored.score, scored.beside, self._cut_of(task)))
            arrays[f"{name}.predictions"] = scored.predictions
        return scores, arrays

    def _cut_of(self, task: Task) -> Cut:
        texts = self.shared.call(["cut", self._tokens_key(task)], count_cut, self.encoder, task)
        return Cut(texts=texts, at_tokens=self.encoder.max_tokens)

    def _tokens_key(self, task: Task) -> list[object]:
        return [self._tokenizer_key(), task.digest]

    def _tokenizer_key(self) -> list[object]:
        """List all that decides a text's token ids. One Hub revision is two models: with its own code, and without."""
        templates = [template.text for template in self.encoder.templates.values()]
        return [self.cell.identity["model"], self.cell.config.model.trust_remote_code, templates]


def embed_by_role(model: Encoder | SentenceTransformerModel, task: Task) -> np.ndarray:
    """Embed the task's `sentences`, with the model's own prompts for any queries and documents."""
    parts = [model.encode(texts, role=role) for role, texts in evaluation.texts_by_role(task).items()]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def count_cut(model: Encoder | SentenceTransformerModel, task: Task) -> int:
    return sum(model.count_cut(texts, role) for role, texts in evaluation.texts_by_role(task).items())


def _has_roles(encoder: Encoder, task: Task) -> bool:
    return encoder.has_roles and None not in evaluation.texts_by_role(task)
