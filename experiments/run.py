"""Train one cell into its run folder, from step 0 or from its checkpoint."""

import shutil
import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from statistics import median
from typing import Any

import numpy as np
import torch

from augment import Changes
from experiments import card, distributed, terminal
from experiments.batches import Batches
from experiments.identity import RESULT_VERSION, source_digest
from experiments.inputs import Cell, Inputs
from experiments.interrupts import Interrupts
from experiments.store import FORMAT_VERSION, Record, RunFolder
from simcse_core import evaluation, export, post
from simcse_core.encoder import Encoder
from simcse_core.errors import InputError
from simcse_core.files import replacing
from simcse_core.hardware import describe
from simcse_core.trainer import StepMetrics, Trainer

PACKAGES = (
    "simcse-ablations",
    "torch",
    "transformers",
    "tokenizers",
    "datasets",
    "numpy",
    "scipy",
    "nlpaug",
    "nltk",
    "zuko",
)
SOURCE = source_digest()  # now, since the files may be edited during a run
CHECKPOINTS = ("start", "best", "last")
ARRAYS = ("predictions", "singular_values", "closeness")

Listener = Callable[[int, Record | None], None]  # the steps done, and the row of history if this step has one


def setup(cell: Cell, inputs: Inputs) -> tuple[Trainer, Batches]:
    encoder, built = inputs.encoder(cell.config), inputs.augmenter(cell.config)
    batches = Batches(cell.config, inputs.corpus(cell.config), built.augmenter if built else None, encoder.tokenizer)
    return Trainer(encoder, cell.config.train_settings(), inputs.masked_lm(cell.config, encoder)), batches


def load_checkpoint(path: Path) -> Record:
    return torch.load(path, map_location="cpu", weights_only=True)


def score_tasks(encoder: Encoder, cell: Cell, inputs: Inputs, tasks: list[str]) -> tuple[Record, Record]:
    """The scores, and the arrays of predictions."""
    scores, arrays = {}, {}
    for name in tasks:
        pairs = inputs.task(name, cell.config.data)
        scored = evaluation.score(pairs, encoder.encode(pairs.sentences))
        scores[name], arrays[f"{name}.predictions"] = scored.score, scored.predictions
    return scores, arrays


class Run:
    def __init__(self, cell: Cell, folder: RunFolder, inputs: Inputs, listen: Listener, interrupts: Interrupts) -> None:
        self.cell, self.folder, self.inputs, self.listen, self.interrupts = cell, folder, inputs, listen, interrupts
        self.started = self.saved = time.monotonic()
        self.trainer, self.batches = setup(cell, inputs)
        self.history: list[Record] = []
        self.points: dict[str, Record] = {}  # the evaluations at CHECKPOINTS
        self.step_seconds: list[float] = []

    def train(self) -> None:
        resumed = self._resume()
        self.folder.write_history(self.history)
        for row in self.history:
            self.listen(row["step"], row)
        if not resumed:
            self.points["start"] = self.points["last"] = self._untrained()
            self._log({"step": 0, **_summary(self.points["start"])})
        distributed.lead((self.cell, self.folder.checkpoint if resumed else None))
        self.trainer.fit(self.batches.after(self.trainer.done), self._evaluate, self._on_metrics)
        self._finish()

    def _measure(self, step: int) -> Record:
        encoder, dev = self.trainer.encoder, self.inputs.dev(self.cell.config.data)
        ids = self.inputs.once(
            ["ids", self.cell.identity["model"], dev.digest], lambda: encoder.tokenize(dev.sentences)
        )
        embeddings = encoder.encode_ids(ids)
        scored, shape = evaluation.score(dev, embeddings), evaluation.geometry(dev, embeddings)
        point = {"step": step, "dev": scored.score, "alignment": shape.alignment, "uniformity": shape.uniformity}
        arrays = zip(ARRAYS, (scored.predictions, shape.singular_values, shape.closeness), strict=True)
        return point | {"collapsed": scored.score is None} | {name: torch.tensor(array) for name, array in arrays}

    def _untrained(self) -> Record:
        """The same for every arm and seed, unless a freshly drawn head is kept at test time."""
        model, identity = self.cell.config.model, self.cell.identity
        head = [identity["model.own_head"], self.cell.config.seed] if model.head == "keep" else None
        key = ["untrained", identity["model"], identity["data.dev"], model.pooler, model.fast, head]
        return self.inputs.once(key, lambda: self._measure(0))

    def _evaluate(self, step: int) -> float | None:
        self.points["last"] = self._measure(step)
        return self.points["last"]["dev"]

    def _on_metrics(self, steps: list[StepMetrics]) -> None:
        if self.trainer.best_step == self.trainer.done:
            self.points["best"] = self.points["last"]
        for metrics in steps:
            row = asdict(metrics)
            self.step_seconds.append(row.pop("seconds"))
            if metrics.step == self.points["last"]["step"]:
                self._log(row | _summary(self.points["last"]))
            elif metrics.step == 1 or metrics.step % self.cell.config.log_every == 0:
                self._log(row)
        self.listen(self.trainer.done, None)
        stopping = self.interrupts.pending
        tests_next = self.trainer.done == self.cell.steps and self.cell.tasks  # they can take minutes
        if stopping or tests_next or time.monotonic() - self.saved >= self.cell.config.checkpoint_seconds:
            self._checkpoint()
        if stopping:
            self.interrupts.check()

    def _log(self, row: Record) -> None:
        self.history.append(row)
        self.folder.append_history(row)
        self.listen(row["step"], row)

    def _checkpoint(self) -> None:
        self.saved = time.monotonic()
        state = {
            "format_version": FORMAT_VERSION,
            "trainer": self.trainer.state_dict(),
            "record": (self.history, self.points, self.step_seconds),
            "changes": asdict(self.batches.changes),
            "seconds": self.saved - self.started,
        }
        with replacing(self.folder.checkpoint) as file:
            torch.save(state, file)

    def _resume(self) -> bool:
        if not self.folder.checkpoint.exists():
            return False
        try:
            state = load_checkpoint(self.folder.checkpoint)
        except Exception:  # ours are whole or absent, but a copy may have been cut short
            terminal.warn(f"{self.folder.checkpoint} cannot be read, so the cell starts again")
            return False
        if state.get("format_version", 1) > FORMAT_VERSION:  # the first checkpoints had no number
            raise InputError(f"{self.folder.checkpoint} was written by a newer release: upgrade to resume it")
        self.trainer.load_state_dict(state["trainer"])
        self.history, self.points, self.step_seconds = state["record"]
        self.batches.changes = Changes(**state["changes"])
        self.started -= state["seconds"]
        terminal.note(f"  {self.cell.name} resumes after step {self.trainer.done}")
        return True

    def _fit_post(self) -> None:
        """On top of the selected checkpoint, which is then scored again. `start` and `last` stay without it."""
        config, encoder = self.cell.config, self.trainer.encoder
        if config.post.pooler and config.post.pooler != encoder.pooler:  # a head belongs to the pooler that trained it
            encoder.pooler, encoder.head, encoder.head_use = config.post.pooler, None, "none"
        embeddings = encoder.encode(self.inputs.fitting_sentences(config))
        if config.post.kind == "whitening":
            encoder.post = post.fit_whitening(embeddings).to(encoder.device)
        else:
            encoder.post = post.fit_flow(embeddings, config.post.flow_steps, config.seed).to(encoder.device)
        self.points["best"] = self._measure(self.points["best"]["step"])

    def _finish(self) -> None:
        cell, encoder = self.cell, self.trainer.encoder
        self.points.setdefault("best", self.points["last"])  # no step was taken, or every evaluation had collapsed
        self.trainer.restore_best()
        if cell.config.post.kind != "none":
            self._fit_post()
        scores, arrays = score_tasks(encoder, cell, self.inputs, cell.tasks)
        arrays |= {f"{at}.{name}": np.asarray(self.points[at][name].numpy()) for at in CHECKPOINTS for name in ARRAYS}
        result: dict[str, Any] = {
            "id": cell.id,
            "result_version": RESULT_VERSION,
            "dev_set": cell.data["dev"]["name"],
            **{at: _summary(self.points[at]) | {"dev_set": cell.data["dev"]["name"]} for at in CHECKPOINTS},
            "scores": {cell.data["dev"]["name"]: self.points["best"]["dev"], **scores},
            "changed": self.batches.changes.shares(),
            "seconds": time.monotonic() - self.started,
            "seconds_per_step": median(self.step_seconds) if self.step_seconds else None,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "config": cell.config.model_dump(mode="json"),
            "identity": cell.identity,
            "data": cell.data,
            "versions": {"python": python_version(), **{name: version(name) for name in PACKAGES}},
            "source": SOURCE,
            "hardware": describe(encoder.device),
        }
        shutil.rmtree(self.folder.model, ignore_errors=True)  # what a killed attempt left of one
        if cell.config.save_model:
            encoder.save(self.folder.model)
            card.write(self.folder.model, result)
            if limitation := export.limitation(encoder):
                terminal.note(f"{limitation}.")
        self.folder.write_history(self.history)
        self.folder.finish(result, arrays)


def _summary(point: Record) -> Record:
    return {key: value for key, value in point.items() if key not in ARRAYS}
