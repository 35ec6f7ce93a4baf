"""Say in words what a study ran on, and how that differs from the paper."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath

from experiments.config import Pairs
from experiments.store import Record
from simcse_core.data.tasks import SAMPLE_DEV, title_of
from simcse_core.seeding import steps_per_epoch

DEMONSTRATION = "A demonstration on a small, model-labelled sample: these scores are no benchmark."
FAST_EVAL_EVERY = 50  # steps; selection is what makes up for the swings of recipe=fast
COLUMNS = {
    "Step": "the selected one, of those taken",
    "Changed": "the share of sentences / of words, within the token limit",
}


def setting_of(override: str) -> tuple[str, float | str]:
    """An override's key, and its value as a number where it is one."""
    key, _, value = override.partition("=")
    number = re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", value)
    return key.lstrip("+~"), float(value) if number else value.strip("'\"")


def recipe_label(config: Record) -> str:
    """An optimiser with a part overridden does not pass under its recipe's plain name."""
    return config["recipe"] + " (modified)" * config.get("recipe_modified", False)


def recipe(study: Record) -> str:
    return _joined(map(recipe_label, study.get("recipes", {}).values())) or study["recipe"]


def heading(study: Record) -> str:
    with_paper = study["source"] and caveat(study) != DEMONSTRATION
    source = f" (the paper's {study['source']})" if with_paper else ""
    return f"{study['title']}{source}, scale={study['scale']}, recipe={recipe(study)}"


def models(study: Record) -> str:
    return _joined(PurePath(arm["settings"]["model.name"]).name for arm in study["arms"] if arm["cells"])


def one_line(study: Record) -> str:
    """For a figure, which travels without its table."""
    data = "model-labelled demonstration" if caveat(study) == DEMONSTRATION else title_of(study["dev_set"])
    return f"{models(study)}, scale={study['scale']}, recipe={recipe(study)}, {data}"


def differences(study: Record) -> list[str]:
    found = defaultdict(list)
    for arm in study["arms"]:
        for key, values in arm["differs"].items():
            found[key].append(values)
    listed = [
        f"{key} is {_joined(ours for ours, _ in pairs)}, not {_joined(paper for _, paper in pairs)}"
        for key, pairs in found.items()
    ]
    if listed:
        return [f"Unlike the paper: {'; '.join(listed)}"]
    if study["source"]:
        return ["The settings and data are the paper's"]
    plain = "recipe=paper names the paper's optimiser, and not its model, data, learning rate or steps"
    return [plain] * (recipe(study) == "paper")


def column_notes(header: list[str]) -> list[str]:
    return [f"{name}: {meaning}." for name, meaning in COLUMNS.items() if name in header]


def sparse_scoring(study: Record) -> str | None:
    gaps = [min(s["eval.every"], s["train.max_steps"]) for arm in study["arms"] if (s := arm.get("settings"))]
    if study["recipe"] != "fast" or max(gaps) <= FAST_EVAL_EVERY:
        return None
    return f"Under recipe=fast, scoring every {max(gaps)} steps can miss the best checkpoints: set eval.every=25."


def _fast_lines(study: Record) -> list[str]:
    if study["recipe"] != "fast":
        return []
    tuned = "recipe=fast was tuned on BERT-base with dropout pairs at p = 0.1, which favours that arm."
    swings = (
        "With recipe=fast, BERT-base can gain or lose 10 points in 25 steps: Last is noisy, and selection flatters."
    )
    return [*[tuned] * (len(study["arms"]) > 1), swings, *filter(None, [sparse_scoring(study)])]


def cautions(study: Record) -> list[str]:
    """What a reader of the table could otherwise get wrong, wherever it is shown."""
    post = any("post" in arm["data"] for arm in study["arms"] if arm["cells"])
    lines = ["Whitening and flow are put on the selected checkpoint only: Last and Untrained are without them."] * post
    return [*_fast_lines(study), *lines, *_grid_lines(study), *_not_run_lines(study)]


def _grid_lines(study: Record) -> list[str]:
    if not study["grid"]:
        return []
    grid = "; ".join(f"{key} in {', '.join(map(str, values))}" for key, values in study["grid"].items())
    judged = "Claims are judged on the test sets." if study["tasks"] else "Claims use those pairs too, which flatters."
    tries = Counter(arm["variant_of"] for arm in study["arms"])
    unequal = f"Arms had unequal numbers of tries: {', '.join(f'{arm} {count}' for arm, count in tries.items())}."
    shown = f"Each arm is shown at its best on {title_of(study['dev_set'])}, of: {grid}. {judged}"
    return [shown, *[unequal] * (len(set(tries.values())) > 1)]


def _joined(values: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(map(str, values)))
    return " / ".join(distinct) if len(distinct) <= 4 else "various"


def _trains(arm: Record) -> bool:
    return bool(arm["cells"] and arm["settings"]["train.max_steps"])


def setting_lines(study: Record) -> list[str]:
    arms = [arm for arm in study["arms"] if arm["cells"]]

    def each(read: Callable[[Record], object]) -> str:
        return _joined(map(read, arms))

    def setting(key: str) -> str:
        return each(lambda arm: arm["settings"][key])

    data = each(lambda arm: f"{arm['data']['train']['name']} ({arm['data']['train']['rows']:,} rows)")
    model = f"Model: {setting('model.name')}, {setting('model.pooler')} pooling, {setting('precision')}"
    typed = f"; also set: {', '.join(study['typed'])}" if study["typed"] else ""
    if not any(map(_trains, arms)):
        return [model, f"Training: none{typed}"]
    return [
        model,
        f"Pairs: {setting('pairs.name')}{typed}",
        f"Training: {data}, {setting('train.max_steps')} steps of batch {setting('train.batch_size')}, "
        f"lr {setting('train.lr')}, recipe={recipe(study)}",
        f"Selection: {title_of(study['dev_set'])} ({each(lambda arm: arm['data']['dev']['rows'])} pairs), "
        f"every {setting('eval.every')} steps",
        *_augmentation_lines(study),
    ]


def is_augmented(arm: Record) -> bool:
    return bool(arm.get("settings", {}).get("pairs._target_"))


def augmenter(arms: Sequence[Record]) -> str:
    """The `_target_` that these arms share, and the values of its settings."""
    values = defaultdict(list)
    for key, value in (item for arm in arms if is_augmented(arm) for item in arm["settings"].items()):
        section, _, name = key.partition(".")
        if section == "pairs" and name not in Pairs.model_fields:
            values[name].append(value)
    target = _joined(values.pop("_target_", []))
    return target + f" ({', '.join(f'{name}={_joined(found)}' for name, found in values.items())})" * bool(values)


def _augmentation_lines(study: Record) -> list[str]:
    """The paper's arms are defined in the manual. Any others are spelt out."""
    by_target = defaultdict(list)
    for arm in filter(is_augmented, study["arms"]):
        by_target[arm["settings"]["pairs._target_"]].append(arm)
    if not (settings := [arm["settings"] for arms in by_target.values() for arm in arms]):
        return []
    views = _joined({"one": "one view", "both": "both views"}[found["pairs.views"]] for found in settings)
    line = f"Augmentation changes {views}, on top of dropout at p = {_joined(s['dropout.p'] for s in settings)}"
    return [line if study["source"] else f"{line}: {'; '.join(map(augmenter, by_target.values()))}"]


def mostly_repeats(study: Record) -> str | None:
    for train in (arm["data"]["train"] for arm in study["arms"] if arm["cells"]):
        if train["columns"] == 1 and 2 * train["duplicates"] > train["rows"]:
            return f"Most sentences of {train['name']} repeat another. Is the right column being read?"
    return None


def _counted(count: int, noun: str, rest: str) -> list[str]:
    return [f"{count:,} {noun}{'s' * (count != 1)} {rest}"] * bool(count)


def data_notes(study: Record) -> list[str]:
    notes = []
    for data in (arm["data"] for arm in study["arms"] if _trains(arm)):
        train = data["train"]
        found = _counted(train["skipped"], "empty or incomplete row", "skipped")
        found += _counted(train["duplicates"], "duplicate", "kept (false negatives in a batch)")
        for pairs in (data["dev"], *data["tests"].values()):
            found += _counted(pairs["sentences_in_train"], "sentence", f"also in {title_of(pairs['name'])}")
        notes += [f"{train['name']}: {'; '.join(found)}"] * bool(found)
    return list(dict.fromkeys(notes))


def rows_and_epochs(arm: Record) -> tuple[str, str]:
    if not _trains(arm):
        return "-", "-"
    rows, steps = arm["data"]["train"]["rows"], arm["settings"]["train.max_steps"]
    return f"{rows:,}", f"{steps / steps_per_epoch(rows, arm['settings']['train.batch_size']):.2f}"


def _not_run_lines(study: Record) -> list[str]:
    labels = defaultdict(list)
    for arm in study["arms"]:
        labels[arm["not_run"]].append(arm["label"])
    return [f"Not run: {'; '.join(names)}. {reason}." for reason, names in labels.items() if reason]


def is_demonstration(data: Record) -> bool:
    return data["dev"]["name"] == SAMPLE_DEV or data["train"]["name"].partition(",")[0] == "sample"


def caveat(study: Record) -> str | None:
    if any(is_demonstration(arm["data"]) for arm in study["arms"] if arm["cells"]):
        return DEMONSTRATION
    if any(arm["paper"] for arm in study["arms"]):
        return "The paper's numbers are one seed of its full recipe (scale=paper, on its own data)."
    return None
