"""What a user asks of a trained model, as we do it and as the peer does: encode, search, and score a task."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, Protocol

import numpy as np
import torch

from experiments.bench import POOLERS, peer_is_installed, turns
from experiments.bench.probe_timing import fit_in_turn
from experiments.bench.turns import OURS, PEER, Clock
from experiments.config.schema import Config
from experiments.inputs.loader import Loader
from experiments.running.cell.scoring import embed_by_role
from simcse_core import evaluation
from simcse_core.errors import InputError
from simcse_core.evaluation import ScoredPairs, Task
from simcse_core.evaluation.classification import Classification
from simcse_core.evaluation.pairs import LabelledPairs
from simcse_core.evaluation.probe_settings import MODES
from simcse_core.evaluation.retrieval import Retrieval
from simcse_core.inference.index import Index
from simcse_core.inference.simcse import SimCSE

ROUNDS = 3
MOST_TEXTS, SINGLE_TEXTS = 1000, 40  # about this many sentences are encoded as a list, and one at a time
TOP_K = 5

Ready = Callable[[], object]  # the part of a call that is timed


class Call(Protocol):
    """Each method does what is not to be timed, and returns the rest."""

    def ours(self, model: SimCSE) -> Ready: ...

    def of_peer(self, model: Any, batch_size: int) -> Ready: ...


@dataclass(frozen=True)
class Encode:
    lists: list[list[str]]  # each is one call

    @classmethod
    def at_once(cls, texts: Sequence[str]) -> "Encode":
        return cls([_evenly_spaced(texts, MOST_TEXTS)])

    @classmethod
    def one_at_a_time(cls, texts: Sequence[str]) -> "Encode":
        return cls([[text] for text in _evenly_spaced(texts, SINGLE_TEXTS)])

    def ours(self, model: SimCSE) -> Ready:
        return lambda: [model.encode(texts) for texts in self.lists]

    def of_peer(self, model: Any, batch_size: int) -> Ready:
        return lambda: [model.encode(texts, batch_size=batch_size) for texts in self.lists]


def _evenly_spaced(texts: Sequence[str], most: int) -> list[str]:
    distinct = list(dict.fromkeys(texts))  # since only we would skip a repeat
    return distinct[:: math.ceil(len(distinct) / most)]


@dataclass(frozen=True)
class Search:
    queries: Encode
    documents: int  # their embeddings are random, which takes as long to search as any

    def _embeddings(self, width: int) -> torch.Tensor:
        return torch.nn.functional.normalize(torch.randn(self.documents, width))

    def ours(self, model: SimCSE) -> Ready:
        embeddings = self._embeddings(len(model.encode("a"))).numpy()
        model.index = Index([str(i) for i in range(self.documents)], embeddings)
        return lambda: [model.search(queries, -1, TOP_K) for queries in self.queries.lists]

    def of_peer(self, model: Any, batch_size: int) -> Ready:
        from sentence_transformers.util import dot_score, semantic_search

        encode = partial(model.encode, batch_size=batch_size, convert_to_tensor=True, normalize_embeddings=True)
        embeddings = self._embeddings(len(encode("a"))).to(model.device)
        search = partial(semantic_search, corpus_embeddings=embeddings, top_k=TOP_K, score_function=dot_score)
        return lambda: [search(encode(queries)) for queries in self.queries.lists]


@dataclass(frozen=True)
class Score:
    task: Task

    def ours(self, model: SimCSE) -> Ready:
        return lambda: evaluation.score(self.task, embed_by_role(model.encoder, self.task), model.device).score

    def of_peer(self, model: Any, batch_size: int) -> Ready:
        """Use the peer's evaluator of this kind of task, or for classification, where it has none, SentEval's loop."""
        task = self.task
        if isinstance(task, Classification):
            return lambda: _by_sentevals_loop(task, model.encode(task.sentences, batch_size=batch_size))
        evaluator = _evaluator_of(task, batch_size)
        return lambda: 100 * evaluator(model)[evaluator.primary_metric]


def _by_sentevals_loop(task: Classification, embeddings: np.ndarray) -> float | None:
    dev, test = task.run(partial(fit_in_turn, task.features(embeddings), np.array(task.labels), mode=MODES[task.mode]))
    return (test or dev).score


def _evaluator_of(task: Task, batch_size: int) -> Any:
    from sentence_transformers.sentence_transformer import evaluation as peer

    if isinstance(task, Retrieval):
        queries, documents = ({str(i): text for i, text in enumerate(x)} for x in (task.queries, task.documents))
        relevant = {str(i): set(map(str, grades)) for i, grades in enumerate(task.relevant)}
        return peer.InformationRetrievalEvaluator(queries, documents, relevant, batch_size=batch_size, map_at_k=[10])
    assert isinstance(task, ScoredPairs)
    if isinstance(task, LabelledPairs):
        labels = list(map(int, task.gold))
        return peer.BinaryClassificationEvaluator(task.first, task.second, labels, batch_size=batch_size)
    return peer.EmbeddingSimilarityEvaluator(task.first, task.second, task.gold, batch_size=batch_size)


def obstacle_to_calls(config: Config) -> str | None:
    if config.model.pooler not in POOLERS:
        return f"the pooler {config.model.pooler}"
    return "the template" if config.model.template else None


def time_calls(
    config: Config, loader: Loader, calls: Mapping[str, Call], sample: Sequence[str], announce: Callable[[str], None]
) -> dict[str, dict[str, float]]:
    """Return the median seconds of each call, for each side. The peer chooses its batch size on the `sample` texts."""
    if obstacle := obstacle_to_calls(config):
        raise InputError(f"The peer would do other work, since it lacks {obstacle}")
    loops: dict[str, turns.Loop] = {OURS: partial(_our_loop, config, list(calls.values()), sample)}
    if peer_is_installed():
        loops[PEER] = partial(_peers_loop, config, loader.model(config).max_tokens, list(calls.values()), sample)
    seconds = {}
    with turns.started(loops, config) as take_turn:
        for side in loops:
            take_turn(side)  # to warm up
        for name in calls:
            announce(name)
            _setting_up, *rounds = [{side: take_turn(side).seconds for side in loops} for _ in range(1 + ROUNDS)]
            seconds[name] = {side: median(one[side] for one in rounds) for side in loops}
    return seconds


def _our_loop(config: Config, calls: Sequence[Call], sample: Sequence[str], clock: Clock) -> None:
    pooler = "cls_before_pooler" if config.model.pooler == "cls" else config.model.pooler
    model = SimCSE(config.model.name, clock.device, pooler=pooler, trust_remote_code=config.model.trust_remote_code)
    with clock.turn():
        model.encode(sample[:64])
    _take_turns([partial(call.ours, model) for call in calls], clock)


def _peers_loop(config: Config, max_tokens: int, calls: Sequence[Call], sample: Sequence[str], clock: Clock) -> None:
    from experiments.bench.peer import Peer

    model = Peer(config, clock.device, max_tokens).without_head
    with clock.turn():
        model.encode(sample[:64])
        batch_size = _best_batch_size(model, sample)
    _take_turns([partial(call.of_peer, model, batch_size) for call in calls], clock)


def _take_turns(set_ups: Sequence[Callable[[], Ready]], clock: Clock) -> None:
    for set_up in set_ups:
        with clock.turn():
            call = set_up()
        for _ in range(ROUNDS):
            with clock.turn():
                call()


def _best_batch_size(model: Any, sentences: Sequence[str]) -> int:
    """Find the fastest batch size. Of a large set, take texts of middling length, which pad as little as it does."""
    trial = sentences if len(sentences) <= 256 else sorted(sentences, key=len)[len(sentences) // 2 :][:256]

    def seconds(size: int) -> float:
        started = time.perf_counter()
        model.encode(trial, batch_size=size)
        return time.perf_counter() - started

    return min((8, 32, 64, 128, 256), key=seconds)
