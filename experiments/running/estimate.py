"""For `dry_run=true`: list the cells, and estimate time and disk from a few steps timed on this machine."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from experiments.analysis.progress import duration
from experiments.inputs.loader import Loader
from experiments.inputs.memo import Memo
from experiments.planning.cells import Cell
from experiments.planning.jobs import Job
from experiments.report.table import Table
from experiments.running.cell.batches import Batches
from experiments.running.cell.training import set_up
from simcse_core.device.hardware import device_or_cpu
from simcse_core.training.trainer import Trainer

TIMED_STEPS, TIMED_SECONDS = 5, 2  # timing stops at whichever limit comes first
TIMED_SENTENCES = 200
RECORD_BYTES = 100_000  # the rough size of a run folder without a model, with its W&B files
# A checkpoint holds the weights, Adam's two moments and the best weights. The old one stays until the new is whole.
MODELS_IN_A_CHECKPOINT = 4


@dataclass(frozen=True)
class Speed:
    step_seconds: float
    sentence_seconds: float  # to embed one sentence for scoring
    model_bytes: int


@dataclass(frozen=True)
class Cost:
    """What one job would take."""

    action: str
    steps: int = 0
    seconds: float = 0.0
    kept_bytes: int = 0
    model_bytes: int = 0  # of a model that is trained


def estimate(least: Sequence[Job], most: Sequence[Job], loader: Loader, workers: int) -> Table:
    """List the jobs of `most`. The two lists differ where the results will decide what is run."""
    speeds = Memo()
    lowest, costs = ([_cost_of(job, loader, speeds) for job in jobs] for jobs in (least, most))
    several_studies, rows = len({job.study for job in most}) > 1, []
    for job, cost in zip(most, costs, strict=True):
        label = f"{job.study}: {job.label}" if several_studies else job.label
        rows.append([label, job.cell.id, cost.action, "-" if cost.action == "reuse" else duration(cost.seconds)])

    def from_least_to_most(text_of: Callable[[list[Cost]], str]) -> str:
        return " to ".join(dict.fromkeys(map(text_of, (lowest, costs))))

    time_taken = from_least_to_most(lambda own: duration(sum(cost.seconds for cost in own)))
    cells = from_least_to_most(lambda own: f"{sum(cost.action != 'reuse' for cost in own):,}")
    steps = from_least_to_most(lambda own: f"{sum(cost.steps for cost in own):,}")
    kept_mb = sum(cost.kept_bytes for cost in costs) / 1e6
    # While points are compared, each waits in a checkpoint of its own.
    paused = sum(cost.model_bytes for cost in costs) * MODELS_IN_A_CHECKPOINT if any(job.until for job in most) else 0
    running = max((cost.model_bytes for cost in costs), default=0) * 2 * MODELS_IN_A_CHECKPOINT * workers
    notes = [
        f"Time: about {time_taken}, one cell after another on this machine. Cells to run: {cells}. Steps: {steps}.",
        f"Disk: about {kept_mb:,.1f} MB kept, and up to {(paused + running) / 1e6:,.0f} MB of checkpoints meanwhile.",
        "A dry run: nothing was written.",
    ]
    if workers > 1:
        notes[0] += f" The command trains up to {workers} at once, so it will take less."
    if any(job.cell.config.adapts_to_results for job in most):
        notes.insert(
            1, "The results will decide which cells are trained, and how far. This list is the costliest case."
        )
    if any(_has_probe(job.cell) for job in most):
        notes.insert(1, "That time leaves out the probes of the classification tasks.")
    return Table(["Arm and seed", "Cell", "Action", "Time"], rows, text_columns=3, notes=notes)


def _cost_of(job: Job, loader: Loader, speeds: Memo) -> Cost:
    if job.is_complete:
        return Cost("reuse")
    cell, (action, steps) = job.cell, _action(job)
    speed = speeds.call(_speed_key(cell), _measure_speed, cell, loader)
    seconds = steps * speed.step_seconds + _sentences_scored(job, loader) * speed.sentence_seconds
    kept_bytes = RECORD_BYTES + (speed.model_bytes if cell.config.save_model and not job.until else 0)
    return Cost(action, steps, seconds, kept_bytes, speed.model_bytes if steps else 0)


def _action(job: Job) -> tuple[str, int]:
    """Return what would be done with an incomplete cell, and at most how many steps that takes."""
    folder, steps = job.folder, job.steps
    is_finished = job.result() is not None
    if not steps or (is_finished and folder.has_model):
        return "score", 0
    if is_finished:
        return "train again", steps
    action = "resume" if folder.checkpoint.exists() else "train"
    return f"{action} to step {steps}" if job.until else action, steps


def _has_probe(cell: Cell) -> bool:
    return any(task.kind == "classification" for task in (cell.data.dev, *cell.data.tests.values()))


def _sentences_scored(job: Job, loader: Loader) -> int:
    cell = job.cell
    evaluations = max(1, math.ceil(job.steps / cell.config.eval.every))
    in_dev = evaluations * len(loader.dev(cell.config).sentences)
    in_tests = 0 if job.until else sum(len(loader.task(name, cell.config).sentences) for name in cell.tasks)
    return in_dev + in_tests + (cell.data.post.rows if cell.data.post else 0)


def _speed_key(cell: Cell) -> list[object]:
    """Return the settings that decide a cell's speed. Cells with equal keys are timed once."""
    config, train = cell.config, cell.config.train
    scoring: list[object] = [cell.identity["model"], config.model.fast, config.model.template]
    if not config.is_trained:
        return scoring
    one_pass = config.same_text and (config.dropout.shared_mask or config.dropout.p == 0)
    batches = [cell.data.train.hash, config.pairs.name, train.max_length, train.batch_size, train.micro_batch_size]
    method = [cell.identity.get("method"), config.views.model_dump(), bool(config.loss.mlm_weight)]
    return [*scoring, *batches, *method, config.precision, train.backward, one_pass, config.model.model_dump()]


def _measure_speed(cell: Cell, loader: Loader) -> Speed:
    config = cell.config.replace(device=device_or_cpu(cell.config.device))
    with set_up(config, loader.load(cell.config)) as parts:
        trainer, batches = parts.trainer, parts.batches
        step_seconds = _time_steps(trainer, batches) if cell.steps else 0.0
    sentences = loader.dev(cell.config).sentences
    sample = sentences[:: max(1, len(sentences) // TIMED_SENTENCES)]
    started = time.perf_counter()
    trainer.encoder.encode(sample)
    sentence_seconds = (time.perf_counter() - started) / len(sample)
    return Speed(step_seconds, sentence_seconds, sum(weights.nbytes for weights in trainer.encoder.parameters()))


def _time_steps(trainer: Trainer, batches: Batches) -> float:
    times: list[float] = []
    stream = batches.after(0)
    trainer.step(next(stream))  # untimed, since the first step also allocates the optimiser's state
    while len(times) < TIMED_STEPS and sum(times) < TIMED_SECONDS:
        started = time.perf_counter()
        trainer.step(next(stream)).tolist()  # reading the loss waits for the device
        times.append(time.perf_counter() - started)
    return median(times)
