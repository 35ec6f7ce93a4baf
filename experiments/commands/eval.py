"""`simcse eval`: score any model."""

import json

from experiments import describe, terminal
from experiments.cli import Invocation
from experiments.results import Spread
from experiments.store import output_file, replacing
from simcse_core.data.tasks import SAMPLE_DEV, TASKS, TEST_TASKS, title_of
from simcse_core.errors import InputError


def run(invocation: Invocation) -> int:
    config = invocation.single_config()
    out = output_file(config.out)

    from experiments.inputs import Inputs
    from experiments.launch import prepare_process
    from simcse_core import evaluation
    from simcse_core.encoder import saved_pooling

    prepare_process(config.threads)
    inputs = Inputs(invocation.folders)
    with terminal.console.status("Loading") as status:
        dev = inputs.dev(config.data)
        names = config.eval.tasks or (list(TASKS) if dev.name == "stsb_dev" else [dev.name])
        sets = {name: dev if name == dev.name else inputs.task(name, config.data) for name in names}
        encoder = inputs.encoder(config)
        if encoder.head_use == "keep" and saved_pooling(config.model.name).get("head", "none") == "none":
            raise InputError(f"{config.model.name} has no trained head to keep: leave model.head out")
        embeddings = encoder.encode(dev.sentences)
        shape, scores = evaluation.geometry(dev, embeddings), {}
        for name, pairs in sets.items():
            status.update(f"Scoring {len(scores) + 1} of {len(sets)}")
            scores[name] = evaluation.score(
                pairs, embeddings if pairs is dev else encoder.encode(pairs.sentences)
            ).score

    rows = [[title_of(name), f"{len(sets[name].gold):,}", Spread([score]).text(2)] for name, score in scores.items()]
    if set(TEST_TASKS) <= set(scores):
        rows.append(["Average of the 7 test sets", "", Spread([scores[name] for name in TEST_TASKS]).text(2)])
    terminal.say(
        f"{config.model.name}, {encoder.pooler} pooling" + " with its head" * (encoder.head_use == "keep"), "bold"
    )
    terminal.table(["Set", "Pairs", "Spearman x 100"], rows)
    terminal.say(f"On {title_of(dev.name)}: alignment {shape.alignment:.4f}, uniformity {shape.uniformity:.4f}")
    if any(name in TASKS and len(TASKS[name].counts) > 1 for name in scores):
        terminal.note('A year\'s subsets are joined before one correlation is taken ("all").')
    if dev.name == SAMPLE_DEV:
        terminal.note(describe.DEMONSTRATION)
    if out:
        record = {"scores": scores, "alignment": shape.alignment, "uniformity": shape.uniformity, "dev_set": dev.name}
        record |= {"aggregation": "all", "model": config.model.name, "pooler": encoder.pooler}
        with replacing(out) as file:
            file.write(json.dumps(record, indent=1).encode())
    return 0
