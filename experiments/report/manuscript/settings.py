"""Every setting of every arm, in little space: the usual values once, and then what each study and arm changes."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from experiments.analysis.arms import ArmResults
from experiments.analysis.studies import StudyResults
from experiments.config.keys import LATER_KEYS, SETTING, role_of
from experiments.report.metrics import about_costs, cost_metrics
from experiments.report.paper.score_table import label_of, score_cell
from experiments.report.study_tables import label_cell
from experiments.report.table import Table
from experiments.report.table_content import TableCell

Settings = dict[str, str]  # each value as text, by its dotted key
MOST_ARMS = 60  # of more, the best on dev are listed
READ_WITHOUT_TRAINING = ("model.", "post.", "precision", "loss.objective", "eval.tasks", "data.dev")
ABOUT_USUAL = (
    "The usual settings. train.max_steps and train.warmup_steps are the numbers that were used, and take precedence "
    "over train.epochs and train.warmup_share. The settings of a part that is switched off have no effect."
)


def settings_of(arm: ArmResults) -> Settings:
    """Return the settings that bear on the arm's result, with the names of its data."""
    record = arm.record
    later = {key: value for key, value in LATER_KEYS.items() if SETTING in role_of(key)}  # which older files lack
    values = later | record.settings | {"data.train": record.data.train.name, "data.dev": record.data.dev.name}
    if not record.is_augmented:
        values.pop("pairs._target_", None)
    read = sorted(key for key in values if record.steps or key.startswith(READ_WITHOUT_TRAINING))
    return {key: _text_of(values[key]) for key in read}


def _text_of(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text_of, value))}]"
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)


def _values_by_key(arms: Sequence[ArmResults]) -> dict[str, Counter[str]]:
    """Count the values of each key that all the trained arms have. Other keys belong to a method or an augmenter."""
    each = [settings_of(arm) for arm in [arm for arm in arms if arm.record.steps] or arms]
    return {key: Counter(own[key] for own in each) for key in each[0] if all(key in own for own in each)}


def usual_settings(studies: Sequence[StudyResults]) -> Settings:
    counts = _values_by_key([arm for study in studies for arm in study.finished])
    return {key: values.most_common(1)[0][0] for key, values in counts.items()}


def _listed(settings: Settings, unless_in: Settings) -> str:
    return "; ".join(f"{key}={value}" for key, value in settings.items() if unless_in.get(key) != value)


def usual_table(usual: Settings) -> Table:
    sections: dict[str, Settings] = defaultdict(dict)
    for key, value in usual.items():
        section, _, name = key.partition(".")
        sections[section][name] = value
    rows = [[section, own.get("") or _listed(own, {})] for section, own in sections.items()]
    return Table(["Section", "Settings"], rows, text_columns=2, notes=[ABOUT_USUAL])


def arm_table(study: StudyResults, title: str, usual: Settings) -> Table:
    """List each arm's finished seeds, its cost, and the settings in which it differs from the study's and the usual."""
    best = sorted(study.finished, key=lambda arm: -(arm.dev.mean or -100))[:MOST_ARMS]
    arms = [arm for arm in study.finished if arm.name in {one.name for one in best}]
    tuned, costs = study.record.tuned_keys, cost_metrics(study)
    of_study = {
        key: min(values) for key, values in _values_by_key(arms).items() if len(values) == 1 and key not in tuned
    }
    rows: list[list[str | TableCell]] = []
    if changed := _listed(of_study, usual):
        rows.append(["All, unless stated", "", *[""] * len(costs), changed])
    for arm in arms:
        own, chosen = settings_of(arm), {*tuned, *arm.own_keys}  # which are given even at their usual values
        stated = {key: value for key, value in (usual | of_study).items() if key not in chosen}
        label = label_cell(study, arm, label_of(study, arm, tuned))
        rows.append([label, _seeds_of(arm), *(score_cell(arm, cost) for cost in costs), _listed(own, stated) or "-"])
    header = ["Arm", "Seeds", *(cost.title for cost in costs), "Settings"]
    notes = [f"{title}: each arm's seeds, and its settings where they are not the usual ones."]
    if len(arms) < len(study.finished):
        notes.append(f"These are the best {len(arms)} of {len(study.finished)} arms on dev.")
    return Table(header, rows, text_columns=len(header), notes=[*notes, *filter(None, [about_costs(costs)])])


def _seeds_of(arm: ArmResults) -> str:
    """List the finished seeds, with a range for those that follow each other, and count the rest."""
    if arm.record.deterministic:
        return "not random"
    seeds = sorted(ref.seed for ref, cell in zip(arm.record.cells, arm.cells, strict=True) if cell.result)
    ranges = [[seed for _, seed in run] for _, run in groupby(enumerate(seeds), lambda pair: pair[1] - pair[0])]
    listed = ", ".join(f"{run[0]}\u2013{run[-1]}" if len(run) > 1 else str(run[0]) for run in ranges)
    return f"{listed} ({arm.unfinished})" if arm.unfinished else listed
