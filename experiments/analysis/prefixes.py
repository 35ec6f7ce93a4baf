"""What a prefix of the paper's training shows. A prefix is its first steps, with every other setting unchanged."""

import math
from collections.abc import Sequence

import scipy

from experiments.analysis.arms import ArmResults
from experiments.analysis.decisions import PAPERS_SEED_SD
from experiments.analysis.scores import Spread
from experiments.analysis.stats import ALPHA
from experiments.analysis.studies import StudyResults
from experiments.config.specs import IndependentRun
from experiments.records.study import TRAINING_DATA, ArmRecord, StudyRecord
from simcse_core.data.hub import PAPER_ROWS, is_a_file_of_the_paper
from simcse_core.seeding import steps_per_epoch

PAPERS_EVAL_EVERY = 250  # the authors' scripts have 125, and so score these steps too
MAY_DIFFER = {"train.max_steps", "train.decay_steps", "eval.every", TRAINING_DATA}
FEWEST_SEEDS = 3  # to judge seed noise, which is several times as large early in a run as at its end
LOWER_BOUND = (
    "The best score of a run's first steps is a lower bound on the best of the whole run. So if the paper's number is "
    "that of the best checkpoint, as its protocol says, no further training would bring such an arm down to it. "
    "A lead beyond seed noise then means that the paper built the arm in another way{or_data}. "
    "The paper may instead have given the last step's score."
)

Curve = dict[int, float]  # one run's dev score, by step


def follows_the_paper(study: StudyRecord, arm: ArmRecord) -> bool:
    """Tell whether the arm follows the paper's run for as long as it trains. Its training text may be another."""
    if study.is_demonstration or not (study.cites_simcse and arm.steps and arm.differs.keys() <= MAY_DIFFER):
        return False
    source = arm.settings["pairs.source"]
    rows = PAPER_ROWS.get(arm.settings["pairs.label"] if source == "nli" else source)
    if rows is None:
        return False
    papers_steps = arm.settings["train.epochs"] * steps_per_epoch(rows, arm.settings["train.batch_size"])
    return math.isclose(arm.settings["train.decay_steps"], papers_steps, rel_tol=0.01)  # a few rows may be skipped


def independent_runs(study: StudyRecord, arm: ArmRecord) -> list[IndependentRun]:
    """Return others' runs of this arm, up to its last step. They compare only with a prefix."""
    if not follows_the_paper(study, arm):
        return []
    cut = (run.replace(scores={s: x for s, x in run.scores.items() if s <= arm.steps}) for run in arm.independent)
    return [run for run in cut if run.scores]


def findings_of_prefixes(study: StudyResults) -> list[str]:
    """Set each prefix beside others' runs, and name those that are already above the paper's number."""
    record, beside, above, other_text = study.record, list[str](), list[str](), list[str]()
    for arm in study.finished:
        if not follows_the_paper(record, arm.record) or arm.has_failed_seeds:
            continue
        curves, papers = _curves_of(study, arm), arm.record.paper.get(record.dev_set)
        of_others = beside_independent_runs(arm.label, curves, independent_runs(record, arm.record))
        of_paper = above_the_paper(arm.label, curves, papers) if papers is not None else []
        beside += of_others
        above += of_paper
        train = arm.record.data.train
        is_papers = TRAINING_DATA not in arm.record.differs or is_a_file_of_the_paper(train.name, train.rows)
        if (of_others or of_paper) and not is_papers:
            other_text.append(f"We trained on {train.name}, and not on the paper's own file.")
    condition = LOWER_BOUND.format(or_data=", or that our training text makes the difference" if other_text else "")
    return [*dict.fromkeys(other_text), *beside, *above, *([condition] if above else [])]


def _curves_of(study: StudyResults, arm: ArmResults) -> list[Curve]:
    """Step 0 does not compete in the paper, and a collapsed checkpoint has no score."""
    histories = (study.archive.folder_of(result).history() for result in arm.results)
    return [{row.step: row.dev for row in rows if row.step and row.dev is not None} for rows in histories]


def above_the_paper(label: str, curves: Sequence[Curve], papers: float) -> list[str]:
    """Return a sentence if every seed passes the paper's number at a step that the paper scored too."""
    scored = [[score for step, score in curve.items() if step % PAPERS_EVAL_EVERY == 0] for curve in curves]
    if not all(scores and max(scores) > papers for scores in scored):
        return []
    bounds = Spread([max(scores) for scores in scored])
    assert bounds.mean is not None
    return [
        f"“{label}” is already above the paper's {papers:g}. At multiples of {PAPERS_EVAL_EVERY} steps, its best is "
        f"{bounds.text()} {_over_seeds(curves)}. {_against_seed_noise(bounds.mean - papers, bounds)}{_trend(curves)}"
    ]


def _against_seed_noise(lead: float, bounds: Spread) -> str:
    """Test, one-sidedly at 5%, whether the paper's number could be that of one more seed."""
    seeds = len(bounds.values)
    if seeds < FEWEST_SEEDS:
        return f"It takes {FEWEST_SEEDS} seeds to tell that lead of {lead:.1f} from seed noise."
    noise = max(PAPERS_SEED_SD, bounds.sd or 0) * math.sqrt(1 + 1 / seeds)
    is_beyond = lead > scipy.special.stdtrit(seeds - 1, 1 - ALPHA) * noise
    return f"That lead of {lead:.1f} is {'beyond' if is_beyond else 'within'} seed noise."


def _trend(curves: Sequence[Curve]) -> str:
    steps = _shared_steps(curves)
    if len(steps) < 2:
        return ""
    means = {step: sum(curve[step] for curve in curves) / len(curves) for step in steps}
    peak, last = max(means, key=means.__getitem__), steps[-1]
    if peak == last:
        return f" Its score is highest at the last step, {last:,}."
    return f" Its score falls from {means[peak]:.1f} at step {peak:,} to {means[last]:.1f} at step {last:,}."


def beside_independent_runs(label: str, curves: Sequence[Curve], runs: Sequence[IndependentRun]) -> list[str]:
    """Compare the two groups at the first and the last step that all have scored."""
    steps = _shared_steps([*curves, *(run.scores for run in runs)])
    if not (runs and steps):
        return []
    sentences = []
    for step in dict.fromkeys([steps[0], steps[-1]]):
        ours, theirs = Spread([curve[step] for curve in curves]), Spread([run.scores[step] for run in runs])
        others = f"{len(runs)} independent runs score" if len(runs) > 1 else "an independent run scores"
        sentences.append(
            f"At step {step:,}, “{label}” scores {ours.text()} {_over_seeds(curves)}, "
            f"and {others} {theirs.text()}.{_difference(ours, theirs)}"
        )
    return [" ".join([*sentences, f"The independent runs are {'; '.join(run.by for run in runs)}."])]


def _difference(ours: Spread, theirs: Spread) -> str:
    if not (ours.sd and theirs.sd):
        return ""
    low, high = scipy.stats.ttest_ind(ours.numbers, theirs.numbers, equal_var=False).confidence_interval()
    meaning = "seeds can explain" if low <= 0 <= high else "is more than seeds explain"
    return f" That is a difference of {(low + high) / 2:+.1f} [{low:+.1f}, {high:+.1f}], which {meaning}."


def _shared_steps(curves: Sequence[Curve]) -> list[int]:
    return sorted(set.intersection(*map(set, curves)))


def _over_seeds(curves: Sequence[Curve]) -> str:
    return f"over {len(curves)} seeds" if len(curves) > 1 else "on one seed"
