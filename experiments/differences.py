"""Where an arm departs from the paper. Each finding is a pair: ours, then the paper's."""

from collections.abc import Sequence
from typing import Any

from experiments.compose import Composer, key_of
from experiments.config import Config, flatten
from experiments.identity import DECIDING
from experiments.training_data import DEFAULT_FILES
from simcse_core.data.tasks import title_of

PAPER_CUT = 134_000  # the rows of each source in the left column of its Table 4
SHORTCUTS = ("recipe", "train.", "eval.every")  # these depart from the paper even where a whole study sets them


def in_settings(
    composer: Composer, overrides: list[str], config: Config, own: Sequence[str] = ()
) -> dict[str, tuple[Any, Any]]:
    """Against the same arm at the paper's scale and recipe. `overrides` are the study's, and `own` define the arm."""
    kept = [override for override in overrides if not key_of(override).startswith(SHORTCUTS)]
    paper = composer.compose([*kept, *(override for override in own if key_of(override) != "recipe")]).config
    ours, theirs = (
        flatten(c.model_dump(mode="json", include=DECIDING - {"seed", "precision"})) for c in (config, paper)
    )
    theirs["train.max_steps"] = theirs["train.max_steps"] or f"{paper.train.epochs} epoch(s)"
    if ours["train.decay_steps"] and not theirs["train.decay_steps"]:
        theirs["train.decay_steps"] = "the whole run"
    same = {
        "model.fast",
        "model.masked_lm",
        "train.micro_batch_size",
        "eval.tasks",
        "pairs.name",
    }  # in what they compute
    same |= {
        key
        for key in ours
        if (key == "train.max_steps" and not ours[key]) or (key.startswith("post.") and config.post.kind == "none")
    }
    if config.loss.objective == "none":
        same |= {key for key in ours if key.startswith(("train.", "eval."))}
    return {key: (ours[key], theirs.get(key)) for key in ours if key not in same and ours[key] != theirs.get(key)}


def in_data(config: Config, facts: dict[str, Any], equal_rows: bool) -> dict[str, tuple[str, str]]:
    """For a resolved config, and the facts of the data that it reads."""
    data, trained, source = config.data, config.train.max_steps, config.pairs.source
    kind = {"next": "corpus", "anli": "triplets"}.get(source, source)
    found = {}
    papers = DEFAULT_FILES[kind][1] if kind in DEFAULT_FILES else "copy"
    if trained and kind != "paranmt" and (data.dir or getattr(data, kind)):
        found["the training data"] = (facts["train"]["name"], f"the Hub's {papers}")
    if trained and data.rows and not (equal_rows and data.rows == PAPER_CUT):
        found["the cut" if equal_rows else "data.rows"] = (str(data.rows), str(PAPER_CUT) if equal_rows else "all")
    if "post" in facts:
        fitted = f"{facts['post']['rows']:,} sentences of the {facts['post']['name']}"
        found[f"the {config.post.kind} fit"] = (fitted, "all of SNLI and MNLI")
    if data.dev != "stsb_dev":
        found["the selection set"] = (title_of(facts["dev"]["name"]), "the paper's")
    return found
