"""After a cell has run out of memory, find a `train.micro_batch_size` that fits, by trying it."""

import gc
from collections.abc import Sequence
from dataclasses import replace

import torch

from experiments.inputs.loader import Loader
from experiments.inputs.memo import Memo
from experiments.planning.cells import Cell
from experiments.running.cell.training import set_up
from simcse_core.errors import is_out_of_memory
from simcse_core.model.tokens import TokenIds
from simcse_core.training import gradient
from simcse_core.training.objective import PairBatch

STEPS = 2  # the second is the first to hold the optimiser's state beside the activations
SMALLER_MODEL = "Use a smaller model, model.lora.rank=8, or a device with more memory"


class Remedies:
    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        self._found = Memo()

    def for_cell(self, cell: Cell) -> str:
        """Say what would make the cell fit. Cells that differ only in what takes no memory are tried once."""
        if cell.config.workers not in (None, 1):  # trials would take the others' memory, and prove nothing
            return "try fewer `workers`. With workers=1, it is found which train.micro_batch_size fits"
        key = {key: value for key, value in cell.identity.items() if key not in ("seed", "train.lr")}
        try:
            return self._found.call(key, self._search, cell)
        except Exception:  # the cell's failure is recorded all the same
            return "try a smaller train.micro_batch_size, such as 32"

    def _search(self, cell: Cell) -> str:
        if not cell.steps:
            return "use a smaller model, or a device with more memory"
        train = cell.config.train
        size = train.micro_batch_size
        if self._fits(cell, size):
            return (
                "a step fits now, so something else took it, such as scoring or another program. "
                "Try fewer `workers`, or a device with more memory"
            )
        # Start at the power of two below the number of sentences that were held at once.
        whole_batch = train.batch_size * max(2, cell.data.train.columns)
        size = 2 ** (min(size or whole_batch, whole_batch) - 1).bit_length() // 2
        while size:
            if self._fits(cell, size):
                return f"train.micro_batch_size={size} fits, and keeps the whole batch's gradient"
            size //= 2
        return f"not even one sentence at a time fits. {SMALLER_MODEL}"

    def _fits(self, cell: Cell, micro_batch_size: int | None) -> bool:
        gc.collect()
        torch.cuda.empty_cache()
        config = cell.config.replace(train=cell.config.train.replace(micro_batch_size=micro_batch_size))
        try:
            with gradient.alone(), set_up(config, self.loader.load(cell.config)) as parts:
                trainer, batches = parts.trainer, parts.batches
                own_tokens = max(batches.template.own_tokens, batches.template_of_others.own_tokens)
                batch = _at_its_longest(next(batches.after(0)), config.train.max_length + own_tokens)
                for _ in range(STEPS):
                    trainer.step(batch).tolist()  # reading the loss waits for the device
        except Exception as error:
            if is_out_of_memory(error):
                return False
            raise
        return True


def _at_its_longest(batch: PairBatch, length: int) -> PairBatch:
    """Stretch every sentence to the limit, so that a size which fits this batch fits any."""

    def stretched(sentences: Sequence[TokenIds] | None) -> list[TokenIds]:
        return [[*ids[:1] * (length - len(ids)), *ids] for ids in map(list, sentences or [])]

    positives, negatives = stretched(batch.positives), stretched(batch.negatives)
    return replace(batch, anchors=stretched(batch.anchors), positives=positives or None, negatives=negatives or None)
