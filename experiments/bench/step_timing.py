"""Time a training step of each loop. The loops take turns, round by round, so that a noisy machine slows all alike."""

import math
import multiprocessing
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from statistics import median
from typing import Any

from experiments.bench import POOLERS, peer_is_installed
from experiments.bench.flops import matmul_peaks, step_flops
from experiments.bench.loops import EQUAL_VIEWS, OURS, PEER, PLAIN, SAMPLED, Turn, Work, serve
from experiments.config.schema import Config
from experiments.inputs import models
from experiments.inputs.loader import Loader
from experiments.planning.cells import make_cell
from experiments.records.base import Part, Record
from experiments.records.run import Hardware
from experiments.running.cell.training import hardware_of
from simcse_core.device.hardware import DTYPES, pick_device
from simcse_core.errors import InputError
from simcse_core.seeding import batch_order

WARM_UP = 2  # rounds that are not counted
SCORING_ROUNDS = 3
MOST_SCORED = 1000  # sentences of the dev set


class LoopTiming(Part):
    seconds_per_step: float
    times_ours: float  # the median ratio of this loop's time to ours, within a round
    peak_bytes: int | None
    scoring_seconds: float | None  # to embed the dev set's sentences, in fp32
    seconds_a_sentence: float | None  # to embed one at a time
    rounds: list[float]  # the seconds of each step
    first_loss: float | None  # equal for all loops at dropout.p=0, which shows that they do the same work


class StepTimings(Record):
    """The content of the file that `out=` names."""

    model: str
    precision: str
    corpus: str
    batch_size: int
    mean_tokens: float
    dev_set: str
    sentences_scored: int
    hardware: Hardware
    contenders: dict[str, LoopTiming]
    flops_per_step: float
    matmul_peak: float  # the fastest library's operations a second
    matmul_peaks: dict[str, float]  # by library
    share_of_peak: float


def time_steps(config: Config, loader: Loader, rounds: int, announce: Callable[[str], None]) -> StepTimings:
    config = make_cell(config, loader.load(config)).config
    work, device = _work(config, loader, WARM_UP + rounds), pick_device(config.device)
    names = [OURS, PLAIN]
    if peer_is_installed():
        names.append(PEER)

    steps: dict[str, list[Turn]] = defaultdict(list)
    scoring: dict[str, list[float]] = defaultdict(list)
    singly: dict[str, list[float]] = defaultdict(list)
    peaks = []
    with _started_loops(names, work) as take_turn:
        for i in range(len(work.batches)):
            announce(f"Round {i + 1} of {len(work.batches)}")
            for name in (*work.variants, *names[1:]):
                steps[name].append(take_turn(name))
            peaks.append(matmul_peaks(device, DTYPES[config.precision], min(1.0, steps[OURS][-1].seconds / 3)))
        announce("Scoring")
        for _ in range(SCORING_ROUNDS):
            for name in names:
                if name != PLAIN:
                    scoring[name].append(take_turn(name).seconds)
                    singly[name].append(take_turn(name).seconds / len(work.single_sentences))

    encoder, limit = models.load_encoder(config.replace(device="cpu")), config.train.max_length
    lengths = [[len(ids) for ids in encoder.tokenize(texts, limit)] for texts in work.batches[WARM_UP:]]
    flops = [step_flops(encoder, batch + batch) for batch in lengths]  # two views of each sentence
    ours = [turn.seconds for turn in steps[OURS][WARM_UP:]]
    by_library = {library: median(rates[library] for rates in peaks[WARM_UP:]) for library in peaks[0]}
    peak = max(by_library.values())
    return StepTimings(
        model=config.model.name,
        precision=config.precision,
        corpus=loader.corpus(config).name,
        batch_size=config.train.batch_size,
        mean_tokens=sum(map(sum, lengths)) / (rounds * config.train.batch_size),
        dev_set=loader.dev(config).name,
        sentences_scored=len(work.dev_sentences),
        hardware=hardware_of(device, encoder.hidden_size),
        contenders={name: _timing(name, turns, scoring[name], singly[name], ours) for name, turns in steps.items()},
        flops_per_step=median(flops),
        matmul_peak=peak,
        matmul_peaks=by_library,
        share_of_peak=median(count / seconds for count, seconds in zip(flops, ours, strict=True)) / peak,
    )


def check_is_comparable(config: Config) -> None:
    """Refuse settings that the other loops do not implement, since they would then do different work."""
    if not config.same_text or config.model.pooler not in POOLERS or config.model.head == "keep":
        poolers = ", ".join(POOLERS)
        raise InputError(f"The other loops need pairs=dropout, one of the poolers {poolers}, and no head that is kept")
    if not config.has_default_method or config.views.change_anything or config.model.template or config.model.lora.rank:
        raise InputError("The other loops need method=simcse, with no change under `views`, no template and no LoRA")
    if (config.train.layer_decay, config.train.head_lr_scale) != (1, 1):
        raise InputError("The other loops have one learning rate: leave train.layer_decay and train.head_lr_scale at 1")


def _work(config: Config, loader: Loader, rounds: int) -> Work:
    check_is_comparable(config)
    corpus, size = loader.corpus(config), config.train.batch_size
    if len(corpus) < size:
        raise InputError(f"The steps are timed on whole batches, and {corpus.name} has fewer than {size} rows")
    whole = (rows for rows in batch_order(len(corpus), size, config.seed) if len(rows) == size)
    dev_sentences = list(dict.fromkeys(loader.dev(config).sentences))
    evenly_spaced = dev_sentences[:: math.ceil(len(dev_sentences) / MOST_SCORED)]
    variants: dict[str, dict[str, Any]] = {
        OURS: {"backward": "exact"},
        EQUAL_VIEWS: {"backward": "exact", "shared_mask": True},
    }
    encoder = models.load_encoder(config)
    if encoder.skips_padding and encoder.device.type == "cpu":
        variants[SAMPLED] = {"backward": "sampled"}
    return Work(config, [corpus.take(rows)[0] for rows in islice(whole, rounds)], evenly_spaced, variants)


@contextmanager
def _started_loops(names: list[str], work: Work) -> Iterator[Callable[[str], Turn]]:
    """Start a process for each loop, and yield a function that gives the named loop its next turn."""
    context, pipes, processes = multiprocessing.get_context("spawn"), {}, []
    for name in names:
        pipes[name], their_end = context.Pipe()
        processes.append(context.Process(target=serve, args=(name, work, their_end), daemon=True))
        processes[-1].start()
        their_end.close()

    def take_turn(name: str) -> Turn:
        pipe = pipes[OURS if name in work.variants else name]  # our process takes those turns one after another
        try:
            pipe.send(None)
            return pipe.recv()
        except (EOFError, OSError) as error:
            raise InputError(f"The {name} loop died, perhaps for lack of memory") from error

    try:
        yield take_turn
    finally:
        for pipe in pipes.values():
            pipe.close()
        for process in processes:
            process.join(10)
            process.kill()


def _timing(name: str, turns: list[Turn], scoring: list[float], singly: list[float], ours: list[float]) -> LoopTiming:
    rounds = [turn.seconds for turn in turns[WARM_UP:]]
    return LoopTiming(
        seconds_per_step=median(rounds),
        times_ours=median(theirs / own for theirs, own in zip(rounds, ours, strict=True)),
        peak_bytes=None if name in (EQUAL_VIEWS, SAMPLED) else turns[-1].peak_bytes,
        scoring_seconds=median(scoring) if scoring else None,
        seconds_a_sentence=median(singly) if singly else None,
        rounds=rounds,
        first_loss=None if name in (EQUAL_VIEWS, SAMPLED) else turns[0].loss,  # whose first turn comes after an update
    )
