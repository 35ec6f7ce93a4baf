"""The model card of a saved model."""

from pathlib import Path

from huggingface_hub import ModelCardData

from experiments.analysis.spread import Spread, score_text
from experiments.records.run import Result
from experiments.records.study import RecipeChoice
from experiments.report.cautions import DEMONSTRATION
from experiments.report.markup import markdown_table
from experiments.report.metrics import metrics_of
from simcse_core.data.tasks import title_of
from simcse_core.export import why_only_simcse_loads

USAGE = """```python
from simcse_core import SimCSE

SimCSE("path/to/this/folder").similarity("A dog runs.", "A puppy is running.")
```"""
OTHER_LIBRARY = "`sentence_transformers.SentenceTransformer` loads this folder with the same pooling."


def write(folder: Path, result: Result) -> None:
    config, train = result.config, result.data.train
    only_ours, is_from_hub = why_only_simcse_loads(folder), config.model.revision is not None
    metadata = ModelCardData(
        base_model=config.model.name if is_from_hub else None,
        pipeline_tag="sentence-similarity",
        tags=["simcse"] if only_ours else ["simcse", "sentence-transformers"],
    )
    metrics = metrics_of([result.data.dev, *result.data.tests.values()])
    method = f"{metrics} of one seed, at step {result.best.step}, which was selected on the first set below."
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
        markdown_table(["Set", "Score"], scores),
        "## Settings",
        markdown_table(["Key", "Value"], [[key, str(value)] for key, value in settings.items()]),
    ]
    (folder / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
