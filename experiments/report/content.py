"""What a study's report says, apart from any format."""

from collections.abc import Sequence
from dataclasses import dataclass

from experiments import describe
from experiments.config import Claim
from experiments.report.claims import Judged, agreement, judge
from experiments.report.view import View
from experiments.results import gather
from experiments.tables import Table, main_table, test_table

METHOD = (
    "Spearman x 100, as mean ± sd over seeds, at the checkpoint selected on the same set. Last: at the last step. "
    "Untrained: at step 0. Alignment and uniformity are on that set, at the selected checkpoint; lower is better."
)
TEST_METHOD = "Spearman x 100 on the test sets, as mean ± sd over seeds, scored once at the selected checkpoint."
CLAIM_METHOD = (
    "Differences are paired by seed. The 95% interval covers seed noise and the sample of pairs; "
    "the verdict uses p after Holm's correction within this study, and holds for this scale only."
)


@dataclass(frozen=True)
class Content:
    view: View
    heading: str
    notes: list[str]
    tables: list[Table]
    claims: list[Judged]

    @property
    def demonstration(self) -> str | None:
        return describe.DEMONSTRATION if describe.DEMONSTRATION in self.notes else None

    @property
    def claim_table(self) -> Table:
        header = ["Claim", "On", "Comparison", "Verdict", "Remark", "Difference [95%]", "Seeds", "p (Holm)"]
        rows = [
            [
                *((claim.text, claim.basis) if i == 0 else ("", "")),
                f"{c.higher} > {c.lower}",
                c.verdict,
                c.remark,
                claim.estimate(c),
                str(c.found.seeds) if c.found else "-",
                c.p_text,
            ]
            for claim in self.claims
            for i, c in enumerate(claim.comparisons)
        ]
        return Table(header, rows, text_columns=5)


def baseline_claims(view: View, baseline: str | None) -> list[Claim]:
    """Each other arm against the one that `baseline` names: by its name, or by overrides that only it has."""
    wanted = set(map(describe.setting_of, (baseline or "").split()))
    arms = [arm.spec for arm in view.arms]
    found = [arm for arm in arms if arm["name"] == baseline]
    found = found or [arm for arm in arms if wanted and wanted <= set(map(describe.setting_of, arm["overrides"]))]
    if len(found) != 1:
        return []
    base = found[0]
    others = (arm for arm in arms if arm is not base)
    return [
        Claim(text=f"{arm['label']} beats {base['label']}", higher=[arm["name"]], lower=[base["name"]])
        for arm in others
    ]


def content_of(view: View, more_claims: Sequence[Claim] = ()) -> Content:
    study = view.study
    notes = [describe.caveat(study), *describe.setting_lines(study), *describe.differences(study)]
    notes += [describe.CHANGED] * any(arm.spread("changed", "sentences").mean or 0 for arm in view.arms)
    notes += [*describe.data_notes(study), *describe.grid_lines(study), *describe.not_run_lines(study)]
    for arm in gather(view.store, study, every_variant=True):
        causes = [record["cause"] for state, record in arm.states if state == "failed" and record]
        notes += [f"Failed in {arm.spec['label']}: {cause}" for cause in dict.fromkeys(causes)]
    tables = [main_table(study, view.arms, untrained=True), test_table(study, view.arms)]
    claims = judge(view) + (judge(view, more_claims) if more_claims else [])  # two families for Holm
    lines = [note.removesuffix(".") + "." for note in (*notes, agreement(view)) if note]
    return Content(view, describe.heading(study), lines, list(filter(None, tables)), claims)
