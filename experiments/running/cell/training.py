"""Train one cell into its run folder, from step 0 or from its checkpoint."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from statistics import median

import torch

from experiments.inputs import Inputs
from experiments.inputs.recording import Recording
from experiments.planning import misread
from experiments.planning.cells import Cell, read_while_planning
from experiments.planning.identity import RESULT_VERSION, source_digest
from experiments.records.manifest import Manifest
from experiments.records.run import Changed, Hardware, HistoryRow, Moment, Result, TaskScores
from experiments.records.store import RunFolder, Store
from experiments.running.cell import distributed, model_card
from experiments.running.cell.batches import Batches
from experiments.running.cell.checkpoint import Checkpoint
from experiments.running.cell.scoring import DevPoint, Scorer
from experiments.running.cell.signals import Interrupts
from simcse_core import export
from simcse_core.device import hardware, matmul
from simcse_core.errors import DamagedError
from simcse_core.model import post
from simcse_core.settings import Precision
from simcse_core.training.trainer import StepMetrics, Trainer

log = logging.getLogger(__name__)

RECORDED_PACKAGES = ["simcse-ablations", "torch", "transformers", "tokenizers", "datasets"]
RECORDED_PACKAGES += ["numpy", "scipy", "nlpaug", "nltk", "zuko"]
SOURCE = source_digest()  # taken now, since the files may be edited during a run


@dataclass(frozen=True)
class Observers:
    """Who is told how a cell is going, and who can stop it."""

    on_step: Callable[[int], None] = lambda done: None
    on_row: Callable[[HistoryRow], None] = lambda row: None
    interrupts: Interrupts = field(default_factory=Interrupts)


def set_up(cell: Cell, inputs: Inputs) -> tuple[Trainer, Batches]:
    """Call it, and use what it returns, within `inputs.user_code.fresh()`."""
    config = cell.config
    encoder = inputs.models.encoder(config)
    method = inputs.methods.fresh(config) if config.is_trained else None
    trainer = Trainer(encoder, config.train_settings(), inputs.models.masked_lm(config, encoder), method)
    return trainer, Batches(config, inputs, encoder.templates)


def hardware_of(device: torch.device, width: int) -> Hardware:
    """For the record. The model's width is needed since it decides the matrix library."""
    library = matmul.library_for(device, width)
    chosen = {} if library == matmul.DEFAULT else {"matmul": library}
    return Hardware.model_validate(hardware.describe(device) | chosen)


def follow_the_first_process(inputs: Inputs) -> None:
    """Under torchrun, the whole work of every other process: its share of each step."""
    for cell, checkpoint in distributed.orders():
        with inputs.user_code.fresh():
            trainer, batches = set_up(cell, inputs)
            if checkpoint:
                trainer.load_state_dict(Checkpoint.load(checkpoint, cell.data.dev.name).trainer)
            trainer.fit(batches.after(trainer.done))


def train_cell(cell: Cell, folder: RunFolder, scorer: Scorer, observers: Observers) -> Result:
    with scorer.inputs.user_code.fresh() as recording:
        return Training(cell, folder, scorer, observers, recording).run()


class Training:
    def __init__(
        self, cell: Cell, folder: RunFolder, scorer: Scorer, observers: Observers, recording: Recording
    ) -> None:
        self.cell, self.folder, self.scorer, self.observers = cell, folder, scorer, observers
        self.recordings = [*read_while_planning(cell.config, scorer.inputs).values(), recording]
        self.read_before_resuming = Manifest()
        self.started = self.last_saved = time.monotonic()
        self.trainer, self.batches = set_up(cell, scorer.inputs)
        self.encoder = self.trainer.encoder
        self.history: list[HistoryRow] = []
        self.points: dict[Moment, DevPoint] = {}
        self.step_seconds: list[float] = []

    def run(self) -> Result:
        resumed = self._resume()
        self.folder.write_history(self.history)  # drops any rows from after the checkpoint
        for row in self.history:
            self.observers.on_row(row)
        if not resumed:
            self.points["start"] = self.points["last"] = self.scorer.untrained(self.encoder, self.cell)
            self._log(self._with_scores(HistoryRow(step=0)))
        distributed.lead((self.cell, self.folder.checkpoint if resumed else None))
        self.trainer.fit(self.batches.after(self.trainer.done), self._evaluate, self._after_steps)
        return self._finish()

    def _evaluate(self, step: int) -> float | None:
        self.points["last"] = self.scorer.on_dev(self.encoder, self.cell, step, self._precision_at(step))
        return self.points["last"].evaluation.dev

    def _precision_at(self, step: int) -> Precision:
        return "fp32" if step == self.cell.steps else self.cell.config.eval.precision

    def _after_steps(self, steps: list[StepMetrics]) -> None:
        config, interrupts = self.cell.config, self.observers.interrupts
        if self.trainer.best_step == self.trainer.done:
            self.points["best"] = self.points["last"]
        for metrics in steps:
            self.step_seconds.append(metrics.seconds)
            row = HistoryRow(step=metrics.step, loss=metrics.loss, grad_norm=metrics.grad_norm, lr=metrics.lr)
            if row.step == self.points["last"].evaluation.step:
                self._log(self._with_scores(row))
            elif row.step == 1 or row.step % config.log_every == 0:
                self._log(row)
        self.observers.on_step(self.trainer.done)

        stopping = interrupts.pending  # read once, so that the cell never stops without its checkpoint
        tests_are_next = self.trainer.done == self.cell.steps and self.cell.tasks  # and they can take minutes
        if stopping or tests_are_next or time.monotonic() - self.last_saved >= config.checkpoint_seconds:
            self._save_checkpoint()
        if stopping:
            interrupts.raise_if_pending()

    def _with_scores(self, row: HistoryRow) -> HistoryRow:
        scores = self.points["last"].evaluation.model_dump(include={"dev", "alignment", "uniformity", "collapsed"})
        return HistoryRow(**row.logged(), **scores)

    def _log(self, row: HistoryRow) -> None:
        self.history.append(row)
        self.folder.append_history(row)
        self.observers.on_row(row)

    def _save_checkpoint(self) -> None:
        self.last_saved = time.monotonic()
        if left_out := self.trainer.state_left_out():  # any earlier checkpoint is still a true one
            log.warning(f"No checkpoint is written, since it could not keep the method's self.{left_out[0]}")
            return
        Checkpoint(
            trainer=self.trainer.state_dict(),
            history=self.history,
            points=self.points,
            step_seconds=self.step_seconds,
            changes=self.batches.changes,
            seconds=self.last_saved - self.started,
            manifest=self._manifest(),
        ).save(self.folder.checkpoint)

    def _resume(self) -> bool:
        """Take up the checkpoint. Returns whether there was one."""
        if not self.folder.checkpoint.exists():
            return False
        try:
            saved = Checkpoint.load(self.folder.checkpoint, self.cell.data.dev.name)
        except DamagedError as error:
            Store(self.cell.config.output_dir).set_aside(self.folder.checkpoint, error)
            log.info(f"  {self.cell.name} starts again")
            return False
        if changed := self.scorer.inputs.manifests.changes(saved.manifest):
            log.info(f"  {self.cell.name} starts again, since {next(iter(changed))} has changed after its checkpoint")
            return False
        if saved.manifest.adopted and (reason := misread.why(self.cell.config, [], self.scorer.inputs)):
            log.info(f"  {self.cell.name} starts again, since {reason}")
            return False
        self.read_before_resuming = saved.manifest
        self.trainer.load_state_dict(saved.trainer)
        self.history, self.points, self.step_seconds = saved.history, saved.points, saved.step_seconds
        self.batches.changes = saved.changes
        self.started -= saved.seconds
        log.info(f"  {self.cell.name} resumes after step {self.trainer.done}")
        return True

    def _finish(self) -> Result:
        cell = self.cell
        self.points.setdefault("best", self.points["last"])  # no step was taken, or every evaluation had collapsed
        self.trainer.restore_best()
        if cell.config.post.kind != "none":
            self._fit_whitening_or_flow()
        elif self._precision_at(selected := self.points["best"].evaluation.step) != "fp32":
            self.points["best"] = self.scorer.on_dev(self.encoder, cell, selected)
        on_dev = self.scorer.of_dev(self.encoder, cell, self.points["best"].evaluation)
        on_tests, arrays = self.scorer.on_tests(self.encoder, cell, cell.tasks)
        for moment, point in self.points.items():
            arrays |= {f"{moment}.{name}": array for name, array in point.arrays.items()}
        result = self._result(on_dev.plus(on_tests))
        model = self._save_model(result) if cell.config.save_model else None
        Store(cell.config.output_dir).replace_model(self.folder, model)
        self.folder.write_history(self.history)
        self.folder.finish(result, arrays)
        return result

    def _save_model(self, result: Result) -> Path:
        draft = self.folder.model_draft
        self.encoder.save(draft)
        model_card.write(draft, result)
        if reason := export.why_only_simcse_loads(draft):
            log.info(f"{reason}.")
        return draft

    def _fit_whitening_or_flow(self) -> None:
        """On top of the selected checkpoint, which is then scored again. `start` and `last` stay without it."""
        config, encoder = self.cell.config, self.encoder
        if config.post.pooler and config.post.pooler != encoder.pooler:
            encoder.replace_pooler(config.post.pooler)
        embeddings = self.scorer.embed(encoder, self.cell, self.scorer.inputs.data.fitting_sentences(config))
        if config.post.kind == "whitening":
            encoder.post = post.fit_whitening(embeddings).to(encoder.device)
        else:
            encoder.post = post.fit_flow(embeddings, config.post.flow_steps, config.seed).to(encoder.device)
        self.points["best"] = self.scorer.on_dev(encoder, self.cell, self.points["best"].evaluation.step)

    def _manifest(self) -> Manifest:
        return self.read_before_resuming.plus(self.scorer.inputs.manifests.of(*self.recordings))

    def _result(self, scores: TaskScores) -> Result:
        cell, best = self.cell, self.points["best"].evaluation
        packages = [*RECORDED_PACKAGES, "peft"] if self.encoder.has_lora else RECORDED_PACKAGES
        return Result(
            id=cell.id,
            result_version=RESULT_VERSION,
            dev_set=best.dev_set,
            start=self.points["start"].evaluation,
            best=best,
            last=self.points["last"].evaluation,
            **dict(scores),
            changed=Changed.model_validate(self.batches.changes.shares()),
            seconds=time.monotonic() - self.started,
            seconds_per_step=median(self.step_seconds) if self.step_seconds else None,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            config=cell.config,
            identity=cell.identity,
            manifest=self._manifest(),
            data=cell.data,
            versions={"python": python_version(), **{name: version(name) for name in packages}},
            source=SOURCE,
            hardware=hardware_of(self.encoder.device, self.encoder.hidden_size),
        )
