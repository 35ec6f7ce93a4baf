"""Give the contenders their turns, one at a time and round by round, so that a noisy machine slows all alike."""

import multiprocessing
from collections import defaultdict
from collections.abc import Callable
from importlib.util import find_spec
from itertools import islice
from statistics import median
from typing import Any

from experiments.bench.contenders import EQUAL_VIEWS, OURS, PEER, PLAIN, Work, serve
from experiments.bench.flops import matmul_peak, step_flops
from experiments.config import Config
from experiments.inputs import Inputs
from simcse_core.errors import InputError
from simcse_core.hardware import DTYPES, describe, pick_device
from simcse_core.seeding import batch_order

WARM_UP = 2  # rounds that are not counted
SCORING_ROUNDS = 3


def race(config: Config, inputs: Inputs, rounds: int, announce: Callable[[str], None]) -> dict[str, Any]:
    config = inputs.cell(config).config
    corpus, size, device = inputs.corpus(config), config.train.batch_size, pick_device(config.device)
    if not config.same_text or (config.model.pooler, config.model.head) != ("cls", "train") or len(corpus) < size:
        raise InputError("The peers are set up for pairs=dropout, [CLS] with a head in training, and whole batches")
    whole = (rows for rows in batch_order(len(corpus), size, config.seed) if len(rows) == size)
    batches = [corpus.take(rows)[0] for rows in islice(whole, WARM_UP + rounds)]
    work = Work(config, batches, inputs.dev(config.data).sentences)

    context = multiprocessing.get_context("spawn")
    names = [OURS, PLAIN] + [PEER] * all(map(find_spec, ("sentence_transformers", "accelerate")))
    pipes, processes = {}, []
    for name in names:
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=serve, args=(name, work, theirs), daemon=True))
        processes[-1].start()
        theirs.close()

    def turn(name: str) -> tuple[float, int]:
        pipe = pipes[OURS if name == EQUAL_VIEWS else name]
        try:
            pipe.send(None)
            return pipe.recv()
        except (EOFError, OSError) as error:
            raise InputError(f"The {name} loop died, perhaps for lack of memory") from error

    steps, scoring, memory, peaks = defaultdict(list), defaultdict(list), {}, []
    try:
        for i in range(len(batches)):
            announce(f"Round {i + 1} of {len(batches)}")
            for name in (OURS, EQUAL_VIEWS, *names[1:]):
                seconds, memory[name] = turn(name)
                steps[name].append(seconds)
            peaks.append(matmul_peak(device, DTYPES[config.precision], min(1.0, steps[OURS][-1] / 3)))
        announce("Scoring")
        for name in [name for name in names if name != PLAIN] * SCORING_ROUNDS:
            scoring[name].append(turn(name)[0])
    finally:
        for pipe in pipes.values():
            pipe.close()
        for process in processes:
            process.join(10)
            process.kill()

    encoder = inputs.encoder(config.but(device="cpu"))
    lengths = [[len(ids) for ids in encoder.tokenize(texts, config.train.max_length)] for texts in batches[WARM_UP:]]
    flops = [step_flops(encoder.backbone.config, 2 * batch) for batch in lengths]
    ours, peak = steps[OURS][WARM_UP:], median(peaks[WARM_UP:])
    contenders = {
        name: {
            "seconds_per_step": median(times[WARM_UP:]),
            "times_ours": median(t / own for t, own in zip(times[WARM_UP:], ours, strict=True)),
            "peak_bytes": None if name == EQUAL_VIEWS else memory[name],
            "scoring_seconds": median(scoring[name]) if name in scoring else None,
            "rounds": times[WARM_UP:],
        }
        for name, times in steps.items()
    }
    return {
        "model": config.model.name,
        "precision": config.precision,
        "corpus": corpus.name,
        "batch_size": size,
        "mean_tokens": sum(map(sum, lengths)) / (rounds * size),
        "dev_set": inputs.dev(config.data).name,
        "hardware": describe(device),
        "contenders": contenders,
        "flops_per_step": median(flops),
        "matmul_peak": peak,
        "share_of_peak": median(f / t for f, t in zip(flops, ours, strict=True)) / peak,
    }
