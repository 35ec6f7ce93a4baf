"""`simcse status`: which cells are done, running, failed and missing."""

from collections import Counter

from experiments import terminal
from experiments.cli import Invocation
from experiments.results import gather

STATES = ("done", "running", "failed", "missing")


def run(invocation: Invocation) -> int:
    store = invocation.store()[0]
    for path, study in store.studies().items():
        counts: Counter[str] = Counter()
        lines = []
        for arm in gather(store, study, every_variant=True):
            for cell, (state, record) in zip(arm.spec["cells"], arm.states, strict=True):
                counts[state] += 1
                folder, label = store.folder(cell["id"], cell["name"]), f"{arm.spec['label']}, seed {cell['seed']}"
                if state == "failed" and record:
                    lines.append(f"failed   {label}: {record['cause']}")
                elif state == "running":
                    lines.append(
                        f"running  {label}: step {folder.last_step()} of {arm.spec['settings']['train.max_steps']}"
                    )
                elif state == "missing":
                    lines.append(f"missing  {label}" + ": has a checkpoint" * folder.checkpoint.exists())
                elif record and record["best"]["collapsed"]:
                    lines.append(f"done     {label}: collapsed")
        terminal.say(f"{path.stem} (scale={study['scale']}): " + ", ".join(f"{counts[s]} {s}" for s in STATES), "bold")
        terminal.note(f"  {study['command']}")
        for line in lines:
            terminal.say(f"  {line}")
    return 0
