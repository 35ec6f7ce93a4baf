"""Correct the two kinds of score that earlier releases computed too favourably, or too unsteadily."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args

import numpy as np

from experiments.records.data import Gold, TaskFacts
from experiments.records.run import Moment, Result
from experiments.records.store import RunFolder, Store
from simcse_core.errors import DamagedError


def without_outdated_scores(result: Result, wanted: Mapping[str, TaskFacts]) -> Result:
    """Drop the scores that SentEval's probe gave a user's task, so that they are taken again."""
    outdated = {name for name, facts in result.data.tests.items() if facts.has_an_unsteady_probe}
    return result.for_tests({name: facts for name, facts in wanted.items() if name in outdated})


def with_held_out_accuracy(result: Result, run: RunFolder) -> Result:
    """Recompute a `pairs` task's accuracy from its cosines. Its threshold had been chosen on the scored pairs."""
    tasks = {result.dev_set: result.data.dev} | result.data.tests
    of_pairs = [name for name, facts in tasks.items() if facts.kind == "pairs" and name in result.beside]
    if not of_pairs or not result.is_from_before_manifests:
        return result
    from simcse_core.evaluation.pairs import held_out_accuracy

    arrays, store = run.arrays(), Store(run.path.parents[1])

    def mended(scores: dict[str, float], task: str, array: str) -> dict[str, float]:
        """The accuracy is left out where the labels or the cosines are missing."""
        others = {metric: value for metric, value in scores.items() if metric != "accuracy"}
        with suppress(DamagedError):
            if scores and array in arrays and (gold := Gold.read(store.gold_path(tasks[task].hash))):
                return others | {"accuracy": held_out_accuracy(arrays[array], np.array(gold.gold))}
        return others

    beside, changes = dict(result.beside), dict[str, Any]()
    for task in of_pairs:
        beside[task] = mended(beside[task], task, f"{'best' if task == result.dev_set else task}.predictions")
    for moment in get_args(Moment) if result.dev_set in of_pairs else ():
        evaluation = result.at(moment)
        array = f"{'best' if evaluation == result.best else moment}.predictions"
        changes[moment] = evaluation.model_copy(update={"beside": mended(evaluation.beside, result.dev_set, array)})
    upgraded = result.model_copy(update=changes | {"beside": beside})
    return upgraded.model_copy(update={"checksum": upgraded.digest_of_scores()})
