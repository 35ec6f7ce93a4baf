"""confirm=N: plan the study that sets a search's winner against the baseline, on seeds that the search did not use."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, islice

from experiments.config.compose import Composer
from experiments.config.overrides import key_of, value_text, with_short_numbers
from experiments.config.specs import ArmSpec, Claim, StudySpec
from experiments.planning import study_tasks
from experiments.planning.expand import ArmComposer
from experiments.planning.plan import Arm, Study, check_size, definition_of
from experiments.records.study import Confirmation
from simcse_core.data.task_catalog import TEST_TASKS

WINNER, BASELINE = "winner", "baseline"
FIRST_SEED = 1000  # far from the seeds of any search, so that adding seeds to that search does not move these
CLAIM = Claim(text="The search's winner beats the baseline", higher=[WINNER], lower=[BASELINE])


def confirmation_of(
    composer: Composer, search: Study, winner: Sequence[str], found: Confirmation | None = None
) -> Study:
    """`winner` has that arm's overrides. The baseline leaves every swept key at its default.

    Before the search has run there is no `found`, and the study serves only to check or fetch its inputs.
    """
    assert search.confirm
    found = found or Confirmation(keys=[], points=0, seeds=search.seeds, scores={})
    check_size(2 * search.confirm)
    typed, arm_composer = list(search.fixed), ArmComposer(composer)
    config = arm_composer.compose([], typed)[0].config
    values = config.flat() | {"pairs": config.pairs.name, "method": config.method.name}
    defaults = [
        f"{key}={value_text(values[key])}" for key in found.keys if key in values and not isinstance(values[key], dict)
    ]
    labels = {WINNER: f"Winner ({with_short_numbers(' '.join(winner))})", BASELINE: f"Baseline ({' '.join(defaults)})"}
    overrides = {WINNER: list(winner), BASELINE: []}
    specs = {name: ArmSpec(label=labels[name], overrides=overrides[name]) for name in labels}
    spec = StudySpec(arms=specs, claims=[CLAIM])

    if not config.eval.tasks and (tasks := study_tasks.to_score(spec.replace(tasks=TEST_TASKS), config, ())):
        typed = [*(o for o in typed if key_of(o) != "eval.tasks"), f"eval.tasks={value_text(tasks)}"]
    arms = []
    for name in specs:
        composed, _ = arm_composer.compose([], [*typed, *overrides[name]])
        arms.append(Arm(name, labels[name], overrides[name], composed.config, composed.cautions, variant_of=name))
    return Study(
        name=f"{search.name}-confirm",
        kind="study",
        title=f"{search.title}: the winner on fresh seeds",
        arms=arms,
        seeds=list(islice((seed for seed in count(FIRST_SEED) if seed not in found.seeds), search.confirm)),
        typed=search.typed,
        definitions={arm.name: definition_of(arm.config) for arm in arms},
        spec=spec,
        also_compared=[arm.config for arm in search.arms],
        confirms=found,
        baseline=search.baseline,
    )


def with_baseline_alone(study: Study) -> Study:
    """Drop the winner, for a search that the baseline's own settings won."""
    return replace(study, arms=[replace(arm, label=f"{arm.label}, which won") for arm in study.arms[1:]])
