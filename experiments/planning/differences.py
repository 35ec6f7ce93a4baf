"""Find where an arm departs from the paper. Each finding is a pair: our value, then the paper's."""

from typing import Any

from experiments.config.compose import Composer
from experiments.config.keys import PAPER, SHORTCUT, role_of, values_with
from experiments.config.overrides import key_of
from experiments.config.schema import Config
from experiments.config.specs import StudySpec
from experiments.planning.plan import Arm
from experiments.records.data import DataFacts
from experiments.records.study import TRAINING_DATA
from simcse_core.data.hub import PAPER_FILES
from simcse_core.data.task_catalog import title_of

PAPER_CUT = 134_000  # the rows of each source in the left column of its Table 4


def in_settings(composer: Composer, study: StudySpec, arm: Arm) -> dict[str, tuple[Any, Any]]:
    """Compare the arm's settings with those of the same arm at the paper's scale and recipe."""
    of_study = [override for override in study.overrides if SHORTCUT not in role_of(key_of(override))]
    of_arm = [override for override in study.arms[str(arm.variant_of)].overrides if key_of(override) != "recipe"]
    paper = composer.compose([*of_study, *of_arm]).config
    ours, theirs = values_with(PAPER, arm.config), values_with(PAPER, paper)
    if ours["train.max_steps"] and not theirs["train.max_steps"]:
        theirs["train.max_steps"] = f"{paper.train.epochs} epoch(s)"
    if ours["train.decay_steps"] and not theirs["train.decay_steps"]:
        theirs["train.decay_steps"] = "the whole run"
    compared = [key for key in ours if _is_compared(key, arm.config)]
    return {key: (ours[key], theirs.get(key)) for key in compared if ours[key] != theirs.get(key)}


def _is_compared(key: str, config: Config) -> bool:
    if key.startswith(("train.", "eval.")) and not config.is_trained:
        return False
    if key.startswith("post."):
        return config.post.kind != "none"
    if key == "train.max_steps":  # without it, train.epochs is what counts
        return config.train.max_steps is not None
    return True


def in_data(config: Config, facts: DataFacts, equal_rows: bool) -> dict[str, tuple[str, str]]:
    """Compare the data that a resolved config reads with the paper's."""
    data, source, found = config.data, config.pairs.source, {}
    key = {"next": "corpus", "anli": "triplets"}.get(source, source)  # of `data`, which may name another file
    if config.is_trained and key != "paranmt" and (data.dir or getattr(data, key)):  # the Hub has no ParaNMT
        found[TRAINING_DATA] = (facts.train.name, f"the Hub's {PAPER_FILES.get(key, 'copy')}")
    if config.is_trained and data.rows:
        if not equal_rows:
            found["data.rows"] = (str(data.rows), "all")
        elif data.rows != PAPER_CUT:
            found["the cut"] = (str(data.rows), str(PAPER_CUT))
    if config.loss.mask_false_negatives:
        found["loss.mask_false_negatives"] = ("true", "false")
    if facts.post:
        fitted = f"{facts.post.rows:,} sentences of the {facts.post.name}"
        found[f"the {config.post.kind} fit"] = (fitted, "all of SNLI and MNLI")
    if data.dev != "stsb_dev":
        found["the selection set"] = (title_of(facts.dev.name), "the paper's")
    return found
