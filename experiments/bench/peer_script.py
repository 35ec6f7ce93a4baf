"""A sentence-transformers script that makes a study's table: `python -m experiments.bench.peer_script CELLS SCORES`.

It trains one cell after another, on every core. It is given its batches ready-made, and it keeps no checkpoint, no
record and no W&B run.
"""

import json
import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from experiments.bench import Columns
from experiments.running import process_setup

if TYPE_CHECKING:
    from experiments.config.schema import Config
    from simcse_core.evaluation import ScoredPairs

SCORING_BATCH = 128


def best_score(config: "Config", batches: list[Columns], dev: "ScoredPairs") -> float | None:
    """Train one cell and return its best dev score. Like us, it measures alignment and uniformity at each score."""
    import torch
    from transformers import TrainerCallback

    from experiments.bench.peer import Peer
    from simcse_core.device.hardware import pick_device

    if config.threads:
        torch.set_num_threads(config.threads)
    peer, scores = Peer(config, pick_device(config.device)), []

    class Evaluate(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
            if state.global_step % config.eval.every == 0 or state.global_step == len(batches):
                embeddings = peer.encode(dev.sentences, SCORING_BATCH)
                dev.geometry(embeddings)
                scores.append(dev.score(embeddings).score)

    with TemporaryDirectory() as scratch:
        peer.train(batches, Evaluate(), scratch)
    return max((score for score in scores if score is not None), default=None)


def score(file: str) -> None:
    """Do the work of `simcse eval` on the pickled config and task."""
    process_setup.configure()
    from experiments.bench.peer import Peer
    from simcse_core.device.hardware import pick_device

    config, task = pickle.loads(Path(file).read_bytes())
    embeddings = Peer(config, pick_device(config.device)).encode(task.sentences, SCORING_BATCH)
    task.geometry(embeddings)
    task.score(embeddings)


if __name__ == "__main__":
    process_setup.configure()
    cells_file, scores_file = map(Path, sys.argv[1:])
    scores_file.write_text(json.dumps([best_score(*cell) for cell in pickle.loads(cells_file.read_bytes())]))
