"""Warn of what a reader of a table could otherwise get wrong."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from experiments.analysis import stats
from experiments.analysis.arms import ArmResults
from experiments.analysis.studies import StudyResults
from experiments.config.overrides import setting_of
from experiments.planning.tuning import points_of
from experiments.records.study import ArmRecord, StudyRecord, Tuning
from simcse_core.data import hub
from simcse_core.data.task_catalog import AVERAGES, title_of

DEMONSTRATION = "A demonstration on a small, model-labelled sample: these scores are not a benchmark."
LIBRARIES_THAT_COMPUTE = ("torch", "transformers", "tokenizers", "numpy", "scipy", "nlpaug", "nltk", "peft", "zuko")
SAME_SIZE = 0.02  # the paper rounds its counts, and a few rows are always skipped


def caveat(study: StudyRecord) -> str | None:
    """Say what the numbers can be compared with."""
    if study.is_demonstration:
        return DEMONSTRATION
    if any(arm.paper for arm in study.arms):
        return study.paper_note or "The paper's numbers are one seed of its full recipe (scale=paper, on its own data)."
    return None


def of_study(study: StudyRecord) -> list[str]:
    lines = _of_recipes(study)
    if any(arm.data.post for arm in study.runnable_arms):
        lines.append(
            "Whitening and flow apply to the selected checkpoint only, so Last and Untrained are without them."
        )
    if names := [task.name for task in (study.dev, *study.tests.values()) if task.has_an_unsteady_probe]:
        lines.append(
            f"Outdated: {', '.join(names)} had a probe that stops early, whose noise no interval covers. "
            "Repeat the command for scores that can be compared."
        )
    return [*lines, *_of_grid(study), *_of_tuning(study), *_of_arms_not_run(study)]


def before_training(study: StudyRecord) -> list[str]:
    """Return the cautions that a user may want to act on before any time is spent."""
    lines = _of_recipes(study, only_sparse_scoring=True)
    for train in (arm.data.train for arm in study.runnable_arms):
        if train.columns == 1 and train.duplicates > train.rows / 2:
            lines.append(f"Most sentences of {train.name} repeat another. Is the right column being read?")
    return list(dict.fromkeys(lines))


def _of_recipes(study: StudyRecord, only_sparse_scoring: bool = False) -> list[str]:
    """Return the cautions in the YAML file of each recipe that an arm trains with."""
    by_recipe: dict[str, list[ArmRecord]] = defaultdict(list)
    for arm in study.arms:
        if arm.steps:
            by_recipe[study.recipe_of(arm).recipe].append(arm)
    lines = []
    for recipe, arms in by_recipe.items():
        gap = max(min(arm.settings["eval.every"], arm.steps) for arm in arms)  # steps between evaluations
        for caution in study.cautions_of(recipe):
            if caution.only_in_comparisons and len(study.arms) == 1:
                continue
            if caution.eval_every_above is not None:
                if gap > caution.eval_every_above:
                    lines.append(caution.text.replace("{steps}", str(gap)))
            elif not only_sparse_scoring:
                lines.append(caution.text)
    return lines


def _of_grid(study: StudyRecord) -> list[str]:
    if not study.grid:
        return []
    grid = "; ".join(f"{key} in {', '.join(map(str, values))}" for key, values in study.grid.items())
    chosen = f"Each arm is shown at its best on {title_of(study.dev_set)}, out of {grid}. {_judged_on(study)}"
    return [chosen, *_unequal(Counter(str(arm.variant_of) for arm in study.arms))]


def _of_tuning(study: StudyRecord) -> list[str]:
    if not (tuning := study.tuning):
        return []
    ranges = {key: v if isinstance(v, str) else ", ".join(map(str, v)) for key, v in tuning.search.items()}
    tries = {arm.name: tuning.tries[arm.name] for arm in study.runnable_arms if arm.name in tuning.tries}
    most = max(tries.values(), default=0)
    budget = (
        f"Tuning: each arm tried {'up to ' if _unequal(tries) else ''}{most} {'point' if most == 1 else 'points'} "
        f"({'; '.join(f'{key} in {values}' for key, values in ranges.items())}) with the seeds {tuning.seeds}. "
        f"The point that was best on {title_of(study.dev_set)} was then trained with the table's own seeds. "
        f"{_judged_on(study)}"
    )
    return [budget, *_unequal(tries), *_at_an_end_of_the_search(study, tuning)]


def _judged_on(study: StudyRecord) -> str:
    if study.tasks:
        return "Claims are judged on the test sets."
    return "Claims are judged on the dev set, which also chose these settings, so their scores are optimistic."


def _unequal(tries: dict[str, int]) -> list[str]:
    if len(set(tries.values())) < 2:
        return []
    return [f"Arms had unequal numbers of tries: {', '.join(f'{arm} {n}' for arm, n in tries.items())}."]


def _at_an_end_of_the_search(study: StudyRecord, tuning: Tuning) -> list[str]:
    lines, points = [], points_of(tuning.search, tuning.trials)
    for key in tuning.search:
        values = [point[key] for point in points]
        if all(type(value) in (int, float) for value in values) and len(set(values)) > 2:
            for end, value in (("lowest", min(values)), ("highest", max(values))):
                arms = [arm.name for arm in study.runnable_arms if (key, value) in map(setting_of, arm.overrides)]
                if arms and value:  # there is seldom anything beyond zero
                    lines.append(f"The {end} {key} won, so a wider search might do better, in: {', '.join(arms)}.")
    return lines


def _of_arms_not_run(study: StudyRecord) -> list[str]:
    by_reason = defaultdict(list)
    for arm in study.arms:
        if arm.not_run:
            by_reason[arm.not_run].append(arm.label)
    return [f"Not run: {'; '.join(labels)}. {reason}." for reason, labels in by_reason.items()]


def of_data(study: StudyRecord) -> list[str]:
    """Report each corpus's skipped rows and duplicates, and any overlap between the sets."""
    lines = []
    for arm in (arm for arm in study.arms if arm.steps):
        data, effect = arm.data, "masked in the loss" if arm.masks_false_negatives else "false negatives in a batch"
        counts = [
            (data.train.skipped, "empty or incomplete row", "skipped"),
            (data.train.duplicates, "duplicate", f"kept ({effect})"),
        ]
        tasks = [data.dev, *data.tests.values()]
        counts += [(t.sentences_in_train, "sentence", f"also in {title_of(t.name)}") for t in tasks if not t.is_own]
        found = [f"{n:,} {noun if n == 1 else noun + 's'} {rest}" for n, noun, rest in counts if n]
        if found:
            lines.append(f"{data.train.name}: {'; '.join(found)}")
        for task in (task for task in tasks if task.is_own):
            seen = f"{task.sentences_in_train:,} of the {task.own_texts:,} distinct texts of {task.name}"
            lines.append(f"{seen} are also in the training text, {data.train.name} ({data.train.rows:,} rows)")
    lines += filter(None, (_size_unlike_the_papers(study, arm) for arm in study.arms if arm.steps))
    for task in (task for task in study.tests.values() if task.items_in_dev):
        shared = f"{task.items_in_dev:,} of the {task.rows:,} {task.scored_by.items} of {title_of(task.name)}"
        lines.append(f"{shared} are also in {title_of(study.dev_set)}, which selects the checkpoint")
    for task in (task for task in (study.dev, *study.tests.values()) if task.rows_also_in_train):
        repeated = f"{task.rows_also_in_train:,} of the {task.rows:,} scored rows of {task.name}"
        lines.append(f"{repeated} repeat a row that the probe was trained on, so that score is too high")
    return list(dict.fromkeys(lines))


def cut_in_training(study: StudyRecord, only_own: bool = False) -> list[str]:
    lines = []
    for arm in study.arms:
        if arm.share_cut is not None and (arm.has_own_corpus or not only_own):
            limit, train = arm.settings["train.max_length"], arm.data.train
            lines.append(f"train.max_length={limit} cuts {arm.share_cut:.1%} of the texts of {train.name}")
    return list(dict.fromkeys(lines))


def _size_unlike_the_papers(study: StudyRecord, arm: ArmRecord) -> str | None:
    """Compare a corpus's size with the paper's, if it is the Hub's default or the table shows the paper's scores."""
    train, source = arm.data.train, arm.settings["pairs.source"]
    papers = hub.PAPER_ROWS.get(arm.settings["pairs.label"] if source == "nli" else source)
    is_compared = train.origin in hub.DEFAULT_SOURCES or any(other.paper for other in study.arms)
    if not (papers and is_compared) or ", cut to " in train.name or abs(train.rows / papers - 1) < SAME_SIZE:
        return None
    share = "under 1%" if train.rows < papers / 100 else f"{train.rows / papers:.0%}"
    return f"{train.name} has {train.rows:,} rows, which is {share} of the paper's {papers:,}"


def below_untrained(arms: Sequence[ArmResults]) -> str | None:
    harmed = []
    for arm in arms:
        selected, untrained = arm.dev.mean, arm.score("untrained").mean
        if selected is not None and untrained is not None and selected < untrained:
            harmed.append(arm.label)
    return (
        f"Even the selected checkpoint scores below the untrained model, in: {'; '.join(harmed)}." if harmed else None
    )


def trained_again(study: StudyResults) -> str | None:
    """Warn where test scores were added to a finished cell by training it again, since a GPU does not repeat a run."""
    tasks = set(study.record.tasks)
    labels = [arm.label for arm in study.arms if any(tasks & result.from_a_repeat.keys() for result in arm.results)]
    if not labels:
        return None
    return f"Some test scores are from a second training, not the one shown on dev, in: {'; '.join(labels)}."


def unequal_seeds(arms: Sequence[ArmResults]) -> str | None:
    """Warn if the arms have different seeds, as when a later command adds seeds to only some of them."""
    seeds = {tuple(cell.seed for cell in arm.record.cells) for arm in arms if not arm.record.deterministic}
    if len(seeds - {()}) > 1:
        return (
            "The arms have different seeds. A mean uses all of an arm's seeds, and a comparison only the shared ones."
        )
    return None


def mixed_versions(study: StudyResults) -> str | None:
    """Warn of runs from before and after a library was upgraded, which happens because finished runs are reused."""
    mixed = []
    for package in LIBRARIES_THAT_COMPUTE:
        runs = Counter(
            result.versions[package].partition("+")[0] for result in study.results if package in result.versions
        )
        if len(runs) > 1:
            mixed.append(f"{package} {' and '.join(f'{version} ({count})' for version, count in sorted(runs.items()))}")
    return f"The runs used different versions, which may affect the comparisons: {'; '.join(mixed)}." if mixed else None


def identical_arms(study: StudyResults) -> str | None:
    """Warn of arms that trained the same models, as when a limit is never reached or a plug-in ignores a setting."""
    by_outcome = defaultdict(list)
    for arm in study.finished:
        if not arm.record.deterministic and arm.dev.mean is not None:
            by_outcome[repr([result.outcome for result in arm.results])].append(arm)
    groups = [arms for arms in by_outcome.values() if len(arms) > 1]
    listed = "; ".join(" = ".join(arm.label for arm in arms) for arms in groups)
    return f"These arms gave identical models, so their different settings had no effect: {listed}." if groups else None


def mixed_processors(study: StudyResults) -> str | None:
    runs = Counter(result.hardware.processor for result in study.results)
    counted = "; ".join(f"{count} on {name}" for name, count in sorted(runs.items()))
    return f"The runs used different processors, which adds noise to comparisons: {counted}" if len(runs) > 1 else None


def rank_agreement(study: StudyResults) -> str | None:
    """Compare our order of the arms with the paper's, on the set for which most arms have a published score."""

    def published(task: str) -> int:
        return sum(task in arm.record.paper for arm in study.arms)

    for task in sorted((study.record.dev_set, *AVERAGES), key=published, reverse=True):
        both = [(arm.score(task).mean, arm.record.paper[task]) for arm in study.arms if task in arm.record.paper]
        scored = [(ours, paper) for ours, paper in both if ours is not None]
        if (rho := stats.rank_correlation([ours for ours, _ in scored], [paper for _, paper in scored])) is not None:
            found = f"Rank correlation of our {len(scored)} arms with the paper's: {rho:.2f} ({title_of(task)})."
            if len(scored) == 3:
                return f"{found} It says little, since 3 arms fall in the paper's order by chance 1 time in 6."
            return found
    return None
