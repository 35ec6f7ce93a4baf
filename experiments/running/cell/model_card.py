"""Write the model card of a saved model."""

import re
from pathlib import Path

from huggingface_hub import ModelCardData

from experiments.analysis.scores import Spread, score_text
from experiments.records.private import made_public, public_copy
from experiments.records.run import Result
from experiments.records.saved_model import CARD, has_users_card, sealed
from experiments.records.study import RecipeChoice
from experiments.report.cautions import DEMONSTRATION
from experiments.report.metrics import metrics_of
from experiments.report.table import Table
from simcse_core.data.task_catalog import title_of
from simcse_core.export import why_only_simcse_loads
from simcse_core.files import atomic_write

USAGE = """```python
from simcse_core import SimCSE

SimCSE("path/to/this/folder").similarity("A dog runs.", "A puppy is running.")
```"""
OTHER_LIBRARY = "`sentence_transformers.SentenceTransformer` loads this folder with the same pooling."


def write(folder: Path, result: Result) -> None:
    """Write the card, unless the user has edited the one that is there."""
    if has_users_card(folder):
        return
    result = public_copy(result)
    config, train = result.config, result.data.train
    only_ours, is_from_hub = why_only_simcse_loads(folder), config.model.revision is not None
    metadata = ModelCardData(
        base_model=config.model.name if is_from_hub else None,
        pipeline_tag="sentence-similarity",
        tags=["simcse"] if only_ours else ["simcse", "sentence-transformers"],
    )
    metrics = metrics_of([result.data.dev, *result.data.tests.values()])
    method = f"{metrics} of one seed, at step {result.best.step}, which was selected on the first set below."
    if result.start.dev is not None and (result.best.dev is None or result.best.dev < result.start.dev):
        method += (
            f" **On that set it is worse than the model that it started from**, which scores {result.start.dev:.2f}."
        )
    if result.from_a_repeat:
        repeats = (f"{title_of(name)} ({score_text(dev)})" for name, dev in result.from_a_repeat.items())
        method += (
            " The run was trained again, which a GPU does not repeat exactly. These come from that, "
            f"each with its own score on the first set: {', '.join(repeats)}."
        )
    if result.data.is_demonstration:
        method += f"\n\n{DEMONSTRATION}"
    scores = [[title_of(name), Spread([score]).text(2)] for name, score in result.scores.items()]
    settings = {
        "model.name": config.model.name,
        "scale": config.scale,
        "recipe": RecipeChoice(recipe=config.recipe, recipe_modified=config.recipe_modified).label,
        "pairs": config.pairs.name,
        "method.name": config.method.name,
        "data": f"{train.name} ({train.rows:,} rows)",
        **result.identity,
    }
    parts = [
        f"---\n{metadata.to_yaml()}\n---",
        "# A sentence encoder trained with simcse-ablations",
        USAGE,
        f"{only_ours}." if only_ours else OTHER_LIBRARY,
        "## Scores",
        method,
        _markdown_table(["Set", "Score"], scores),
        "## Settings",
        _markdown_table(["Key", "Value"], [[key, str(value)] for key, value in settings.items()]),
    ]
    with atomic_write(folder / CARD) as file:
        file.write(sealed("\n\n".join(parts) + "\n"))


def replace_plug_ins(folder: Path, result: Result) -> None:
    """Rewrite the plug-ins' rows in a card of release 0.1.0, which may hold text from the environment."""
    if not (card := folder / CARD).exists():
        return
    text = before = card.read_bytes()
    for key in result.config.plug_ins.keys() & result.identity.keys():
        row = (
            _markdown_table(["Key", "Value"], [[key, str(made_public(result.identity[key]))]]).splitlines()[-1].encode()
        )
        text = re.sub(rf"(?m)^\| {key} \| \{{.*\}} \|".encode(), row.replace(b"\\", b"\\\\"), text)
    if text != before:
        with atomic_write(card) as file:
            file.write(text)


def _markdown_table(header: list[str], rows: list[list[str]]) -> str:
    return Table(header, rows, text_columns=2).markdown()
