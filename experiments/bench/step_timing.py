"""Time a training step of each loop."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from statistics import median
from typing import Any, NamedTuple

from experiments.bench import POOLERS, Columns, loops, peer_is_installed, turns
from experiments.bench.calls import Encode, obstacle_to_calls, time_calls
from experiments.bench.flops import matmul_peaks, step_flops
from experiments.bench.turns import OURS, PEER, Turn
from experiments.config.schema import Config
from experiments.inputs.loader import Loader
from experiments.planning.cells import make_cell
from experiments.records.base import Part, Record
from experiments.records.run import Hardware
from experiments.running.cell.training import hardware_of, set_up
from simcse_core.device.hardware import DTYPES, pick_device
from simcse_core.errors import InputError

EQUAL_VIEWS, SAMPLED, PLAIN = "ours, equal views", "ours, sampled backward", "plain transformers"
WARM_UP = 2  # rounds that are not counted


class LoopTiming(Part):
    seconds_per_step: float
    times_ours: float  # this loop's `seconds_per_step` over ours
    peak_bytes: int | None
    rounds: list[float]  # the seconds of each step
    first_loss: float | None  # equal for all loops at dropout.p=0, which shows that they do the same work
    scoring_seconds: float | None = None  # to embed the dev set's sentences, in fp32
    seconds_a_sentence: float | None = None  # to embed one at a time


class StepTimings(Record):
    """The content of the file that `out=` names."""

    model: str
    precision: str
    corpus: str
    batch_size: int
    mean_tokens: float
    dev_set: str
    sentences_scored: int = 0
    hardware: Hardware
    contenders: dict[str, LoopTiming]
    peer_lacks: list[str]  # what our step does and the peer's does not
    flops_per_step: float
    matmul_peak: float  # the fastest library's operations a second
    matmul_peaks: dict[str, float]  # by library
    share_of_peak: float | None  # None for a step whose arithmetic `step_flops` does not count


class Rounds(NamedTuple):
    """What every loop is given, a batch for each round."""

    batches: list[Columns]
    lengths: list[list[int]]  # of every view of each batch, in tokens
    flops: list[int]  # of each batch
    hardware: Hardware
    can_sample: bool


def resolved(config: Config, loader: Loader) -> Config:
    """Check the inputs, and replace each `auto` by its value."""
    return make_cell(config, loader.load(config)).config


def time_steps_and_encoding(
    config: Config, loader: Loader, rounds: int, announce: Callable[[str], None]
) -> StepTimings:
    """Time every loop that can do this work, and then the encoding of the dev set's sentences."""
    config = resolved(config, loader)
    found = time_steps(config, loader, rounds, announce, every_loop=_is_plain_simcse(config))
    if obstacle_to_calls(config):
        return found
    sentences = loader.dev(config).sentences
    at_once, singly = Encode.at_once(sentences), Encode.one_at_a_time(sentences)
    seconds = time_calls(config, loader, {"A list": at_once, "One": singly}, sentences, announce)
    contenders = dict(found.contenders)
    for side, of_list in seconds["A list"].items():
        encoding = {"scoring_seconds": of_list, "seconds_a_sentence": seconds["One"][side] / len(singly.lists)}
        contenders[side] = contenders[side].model_copy(update=encoding)
    return found.model_copy(update={"contenders": contenders, "sentences_scored": len(at_once.lists[0])})


def time_steps(
    config: Config, loader: Loader, rounds: int, announce: Callable[[str], None], every_loop: bool = False
) -> StepTimings:
    """Time our step and the peer's. `every_loop` adds the plain loop, and our steps that cost less."""
    work, device = _rounds_of(config, loader, WARM_UP + rounds), pick_device(config.device)
    variants: dict[str, dict[str, Any]] = {OURS: {}}
    rivals: dict[str, turns.Loop] = {}
    if every_loop:
        variants = {OURS: {"backward": "exact"}, EQUAL_VIEWS: {"backward": "exact", "shared_mask": True}}
        variants |= {SAMPLED: {"backward": "sampled"}} if work.can_sample else {}
        rivals[PLAIN] = partial(loops.plain, config, work.batches)
    if peer_is_installed():
        rivals[PEER] = partial(loops.of_peer, config, work.batches)
    ours = partial(loops.ours, config, loader.user_code.folders, len(work.batches), list(variants.values()))

    steps: dict[str, list[Turn]] = defaultdict(list)
    peaks = []
    with turns.started({OURS: ours, **rivals}, config) as take_turn:
        for i in range(len(work.batches)):
            announce(f"Round {i + 1} of {len(work.batches)}")
            for name in (*variants, *rivals):
                steps[name].append(take_turn(OURS if name in variants else name))
            if i >= WARM_UP:
                peaks.append(matmul_peaks(device, DTYPES[config.precision], min(0.3, steps[OURS][-1].seconds / 6)))

    flops, our_seconds = work.flops[WARM_UP:], [turn.seconds for turn in steps[OURS][WARM_UP:]]
    by_library = {library: median(rates[library] for rates in peaks) for library in peaks[0]}
    peak, tokens = max(by_library.values()), list(chain(*work.lengths[WARM_UP:]))
    share = median(count / seconds for count, seconds in zip(flops, our_seconds, strict=True)) / peak
    return StepTimings(
        model=config.model.name,
        precision=config.precision,
        corpus=loader.corpus(config).name,
        batch_size=config.train.batch_size,
        mean_tokens=sum(tokens) / len(tokens),
        dev_set=loader.dev(config).name,
        hardware=work.hardware,
        contenders={name: _timing(name, taken, median(our_seconds)) for name, taken in steps.items()},
        peer_lacks=peer_lacks(config),
        flops_per_step=median(flops),
        matmul_peak=peak,
        matmul_peaks=by_library,
        share_of_peak=share if _is_plain_simcse(config) and _takes_two_whole_passes(config) else None,
    )


def peer_lacks(config: Config) -> list[str]:
    """Name the parts of this training that the peer leaves out. It is given its texts ready-made."""
    parts = {
        "the method": not config.has_default_method or config.pairs.name == "sbert",
        "the augmenter": config.pairs.augmenter,
        "the changes under `views`": config.views.change_anything,
        "the template": config.model.template,
        "the pooler": config.model.pooler not in POOLERS,
        "the MLM loss": config.loss.mlm_weight,
        "the second encoder": config.model.encoders > 1,
        "the dot product": config.loss.similarity != "cosine",
        "train.layer_decay and train.head_lr_scale": (config.train.layer_decay, config.train.head_lr_scale) != (1, 1),
    }
    return [name for name, is_used in parts.items() if is_used]


def _is_plain_simcse(config: Config) -> bool:
    return config.same_text and not config.model.lora.rank and not peer_lacks(config)


def _takes_two_whole_passes(config: Config) -> bool:
    return config.train.backward == "exact" and config.dropout.p > 0 and not config.dropout.shared_mask


def _rounds_of(config: Config, loader: Loader, steps: int) -> Rounds:
    if not config.is_trained:
        raise InputError("bench times training, which loss.objective=none leaves out")
    if len(corpus := loader.corpus(config)) < (size := config.train.batch_size):
        raise InputError(f"The steps are timed on whole batches, and {corpus.name} has fewer than {size} rows")
    with set_up(config, loader.load(config)) as cell:
        encoder, texts = cell.trainer.encoder, list(islice(cell.batches.texts(), steps))
        batches = [one.columns[:2] if cell.batches.has_labels else one.columns for one in texts]
        views = (encoder.tokenize(list(chain(*columns)), config.train.max_length) for columns in batches)
        lengths = [list(map(len, ids)) for ids in views]
        flops = [step_flops(encoder, of_batch) for of_batch in lengths]
        can_sample = encoder.skips_padding and encoder.device.type == "cpu"
        return Rounds(batches, lengths, flops, hardware_of(encoder.device, encoder.hidden_size), can_sample)


def _timing(name: str, taken: list[Turn], our_seconds: float) -> LoopTiming:
    rounds = [turn.seconds for turn in taken[WARM_UP:]]
    shares_our_process = name in (EQUAL_VIEWS, SAMPLED)  # so its first turn comes after an update
    return LoopTiming(
        seconds_per_step=median(rounds),
        times_ours=median(rounds) / our_seconds,
        peak_bytes=None if shares_our_process else taken[-1].peak_bytes,
        rounds=rounds,
        first_loss=None if shares_our_process else taken[0].loss,
    )
