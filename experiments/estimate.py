"""For `dry_run=true`: list the cells, and estimate time and disk from a few steps timed on this machine."""

import time
from collections.abc import Sequence
from statistics import median

from experiments import terminal
from experiments.inputs import Cell, Inputs
from experiments.jobs import Job
from experiments.run import setup
from simcse_core.objective import PairBatch

SCORED_SENTENCES = 200
RECORD_BYTES = 100_000  # about a run folder without a model, with its W&B files


def _probe(cell: Cell, inputs: Inputs) -> tuple[float, float, int]:
    """Seconds a step, seconds to score a sentence, and the model's bytes."""
    trainer, batches = setup(cell, inputs)
    encoder, stream = trainer.encoder, batches.after(0)
    warm = encoder.tokenize(["Warm", "up"])
    trainer.step(PairBatch(warm, None if cell.config.same_text else warm, labels=[0, 1]))
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        started = time.perf_counter()
        trainer.step(next(stream)).tolist()
        times.append(time.perf_counter() - started)
    sentences = inputs.dev(cell.config.data).sentences
    some = sentences[:: max(1, len(sentences) // SCORED_SENTENCES)]
    started = time.perf_counter()
    encoder.encode(some)
    return median(times), (time.perf_counter() - started) / len(some), sum(p.nbytes for p in encoder.parameters())


def cost(cell: Cell, inputs: Inputs) -> tuple[float, int]:
    """The cell's seconds, and its model's bytes."""
    config, identity = cell.config, cell.identity
    one_pass = config.same_text and (config.dropout.shared_mask or config.dropout.p == 0)
    shape = [identity[key] for key in ("model", "data.train", "precision", "model.fast", "train.max_length")]
    kind = [*shape, config.train.batch_size, config.train.micro_batch_size, config.pairs.name, one_pass]
    kind += [config.model.encoders, bool(config.loss.mlm_weight)]
    step, sentence, size = inputs.once(["cost", *kind], lambda: _probe(cell, inputs))
    evaluations = -(-cell.steps // config.eval.every)
    pairs = max(1, evaluations) * cell.data["dev"]["rows"] + sum(test["rows"] for test in cell.data["tests"].values())
    fitted = cell.data["post"]["rows"] if "post" in cell.data else 0
    return cell.steps * step + (2 * pairs + fitted) * sentence, size


def show(jobs: Sequence[Job], inputs: Inputs, workers: int) -> None:
    rows, seconds, kept, largest = [], 0.0, 0, 0
    for job in jobs:
        if job.is_complete:
            rows.append([job.label, job.cell.id, "reuse", "-"])
            continue
        took, size = cost(job.cell, inputs)
        seconds, largest = seconds + took, max(largest, size)
        kept += RECORD_BYTES + size * bool(job.cell.config.save_model)
        action = "train again" if job.folder.result() else "resume" if job.folder.checkpoint.exists() else "train"
        rows.append([job.label, job.cell.id, action, terminal.duration(took)])
    terminal.table(["Cell", "Hash", "Action", "Time"], rows, text_columns=3)
    # A checkpoint holds the weights, Adam's two moments and the best weights; the old stays until the new is whole.
    passing = 2 * 4 * largest * workers
    terminal.say(f"Time: about {terminal.duration(seconds)}, one cell after another on this machine.")
    terminal.say(f"Disk: about {kept / 1e6:,.1f} MB kept, and up to {passing / 1e6:,.0f} MB of checkpoints meanwhile.")
    terminal.note("A dry run: nothing was written.")
