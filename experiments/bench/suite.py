"""`simcse bench work=all`: every kind of work beside the peer, on several models, in one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydantic import Field

from experiments.bench import command_timing, peer_is_installed
from experiments.bench.calls import Call, Encode, Score, Search, time_calls
from experiments.bench.step_timing import resolved, time_steps
from experiments.bench.turns import OURS, PEER
from experiments.config.compose import Composer
from experiments.config.overrides import key_of, protect, quoted
from experiments.config.schema import Config
from experiments.inputs.loader import Loader
from experiments.planning.request import Request
from experiments.records.base import Part, Record
from experiments.records.run import Hardware
from simcse_core.device.hardware import describe, pick_device
from simcse_core.errors import InputError, check_choice
from simcse_core.evaluation import ScoredPairs, Task
from simcse_core.evaluation.pairs import LabelledPairs
from simcse_core.evaluation.retrieval import Retrieval

TINY, MINILM = "google/bert_uncased_L-2_H-128_A-2", "sentence-transformers/all-MiniLM-L6-v2"
DISTILBERT, BASE = "distilbert/distilbert-base-uncased", "google-bert/bert-base-uncased"
MPNET, MODERNBERT = "sentence-transformers/all-mpnet-base-v2", "answerdotai/ModernBERT-base"
DECODER = "distilbert/distilgpt2"
MODELS = (TINY, MINILM, DISTILBERT, MPNET, BASE, MODERNBERT, DECODER)

ROUNDS = 5  # of a step
SENTENCES_A_LONG_TEXT = 12
DEFAULTS = ("scale=laptop", "train.batch_size=64")  # the scale gives the study its length
STUDY = ("study=dropout", "arms=[p0.1]", "seeds=[0,1,2]")
PAIRS = ("supervised", "next_sentence", "crop", "delete", "synonym", "mlm")
METHODS = ("esimcse", "consert", "mirror", "promptbert", "mixcse", "arccse", "gaussian", "rankcse", "sbert")
OPTIONS = ("model.lora.rank=8", "model.encoders=2", "loss.mlm_weight=0.1")


class Measurement(Part):
    work: str
    model: str
    ours: float  # seconds
    peer: float
    peer_lacks: list[str] = Field(default_factory=list)  # what we do and the peer does not
    peak_bytes: tuple[int, int] | None = None  # ours and the peer's
    share_of_peak: float | None = None  # of the chip's rate of multiplying matrices


class SuiteTimings(Record):
    """The content of the file that `out=` names."""

    hardware: Hardware
    measurements: list[Measurement]
    skipped: list[str]  # each with its reason


@dataclass(frozen=True)
class Bench:
    """All that the timings of one model need."""

    model: str
    words: Sequence[str]  # the user's settings
    loader: Loader
    announce: Callable[[str], None]

    def command_words(self, *of_work: str) -> list[str]:
        """`of_work` has the settings that make a kind of work what its row says."""
        if clashes := set(map(key_of, of_work)) & set(map(key_of, self.words)):
            raise InputError(f"That work sets {', '.join(sorted(clashes))} itself")
        pooler = ["model.pooler=last"] if self.model == DECODER else []
        return [*pooler, *DEFAULTS, *of_work, *self.words, f"model.name={quoted(self.model)}"]

    def config(self, *of_work: str) -> Config:
        overrides = [protect(word, may_sweep=False) for word in self.command_words(*of_work)]
        return resolved(Composer(None).compose(overrides).config, self.loader)

    def step(self, work: str, config: Config, in_detail: bool = False) -> Measurement:
        found = time_steps(config, self.loader, ROUNDS, lambda text: self.announce(f"{self.model}. {work}. {text}"))
        ours, peer = found.contenders[OURS], found.contenders[PEER]
        return Measurement(
            work=work,
            model=self.model,
            ours=ours.seconds_per_step,
            peer=peer.seconds_per_step,
            peer_lacks=found.peer_lacks,
            peak_bytes=(ours.peak_bytes or 0, peer.peak_bytes or 0) if in_detail else None,
            share_of_peak=found.share_of_peak if in_detail else None,
        )

    def calls(self, calls: dict[str, Call], sample: Sequence[str] = ()) -> list[Measurement]:
        config = self.config()
        seconds = time_calls(config, self.loader, calls, sample or self.loader.dev(config).sentences, self.announce)
        return [Measurement(work=work, model=self.model, ours=s[OURS], peer=s[PEER]) for work, s in seconds.items()]

    def long_texts(self, count: int) -> list[str]:
        corpus = self.loader.corpus(self.config())
        sentences = corpus.take(range(min(len(corpus), count * SENTENCES_A_LONG_TEXT)))[0]
        return [
            " ".join(sentences[i : i + SENTENCES_A_LONG_TEXT]) for i in range(0, len(sentences), SENTENCES_A_LONG_TEXT)
        ]


def _step(bench: Bench) -> list[Measurement]:
    return [bench.step("Step", bench.config(), in_detail=True)]


def _variant(override: str) -> Callable[[Bench], list[Measurement]]:
    def measure(bench: Bench) -> list[Measurement]:
        teacher = [f"method.teacher={quoted(bench.model)}"] if override == "method=rankcse" else []
        return [bench.step(f"Step, {override}", bench.config(override, *teacher))]

    return measure


def _larger_steps(bench: Bench) -> list[Measurement]:
    usual = bench.config()
    size, length = usual.train.batch_size, usual.train.max_length
    more_rows = usual.replace(train=usual.train.replace(batch_size=10 * size))
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "long.txt")
        file.write_text("\n".join(bench.long_texts(10 * size)), encoding="utf-8")
        data, train = usual.data.replace(corpus=str(file)), usual.train.replace(max_length=10 * length)
        longer = resolved(usual.replace(data=data, train=train), bench.loader)
        return [
            bench.step("Step, 10 times the rows", more_rows, in_detail=True),
            bench.step("Step, 10 times the length", longer, in_detail=True),
        ]


def _encode(bench: Bench) -> list[Measurement]:
    sentences = bench.loader.dev(bench.config()).sentences
    return bench.calls({"Encode a list": Encode.at_once(sentences), "Encode one": Encode.one_at_a_time(sentences)})


def _encode_long_texts(bench: Bench) -> list[Measurement]:
    texts = bench.long_texts(64)
    return bench.calls({"Encode long texts": Encode.at_once(texts)}, sample=texts)


def _search(bench: Bench) -> list[Measurement]:
    sentences = bench.loader.dev(bench.config()).sentences
    calls: dict[str, Call] = {}
    for count in (1000, 200_000):
        calls[f"Search {count:,}, one query"] = Search(Encode.one_at_a_time(sentences), count)
        calls[f"Search {count:,}, a list"] = Search(Encode.at_once(sentences), count)
    return bench.calls(calls)


def _tasks(bench: Bench) -> list[Measurement]:
    """The dev set's graded pairs are made into two more kinds of task. Only their time matters here."""
    config = bench.config()
    dev = bench.loader.dev(config)
    if not isinstance(dev, ScoredPairs):
        raise InputError("The tasks are made from data.dev, which must hold pairs")
    matches = [float(grade > dev.threshold) for grade in dev.gold]
    relevant = [{i: 1.0} for i in range(len(dev.second))]
    tasks: dict[str, Task] = {
        "similarity": dev,
        "pairs": LabelledPairs(dev.name, dev.first, dev.second, matches),
        "retrieval": Retrieval(dev.name, dev.first, dev.second, relevant),
        "classification, against a loop like SentEval's": bench.loader.task("cr_dev", config),
    }
    return bench.calls({f"Task, {name}": Score(task) for name, task in tasks.items()})


def _commands(bench: Bench) -> list[Measurement]:
    words = bench.command_words(*STUDY)
    request = Request(words, None, may_sweep=False)
    study = command_timing.time_study(request, words, bench.loader, bench.announce)
    seconds = {
        "simcse eval": command_timing.time_eval(bench.config(), bench.command_words(), bench.loader),
        "simcse train, 3 cells": (study.ours.seconds, study.peer.seconds),
        "experiments.train, 3 cells": (
            command_timing.time_study_from_python(request, words, bench.loader),
            study.peer.seconds,
        ),
        "simcse train again, against loading a model": (study.seconds_again, study.seconds_to_load),
    }
    return [Measurement(work=work, model=bench.model, ours=a, peer=b) for work, (a, b) in seconds.items()]


class Work(NamedTuple):
    group: str  # its name in `work=`
    measure: Callable[[Bench], list[Measurement]]
    models: Sequence[str]  # unless the command names its own


WORKS = [
    Work("step", _step, MODELS),
    Work("sampled", _variant("train.backward=sampled"), (TINY, DISTILBERT, BASE)),
    Work("larger", _larger_steps, (TINY,)),
    *(Work("options", _variant(override), (TINY, DISTILBERT)) for override in OPTIONS),
    *(Work("pairs", _variant(f"pairs={name}"), (TINY, DISTILBERT)) for name in PAIRS),
    *(Work("methods", _variant(f"method={name}"), (TINY, DISTILBERT)) for name in METHODS),
    Work("encode", _encode, MODELS),
    Work("long", _encode_long_texts, (TINY, MINILM)),
    Work("search", _search, (TINY, MINILM)),
    Work("tasks", _tasks, (TINY, MINILM)),
    Work("commands", _commands, (TINY,)),
]


def time_suite(
    groups: Sequence[str],
    models: Sequence[str],
    words: Sequence[str],
    announce: Callable[[str], None],
) -> SuiteTimings:
    """Time these groups of work, on the given models or else on each one's own. Work that cannot run is skipped."""
    if not peer_is_installed():
        raise InputError('work= needs sentence-transformers: pip install ".[bench]"')
    for group in groups:
        check_choice("work", group, ["all", *dict.fromkeys(work.group for work in WORKS)])
    device = pick_device(Request(words, None, may_sweep=False).config.device)
    measurements, skipped = [], []
    for work in (work for work in WORKS if {"all", work.group} & set(groups)):
        for model in models or work.models:
            try:
                with Loader([]) as loader:
                    measurements += work.measure(Bench(model, words, loader, announce))
            except InputError as error:
                skipped.append(f"Some of work={work.group} was not timed on {model}. {error}")
    if not measurements:
        raise InputError(skipped[0])
    return SuiteTimings(hardware=Hardware.model_validate(describe(device)), measurements=measurements, skipped=skipped)
