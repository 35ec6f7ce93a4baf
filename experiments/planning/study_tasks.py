"""The tasks that a study's file asks for, in its own list and in its claims."""

from collections.abc import Collection

from experiments.config.schema import Config
from experiments.config.specs import Claim, StudySpec
from simcse_core.data.task_catalog import AVERAGES, STANDARD_TASKS, TEST_TASKS
from simcse_core.errors import InputError, check_choice


def to_score(spec: StudySpec, config: Config, own_tasks: Collection[str]) -> list[str]:
    """List the tasks for `eval.tasks`. `config` has the study's scale, `data.dev` and `data.test`."""
    of_claims = [claim.metric for claim in spec.claims if claim.metric in own_tasks and claim.metric != config.data.dev]
    tasks = list(dict.fromkeys([*spec.tasks, *of_claims, *spec.optional_tasks]))
    is_for_a_domain = spec.adapts and config.data.dev != "stsb_dev"  # of which the STS test sets say nothing
    if (spec.grid or spec.tuning) and not (tasks or config.data.test or is_for_a_domain):  # dev chooses, so these judge
        tasks = TEST_TASKS
    if config.data.dev == "sample":  # the sample needs no download, and so has no standard sets
        return [task for task in tasks if task in own_tasks]
    return tasks


def with_checked_claims(spec: StudySpec, config: Config, own_tasks: Collection[str]) -> StudySpec:
    """Check each claim's metric, and replace the metric "test" by the name of the file in `data.test`."""
    test_file = config.eval.tasks[-1] if config.data.test and config.eval.tasks else None
    metrics = ["dev", "alignment", "uniformity", "test", *AVERAGES, *STANDARD_TASKS, *own_tasks]

    def checked(claim: Claim) -> Claim:
        if claim.metric == "test" and test_file is None:
            raise InputError(f"The claim {claim.text!r} has `metric: test`, which needs data.test=FILE")
        if claim.metric in ("test", test_file):
            claim = claim.replace(metric=test_file)
        else:
            check_choice(f"The metric of {claim.text!r}", claim.metric, metrics)
        if claim.checkpoint == "last" and claim.is_on_own_task and claim.metric != config.data.dev:
            raise InputError(f"The claim {claim.text!r} is about a test set, which only the best checkpoint sees")
        return claim

    for metric in spec.layout.metrics if spec.layout else []:
        check_choice("A metric in layout", metric, [*metrics, "last"])
    if spec.layout and test_file:
        named = [test_file if metric == "test" else metric for metric in spec.layout.metrics]
        spec = spec.replace(layout=spec.layout.replace(metrics=named))
    return spec.replace(claims=[checked(claim) for claim in spec.claims])
