"""Score a cell's encoder: on the dev set during training, and on the test sets at the end."""

from dataclasses import dataclass

import numpy as np

from experiments.planning.cells import Cell
from experiments.planning.inputs import Inputs
from experiments.planning.inputs.memo import Memo
from experiments.records.run import Evaluation
from simcse_core import evaluation
from simcse_core.encoder import Encoder

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class DevPoint:
    """The model on the dev set at one step, with the arrays from which a report resamples it."""

    evaluation: Evaluation
    arrays: Arrays  # "predictions", "singular_values" and "closeness"


class Scorer:
    """It lives as long as a command, so that what all cells share is computed once."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._token_ids = Memo[list[list[int]]]()
        self._untrained = Memo[DevPoint]()

    def on_dev(self, encoder: Encoder, cell: Cell, step: int) -> DevPoint:
        dev = self.inputs.data.dev(cell.config.data)
        key = [cell.identity["model"], encoder.template.text, dev.digest]
        ids = self._token_ids.get(key, lambda: encoder.tokenize(dev.sentences))
        embeddings = encoder.encode_ids(ids)
        scored, geometry = evaluation.score(dev, embeddings), evaluation.geometry(dev, embeddings)
        numbers = Evaluation(
            step=step,
            dev=scored.score,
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
        return DevPoint(numbers, arrays)

    def untrained(self, encoder: Encoder, cell: Cell) -> DevPoint:
        """Step 0 is the same for every arm and seed, unless a freshly drawn head is kept at test time."""
        model, identity = cell.config.model, cell.identity
        if "method" in identity:  # whose `set_up` may have changed the encoder
            return self.on_dev(encoder, cell, step=0)
        head = [identity["model.own_head"], cell.config.seed] if model.head == "keep" else None
        embedding = [identity["model"], model.template, model.pooler, model.fast, encoder.has_lora, head]
        key = [embedding, cell.data.dev.model_dump(include={"name", "hash"})]
        return self._untrained.get(key, lambda: self.on_dev(encoder, cell, step=0))

    def on_tests(self, encoder: Encoder, cell: Cell, tasks: list[str]) -> tuple[dict[str, float | None], Arrays]:
        """The scores, and the predictions behind them."""
        scores, arrays = {}, {}
        for name in tasks:
            pairs = self.inputs.data.task(name, cell.config.data)
            scored = evaluation.score(pairs, encoder.encode(pairs.sentences))
            scores[name], arrays[f"{name}.predictions"] = scored.score, scored.predictions
        return scores, arrays
