"""A study's results, gathered from its file and its run folders alone."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from statistics import mean, stdev
from typing import Any

from experiments.store import Record, Store
from simcse_core.data.tasks import TEST_TASKS


@dataclass(frozen=True)
class Spread:
    """One quantity over an arm's finished seeds. A collapsed seed has no score, and leaves the arm without a mean."""

    values: list[float | None]

    @property
    def numbers(self) -> list[float]:
        return [value for value in self.values if value is not None]

    @property
    def mean(self) -> float | None:
        return mean(self.numbers) if self.values and None not in self.values else None

    @property
    def sd(self) -> float | None:
        return stdev(self.numbers) if self.mean is not None and len(self.values) > 1 else None

    def text(self, digits: int = 1, with_sd: bool = True) -> str:
        if self.mean is None:
            return f"collapsed ({self.values.count(None)}/{len(self.values)})" if self.values else "-"
        return f"{self.mean:.{digits}f}" + (f" ± {self.sd:.{digits}f}" if with_sd and self.sd is not None else "")


@dataclass(frozen=True)
class ArmResults:
    spec: Record  # the arm, as in the study file
    states: list[tuple[str, Record | None]]  # one for each of its cells

    @property
    def results(self) -> list[Record]:
        return [record for state, record in self.states if state == "done" and record]

    @property
    def gaps(self) -> str:
        if self.spec["not_run"]:
            return "not run"
        counts = Counter(state for state, _ in self.states if state != "done")
        return ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))

    def spread(self, section: str, key: str) -> Spread:
        return Spread([result[section][key] for result in self.results if key in result[section]])

    def score(self, task: str) -> Spread:
        """On the selected checkpoint. `avg` is the mean of the seven test sets."""
        if self.results and task == self.spec["data"]["dev"]["name"]:
            return self.spread("best", "dev")  # the cell may know the same pairs under another file name
        if task != "avg":
            return self.spread("scores", task)
        whole = [result["scores"] for result in self.results if set(TEST_TASKS) <= set(result["scores"])]
        return Spread([Spread([scores[name] for name in TEST_TASKS]).mean for scores in whole])


def gather(store: Store, study: Record, every_variant: bool = False) -> list[ArmResults]:
    """Where the study has a tuning grid, each arm stands for its variant with the best mean on dev."""
    arms = [ArmResults(arm, [store.state(cell["id"], cell["name"]) for cell in arm["cells"]]) for arm in study["arms"]]
    if every_variant or not study["grid"]:
        return arms
    return [_best_variant(name, list(variants)) for name, variants in groupby(arms, lambda arm: arm.spec["variant_of"])]


def _best_variant(name: str, variants: list[ArmResults]) -> ArmResults:
    def merit(arm: ArmResults) -> tuple[bool, float]:
        score = arm.spread("best", "dev").mean
        return not arm.gaps and score is not None, -math.inf if score is None else score

    best = max(variants, key=merit)
    # A point that diverged has had its turn. One that is missing, or failed for another reason, might have won.
    states = [state for arm in variants for state in arm.states]
    waiting = any(state != "done" and not (record and record["diverged"]) for state, record in states)
    label = best.spec["label"] + ", so far" * waiting
    return ArmResults(best.spec | {"name": name, "label": label, "provisional": waiting}, best.states)


def below_untrained(arms: list[ArmResults]) -> str | None:
    means = [(arm, arm.spread("best", "dev").mean, arm.spread("start", "dev").mean) for arm in arms]
    harmed = [
        arm.spec["label"] for arm, best, start in means if best is not None and start is not None and best < start
    ]
    return f"Below the untrained model, even as selected: {'; '.join(harmed)}." if harmed else None


def tasks_of(study: Record) -> list[str]:
    return study["tasks"] + ["avg"] * (set(TEST_TASKS) <= set(study["tasks"]))


def table_rows(study: Record, arms: list[ArmResults]) -> list[dict[str, Any]]:
    """The table as plain values, one row an arm."""
    dev, rows = study["dev_set"], []
    for arm in arms:
        row = {"arm": arm.spec["label"], "seeds": len(arm.results), "gaps": arm.gaps}
        row["collapsed"] = arm.spread("best", "dev").values.count(None)
        for task in (dev, *tasks_of(study)):
            spread = arm.score(task)
            row |= {f"{task} mean": spread.mean, f"{task} sd": spread.sd}
            row |= {f"{task} seeds": len(spread.values)} if task != dev else {}
            if any(task in other.spec["paper"] for other in arms):
                row[f"{task} paper"] = arm.spec["paper"].get(task)
        row |= {f"{dev} last": arm.spread("last", "dev").mean, f"{dev} untrained": arm.spread("start", "dev").mean}
        rows.append(row | {key: arm.spread("best", key).mean for key in ("alignment", "uniformity")})
    return rows
