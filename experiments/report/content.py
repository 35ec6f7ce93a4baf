"""What a study's report says, apart from any format."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from experiments import describe
from experiments.config import Claim
from experiments.report.claims import Judged, agreement, judge
from experiments.report.provenance import code_line, processors_line
from experiments.report.view import View
from experiments.results import below_untrained, gather
from experiments.tables import Table, main_table, test_table

METHOD = (
    "Spearman x 100, as mean ± sd over seeds, at the checkpoint selected on the same set. Last: at the last step. "
    "Untrained: at step 0. Alignment and uniformity are on that set, at the selected checkpoint; lower is better."
)
TEST_METHOD = (
    "Spearman x 100, as mean ± sd over seeds. Each test set is scored once, at the checkpoint selected on dev."
)
CLAIM_METHOD = (
    "Differences are paired by seed. The 95% interval covers seed noise and the sample of pairs; "
    "the verdict uses p after Holm's correction within this study, and holds for this scale only. "
    "Holds and reverses mean significant at 5%, in the stated direction and against it. "
    "Above means a larger number, which for alignment and uniformity is worse."
)


@dataclass(frozen=True)
class Content:
    view: View
    heading: str
    setting: list[str]  # what was run, for every caption
    remarks: list[str]  # what was noticed
    tables: list[Table]
    claims: list[Judged]
    command: str

    @property
    def notes(self) -> list[str]:
        return self.setting + self.remarks

    @property
    def explained(self) -> list[tuple[Table, str]]:
        return list(zip(self.tables, (METHOD, TEST_METHOD), strict=False))

    @property
    def demonstration(self) -> str | None:
        return describe.DEMONSTRATION if describe.DEMONSTRATION in self.notes else None

    @property
    def claim_table(self) -> Table:
        header = ["Claim", "On", "Comparison", "Verdict", "Remark", "Difference [95%]", "Seeds", "p (Holm)"]
        rows = [
            [
                *((claim.text, claim.basis) if i == 0 else ("", "")),
                f"{c.higher} above {c.lower}",
                c.verdict,
                c.remark,
                claim.estimate(c),
                c.seeds_text,
                c.p_text,
            ]
            for claim in self.claims
            for i, c in enumerate(claim.comparisons)
        ]
        return Table(header, rows, text_columns=5)


def find_baseline(view: View, baseline: str) -> str | None:
    """The one arm that `baseline` names: by its name, or by overrides that only it has."""
    wanted, arms = set(map(describe.setting_of, baseline.split())), [arm.spec for arm in view.arms]
    found = [arm for arm in arms if arm["name"] == baseline]
    found = found or [arm for arm in arms if wanted <= set(map(describe.setting_of, arm["overrides"]))]
    return found[0]["name"] if len(found) == 1 < len(arms) else None


def _against(view: View, baseline: str) -> list[Judged]:
    """A family of its own for Holm's correction, so the study's verdicts stay as they are."""
    labels = {arm.spec["name"]: arm.spec["label"] for arm in view.arms}
    claims = [
        Claim(text=f"{label}, against the baseline {labels[baseline]}", higher=[name], lower=[baseline])
        for name, label in labels.items()
        if name != baseline
    ]
    judged = judge(view, claims)
    for comparison in (claim.comparisons[0] for claim in judged):
        comparison.verdict = {"holds": "better", "reverses": "worse"}.get(comparison.verdict, comparison.verdict)
    return judged


def content_of(view: View, baseline: str | None = None) -> Content:
    study = view.study
    setting = [f"Outdated: {reason}" for reason in view.outdated]
    setting += filter(None, [describe.caveat(study)])
    setting += [*describe.setting_lines(study), *view.namesakes, *describe.differences(study)]
    tables = list(filter(None, [main_table(study, view.arms, untrained=True), test_table(study, view.arms)]))
    setting += describe.column_notes(tables[0].header)
    setting += describe.cautions(study)
    setting += filter(None, [below_untrained(view.arms), code_line(view.arms)])
    remarks = [*describe.data_notes(study), processors_line(view.arms), agreement(view)]
    for arm in gather(view.store, study, every_variant=True):
        causes = [record["cause"] for state, record in arm.states if state == "failed" and record]
        remarks += [f"Failed in {arm.spec['label']}: {cause}" for cause in dict.fromkeys(causes)]
    claims, command = judge(view), study["command"]
    if baseline:
        claims += _against(view, baseline)
        command += f"\nsimcse report OUTPUT_DIR {shlex.quote(f'baseline={baseline}')}"
    heading = describe.heading(study) + view.mark
    return Content(view, heading, _sentences(setting), _sentences(remarks), tables, claims, command)


def _sentences(lines: Sequence[str | None]) -> list[str]:
    return [line.removesuffix(".") + "." for line in lines if line]
