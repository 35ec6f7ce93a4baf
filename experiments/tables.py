"""A study's tables as text cells, for the terminal and for every format of the report."""

from collections.abc import Sequence
from dataclasses import dataclass

from experiments import describe
from experiments.results import ArmResults, tasks_of
from experiments.store import Record
from simcse_core.data.tasks import title_of

Column = tuple[str, list[str]]


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the rest are numbers


def varied_keys(study: Record) -> list[str]:
    """Of a sweep or a search."""
    overrides = (override for arm in study["arms"] for override in arm["overrides"] if study["kind"] == "sweep")
    return list(dict.fromkeys(key for key, _ in map(describe.setting_of, overrides)))


def _paper(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _seeds(arm: ArmResults) -> str:
    return f"{len(arm.results)}" + (f" ({arm.gaps})" if arm.gaps else "")


def _step(arm: ArmResults) -> str:
    if not (selected := arm.spread("best", "step").numbers):
        return "-"
    span = "-".join(dict.fromkeys(map(str, (min(selected), max(selected)))))
    return f"{span} of {arm.spec['settings']['train.max_steps']}"


def _labels(study: Record, arms: Sequence[ArmResults]) -> list[Column]:
    settings = [dict(map(describe.setting_of, arm.spec["overrides"])) for arm in arms]

    def shown(value: float | str) -> str:
        return f"{value:.10g}" if isinstance(value, float) else value

    by_key = [(key, [shown(values.get(key, "-")) for values in settings]) for key in varied_keys(study)]
    return by_key or [("Arm", [arm.spec["label"] for arm in arms])]


def main_table(study: Record, arms: Sequence[ArmResults], untrained: bool = False) -> Table:
    def means(section: str, key: str, digits: int = 1) -> list[str]:
        return [arm.spread(section, key).text(digits, with_sd=False) for arm in arms]

    dev, labels = study["dev_set"], _labels(study, arms)
    columns = [
        *labels,
        ("Seeds", list(map(_seeds, arms))),
        (title_of(dev), [arm.spread("best", "dev").text() for arm in arms]),
    ]
    if any(dev in arm.spec["paper"] for arm in arms):
        columns.append(("Paper", [_paper(arm.spec["paper"].get(dev)) for arm in arms]))
    if len({arm.spec["settings"]["train.max_steps"] for arm in arms if arm.states} - {0}) > 1:
        columns.append(("Step", list(map(_step, arms))))
    columns += [("Last", means("last", "dev")), *[("Untrained", means("start", "dev"))] * untrained]
    columns += [("Align", means("best", "alignment", 3)), ("Uniform", means("best", "uniformity", 2))]
    if len({arm.spec["data"]["train"]["hash"] for arm in arms if arm.states}) > 1:
        rows, epochs = zip(*(describe.rows_and_epochs(arm.spec) for arm in arms), strict=True)
        columns += [("Rows", list(rows)), ("Epochs", list(epochs))]
    shares = [[arm.spread("changed", key).mean for key in ("sentences", "words")] for arm in arms]
    shown = [
        f"{sentences:.0%}/{words:.0%}" if arm.results and describe.is_augmented(arm.spec) else "-"
        for arm, (sentences, words) in zip(arms, shares, strict=True)
    ]
    if set(shown) != {"-"}:
        columns.append(("Changed", shown))
    cells = [list(row) for row in zip(*(values for _, values in columns), strict=True)]
    return Table([name for name, _ in columns], cells, len(labels))


def test_table(study: Record, arms: Sequence[ArmResults]) -> Table | None:
    if not (tasks := tasks_of(study)):
        return None
    rows = []
    for arm in arms:
        spreads = [arm.score(task) for task in tasks]
        counts = [f" (n={len(s.values)})" * (0 < len(s.values) < len(arm.results)) for s in spreads]
        rows.append(
            [arm.spec["label"], _seeds(arm), *(spread.text() + n for spread, n in zip(spreads, counts, strict=True))]
        )
        if any(task in arm.spec["paper"] for task in tasks):
            rows.append(["  (paper)", "", *(_paper(arm.spec["paper"].get(task), 2) for task in tasks)])
    return Table(["Test sets", "Seeds", *map(title_of, tasks)], rows)
