"""Train one cell into its run folder, from step 0 or from its checkpoint."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from statistics import median

import torch

from experiments.config.schema import Config
from experiments.identity import RESULT_VERSION, source_digest
from experiments.inputs import models
from experiments.inputs.loader import Inputs, Loader
from experiments.inputs.memo import Memo
from experiments.inputs.plug_ins import augmenters, manifests, methods
from experiments.inputs.plug_ins.recording import Recording
from experiments.planning.cells import Cell
from experiments.planning.upgrade import misread
from experiments.records.manifest import Manifest
from experiments.records.run import (
    Changed,
    Hardware,
    HistoryRow,
    Moment,
    Parameters,
    Pause,
    Result,
    TaskScores,
    evaluations_in,
)
from experiments.records.store import RunFolder, Store
from experiments.running.cell import distributed, model_card
from experiments.running.cell.batches import Batches, RecentIds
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
RECORDED_PACKAGES += ["numpy", "scipy", "nlpaug", "nltk", "zuko", "sentence-transformers"]
SOURCE = source_digest()  # taken now, since the files may be edited during a run


@dataclass(frozen=True)
class Observers:
    """The callbacks that follow a cell's progress, and the signals that can stop it."""

    on_step: Callable[[int], None] = lambda done: None
    on_row: Callable[[HistoryRow], None] = lambda row: None
    interrupts: Interrupts = field(default_factory=Interrupts)


@dataclass(frozen=True)
class Shared:
    """Work that is the same for many cells, kept so that a process does it once."""

    scoring: Memo = field(default_factory=Memo)
    recent_ids: dict[str, RecentIds] = field(default_factory=lambda: defaultdict(dict))  # by the model's fingerprint


@dataclass(frozen=True)
class SetUp:
    trainer: Trainer
    batches: Batches
    recording: Recording  # of what the plug-ins have read so far
    started: float  # on the monotonic clock, before the model was loaded


@contextmanager
def set_up(config: Config, inputs: Inputs, shared: Shared | None = None) -> Iterator[SetUp]:
    """Build a cell's trainer and batches. Use them within the block, where the user's modules are loaded afresh."""
    started = time.monotonic()
    with inputs.user_code.fresh() as scope:
        encoder = models.load_encoder(config, warn=lambda _: None, is_fetched=True)  # the loader has warned
        method = methods.build(config, scope) if config.is_trained else None
        trainer = Trainer(encoder, config.train_settings(), models.load_masked_lm(config, encoder), method)
        augmenter = augmenters.build(config, inputs.augmenter, scope)
        # Another method could change the tokenizer or the ids, and so spoil them for the next cell.
        recent = shared.recent_ids[inputs.model.pinned.fingerprint] if shared and config.has_default_method else None
        batches = Batches(config, inputs.corpus, inputs.has_labels, augmenter, encoder.templates, recent)
        yield SetUp(trainer, batches, scope.recording, started)


def hardware_of(device: torch.device, width: int) -> Hardware:
    """Describe the hardware for the record. The model's width decides the matrix library."""
    library = matmul.library_for(device, width)
    chosen = {} if library == matmul.DEFAULT else {"matmul": library}
    return Hardware.model_validate(hardware.describe(device) | chosen)


def follow_the_first_process(loader: Loader) -> None:
    """Take this process's share of each step. Under torchrun, that is the whole work of every process but the first."""
    for cell, checkpoint, until in distributed.orders():
        with set_up(cell.config, loader.load(cell.config)) as parts:
            trainer, batches = parts.trainer, parts.batches
            if checkpoint:
                trainer.load_state_dict(Checkpoint.load(checkpoint, cell.data.dev.name).trainer)
            trainer.fit(batches.after(trainer.done), until=until)


def train_cell(cell: Cell, inputs: Inputs, folder: RunFolder, shared: Shared, observers: Observers) -> Result:
    with set_up(cell.config, inputs, shared) as parts:
        training = Training(cell, inputs, folder, parts, shared, observers)
        training.train(until=None)
        return training.finish()


def pause_cell(cell: Cell, inputs: Inputs, folder: RunFolder, shared: Shared, observers: Observers, at: int) -> None:
    """Train up to an evaluation, and leave a checkpoint from which the cell ends as if it had never paused."""
    with set_up(cell.config, inputs, shared) as parts:
        training = Training(cell, inputs, folder, parts, shared, observers)
        training.train(until=at)
        training.pause()


class Training:
    def __init__(
        self, cell: Cell, inputs: Inputs, folder: RunFolder, parts: SetUp, shared: Shared, observers: Observers
    ) -> None:
        self.cell, self.inputs, self.folder, self.observers = cell, inputs, folder, observers
        self.scorer = Scorer(parts.trainer.encoder, cell, inputs, shared.scoring)
        self.trainer, self.batches = parts.trainer, parts.batches
        self.recordings = [*inputs.recordings.values(), parts.recording]
        self.read_before_resuming = Manifest()
        self.started, self.last_saved = parts.started, time.monotonic()
        self.encoder = self.trainer.encoder
        self.history: list[HistoryRow] = []
        self.points: dict[Moment, DevPoint] = {}
        self.step_seconds: list[float] = []

    def train(self, until: int | None) -> None:
        resumed = self._resume()
        self.folder.write_history(self.history)  # drops any rows from after the checkpoint
        for row in self.history:
            self.observers.on_row(row)
        if not resumed:
            self.points["start"] = self.points["last"] = self.scorer.untrained()
            self._log(self._with_scores(HistoryRow(step=0)))
        distributed.lead((self.cell, self.folder.checkpoint if resumed else None, until))
        self.trainer.fit(self.batches.after(self.trainer.done), self._evaluate, self._after_steps, until)

    def pause(self) -> None:
        self._save_checkpoint()
        Pause(dev=evaluations_in(self.history), manifest=self._manifest()).write(self.folder.pause_file)

    def _evaluate(self, step: int) -> float | None:
        self.points["last"] = self.scorer.on_dev(step, self._precision_at(step))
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
        """Load the checkpoint, if there is one that still holds. Return whether there was."""
        if not self.folder.checkpoint.exists():
            return False
        try:
            saved = Checkpoint.load(self.folder.checkpoint, self.cell.data.dev.name)
        except DamagedError as error:
            Store(self.cell.config.output_dir).set_aside(self.folder.checkpoint, error)
            log.info(f"  {self.cell.name} starts again")
            return False
        if changed := manifests.changes(self.inputs.user_code, saved.manifest):
            log.info(f"  {self.cell.name} starts again, since {next(iter(changed))} has changed after its checkpoint")
            return False
        model, texts = (self.inputs.model, self.encoder.templates), ([self.inputs.dev], self.inputs.fitting_sentences)
        if saved.manifest.adopted and (reason := misread.why(self.cell.config, *model, *texts)):
            log.info(f"  {self.cell.name} starts again, since {reason}")
            return False
        self.read_before_resuming = saved.manifest
        self.trainer.load_state_dict(saved.trainer)
        self.history, self.points, self.step_seconds = saved.history, saved.points, saved.step_seconds
        self.batches.changes = saved.changes
        self.started -= saved.seconds
        if not ((pause := self.folder.pause()) and pause.step == self.trainer.done):  # a planned pause is no news
            log.info(f"  {self.cell.name} resumes after step {self.trainer.done}")
        return True

    def finish(self) -> Result:
        cell = self.cell
        self.points.setdefault("best", self.points["last"])  # no step was taken, or every evaluation had collapsed
        self.trainer.restore_best()
        if cell.config.post.kind != "none":
            self._fit_whitening_or_flow()
        elif self._precision_at(selected := self.points["best"].evaluation.step) != "fp32":
            self.points["best"] = self.scorer.on_dev(selected)
        on_dev = self.scorer.of_dev(self.points["best"].evaluation)
        on_tests, arrays = self.scorer.on_tests(cell.tasks)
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
        """Fit it on top of the selected checkpoint, and score that again. `start` and `last` stay without it."""
        config, encoder = self.cell.config, self.encoder
        if config.post.pooler and config.post.pooler != encoder.pooler:
            encoder.replace_pooler(config.post.pooler)
        embeddings = self.scorer.embed(self.inputs.fitting_sentences)
        if config.post.kind == "whitening":
            encoder.post = post.fit_whitening(embeddings).to(encoder.device)
        else:
            encoder.post = post.fit_flow(embeddings, config.post.flow_steps, config.seed).to(encoder.device)
        self.points["best"] = self.scorer.on_dev(self.points["best"].evaluation.step)

    def _manifest(self) -> Manifest:
        return self.read_before_resuming.plus(manifests.of(self.inputs.user_code, *self.recordings))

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
            parameters=Parameters(
                encoder=sum(weights.numel() for weights in self.encoder.parameters()),
                trained=sum(weights.numel() for weights in self.trainer.parameters) if cell.steps else 0,
            ),
        )
