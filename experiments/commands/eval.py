"""`simcse eval`: score any model."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from experiments import describe, terminal
from experiments.cli import Invocation
from experiments.config import Config
from experiments.results import Spread
from experiments.store import output_file
from simcse_core.data.tasks import SAMPLE_DEV, TASKS, TEST_TASKS, title_of
from simcse_core.errors import InputError
from simcse_core.files import replacing

if TYPE_CHECKING:
    from experiments.inputs import Inputs


def _load(config: Config, inputs: "Inputs") -> tuple[Callable[[list[str]], Any], str]:
    """The function that embeds sentences, and its pooling in words."""
    from experiments.models import pin
    from simcse_core import post
    from simcse_core.hardware import pick_device
    from simcse_core.origins import origin_of

    model = config.model
    if config.post.kind != "none":
        raise InputError(f"post.kind has to be fitted: simcse train loss.objective=none post.kind={config.post.kind}")
    revision = pin(model.name, model.revision).revision
    if model.pooler == "auto" and origin_of(model.name, revision).pooler is None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise InputError(f'{model.name} needs sentence-transformers: pip install ".[bench]"') from error
        loaded = SentenceTransformer(model.name, revision=revision, device=str(pick_device(config.device)))
        return loaded.float().encode, "its own sentence-transformers modules"
    encoder = inputs.encoder(config, trained_head=True)
    parts = [encoder.pooler, *["head"] * (encoder.head_use == "keep")]
    return encoder.encode, " + ".join(parts + ([post.shape_of(encoder.post)["kind"]] if encoder.post else []))


def run(invocation: Invocation) -> int:
    config = invocation.single_config()
    out = output_file(config.out)

    from experiments.inputs import Inputs
    from experiments.launch import prepare_process
    from simcse_core import evaluation

    prepare_process(config.threads)
    inputs = Inputs(invocation.folders)
    with terminal.console.status("Loading") as status:
        dev = inputs.dev(config.data)
        names = config.eval.tasks or (list(TASKS) if dev.name == "stsb_dev" else [dev.name])
        sets = {name: dev if name == dev.name else inputs.task(name, config.data) for name in names}
        encode, pooling = _load(config, inputs)
        embeddings = encode(dev.sentences)
        shape = evaluation.geometry(dev, embeddings)
        scores: dict[str, float | None] = {}
        for name, pairs in sets.items():
            status.update(f"Scoring {len(scores) + 1} of {len(sets)}")
            scores[name] = evaluation.score(pairs, embeddings if pairs is dev else encode(pairs.sentences)).score

    rows = [[title_of(name), f"{len(sets[name].gold):,}", Spread([score]).text(2)] for name, score in scores.items()]
    if set(TEST_TASKS) <= set(scores):
        rows.append(
            ["Average of the 7 test sets", "", Spread([scores[name] for name in TEST_TASKS]).text(2, with_sd=False)]
        )
    terminal.say(f"{config.model.name}, pooled by {pooling}", "bold")
    terminal.table(["Set", "Pairs", "Spearman x 100"], rows)
    terminal.say(f"On {title_of(dev.name)}: alignment {shape.alignment:.4f}, uniformity {shape.uniformity:.4f}")
    if any(name in TASKS and len(TASKS[name].counts) > 1 for name in scores):
        terminal.note('A year\'s subsets are joined before one correlation is taken ("all").')
    if dev.name == SAMPLE_DEV:
        terminal.note(describe.DEMONSTRATION)
    if out:
        record = {"scores": scores, "alignment": shape.alignment, "uniformity": shape.uniformity, "dev_set": dev.name}
        record |= {"aggregation": "all", "model": config.model.name, "pooler": pooling}
        with replacing(out) as file:
            file.write(json.dumps(record, indent=1).encode())
    return 0
