"""What a study's report says, apart from any format."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from experiments.analysis.best import best_values
from experiments.analysis.claims import judge_study
from experiments.analysis.comparing import Comparer
from experiments.analysis.prefixes import findings_of_prefixes
from experiments.analysis.provenance import code_of
from experiments.analysis.recommending import recommendation
from experiments.analysis.rows import Row
from experiments.analysis.studies import StudyResults
from experiments.analysis.tuning_curve import BestOf, tuning_curve_of
from experiments.analysis.verdicts import JudgedClaim
from experiments.config.overrides import key_of, setting_of
from experiments.records.hashing import digest
from experiments.records.private import ELSEWHERE, FILES_VARIABLE, PublicPaths
from experiments.records.run import Result
from experiments.report import captions, cautions, metrics, search_tables
from experiments.report.paper.ablation import ablation_table
from experiments.report.paper.layouts import paper_tables
from experiments.report.study_tables import dev_table, test_table
from experiments.report.table import Table

VERDICT_METHOD = (
    "Differences are paired by seed, and the 95% interval covers both seed noise and the sample of items. "
    "A comparison “holds” if it is significant at 5% in the stated direction, "
    "and “reverses” if it is significant in the opposite one. "
    "Both are after Holm's correction over the study's claims, and apply to this scale only. "
    "Within a claim, the comparisons that hold are not corrected for their number. "
    "“No difference that matters” means that the whole interval lies within the study's margin. "
    "A claim is “tied in part” if that is true of one of its comparisons, even after correcting for their "
    "number. "
    "“Above” means a larger number, which is worse for alignment and uniformity."
)
ABOUT_SIZE = (
    "“Size” compares our difference with the paper's, assuming an sd of 0.8 in each of the paper's scores. "
    "It is “as in the paper” only if our interval also excludes zero on the paper's side."
)
CLAIM_METHOD = f"{VERDICT_METHOD} {ABOUT_SIZE}"


@dataclass(frozen=True)
class Findings:
    """The parts of a report that are costly to compute, and so are cached."""

    claims: list[JudgedClaim]
    of_prefixes: list[str]  # of arms that are the first steps of the paper's run
    best_values: list[str]  # of the numbers that were swept
    paper_tables: str  # in LaTeX
    remarks: list[str]  # on the data, the hardware and any failures
    effects: list[Row]  # of a sweep's keys
    tuning_curve: list[BestOf]  # of an Optuna search
    recommendation: str  # of a study that adapts a model, and otherwise ""

    @property
    def what_mattered(self) -> list[Table]:
        effects = [search_tables.effect_table(self.effects)] if self.effects else []
        return [*effects, search_tables.curve_table(self.tuning_curve)] if self.tuning_curve else effects


def findings_of(study: StudyResults, baseline: str | None) -> Findings:
    comparer = Comparer(study)
    in_latex = "\n".join(table.latex() for table in paper_tables(comparer, provenance_of(study)))
    claims = judge_study(comparer, baseline)
    return Findings(
        claims=claims,
        of_prefixes=findings_of_prefixes(study),
        best_values=best_values(comparer),
        paper_tables=in_latex,
        remarks=remarks_of(study),
        effects=search_tables.effect_rows(study),
        tuning_curve=tuning_curve_of(study),
        recommendation=recommendation(comparer),
    )


@dataclass(frozen=True)
class Content:
    study: StudyResults
    heading: str
    tables: list[Table]  # on dev, and then on the test sets if there are any
    setting: list[str]  # what was run, for every caption
    findings: Findings
    command: str

    @property
    def claims(self) -> list[JudgedClaim]:
        return self.findings.claims

    @property
    def remarks(self) -> list[str]:
        return self.findings.remarks

    @property
    def notes(self) -> list[str]:
        return self.setting + self.remarks

    @property
    def demonstration(self) -> str | None:
        return cautions.DEMONSTRATION if self.study.record.is_demonstration else None


def content_of(study: StudyResults, findings: Findings, baseline: str | None) -> Content:
    command = "\n".join(commands_of(study))
    if baseline:
        command += f"\nsimcse report OUTPUT_DIR {shlex.quote(f'baseline={baseline}')}"
    return Content(study, heading_of(study), tables_of(study), caption_of(study), findings, command)


def commands_of(study: StudyResults) -> list[str]:
    """Return the study's commands, with what this machine chose spelled out, so that another trains the same cells."""
    chosen, commands = _chosen_by_the_machine(study), []
    for command in study.record.commands:
        words = shlex.split(command)
        if "precision" in chosen:
            words = [word for word in words if setting_of(word) != ("precision", "auto")]
        typed = {key_of(word) for word in words}
        commands.append(shlex.join([*words, *(f"{key}={value}" for key, value in chosen.items() if key not in typed)]))
    return commands


def _chosen_by_the_machine(study: StudyResults) -> dict[str, str]:
    """Return the values that `precision=auto` and the variable SIMCSE_DATA may have stood for."""
    chosen: dict[str, str] = {}
    trained = [arm for arm in study.record.runnable_arms if arm.steps]
    precisions = {arm.settings["precision"] for arm in trained}
    arms_set_their_own = any(key_of(override) == "precision" for arm in trained for override in arm.overrides)
    if len(precisions) == 1 and not arms_set_their_own:
        chosen["precision"] = precisions.pop()
    if folder := next(filter(None, (result.config.data.dir for result in study.results)), None):
        is_private = Path(folder).is_absolute() or PublicPaths({}).text(folder) != folder or ELSEWHERE in folder
        chosen["data.dir"] = "${oc.env:SIMCSE_DATA}" if is_private else folder
    return chosen


def provenance_of(study: StudyResults) -> list[str]:
    """List all that a paper's short caption leaves out, for the comments in its LaTeX."""
    tuned = [f"Tuned: {'; '.join(arm.label for arm in study.finished)}"] if study.record.is_tuned else []
    gaps = [f"Not finished, in {arm.label}: {arm.unfinished}" for arm in study.arms if arm.cells and arm.unfinished]
    commands = [f"To regenerate: {command}" for command in commands_of(study)]
    return [heading_of(study), *caption_of(study), *tuned, *gaps, *remarks_of(study), *commands]


def ablation_of(study: StudyResults, claims: list[JudgedClaim]) -> Table | None:
    table = ablation_table(study, claims)
    return table and replace(table, latex_comments=provenance_of(study))


def heading_of(study: StudyResults) -> str:
    return with_outdated_mark(study, captions.heading(study.record))


def with_outdated_mark(study: StudyResults, title: str) -> str:
    return f"{title} (outdated)" if study.is_outdated else title


def why_outdated(study: StudyResults) -> list[str]:
    of_code = [f"a later command ran another version of {target}" for target in study.outdated_code]
    return [*of_code, *(f"{reason}. The same command trains it again" for reason in study.misread)]


def tables_of(study: StudyResults) -> list[Table]:
    tests = test_table(study)
    return [dev_table(study)] if tests is None else [dev_table(study), tests]


def caption_of(study: StudyResults) -> list[str]:
    """Say what was run, and what a reader should be careful of."""
    record = study.record
    ambiguous_data = [
        f"{name} has content hash {content[:8]} here. Another table read different data with the same name and size"
        for name, content in study.ambiguous_data
    ]
    return _sentences(
        [
            *(f"Outdated: {reason}" for reason in why_outdated(study)),
            cautions.caveat(record),
            *captions.setting_lines(record),
            *ambiguous_data,
            captions.differences(record),
            *metrics.notes_on([record.dev, *record.tests.values()]),
            *cautions.of_study(record),
            *search_tables.about_the_budget(study),
            cautions.unequal_seeds(study.arms),
            cautions.trained_again(study),
            cautions.mixed_versions(study),
            cautions.identical_arms(study),
            cautions.below_untrained(study.arms),
            code_line(study.results),
            _files_elsewhere(study),
        ]
    )


def remarks_of(study: StudyResults) -> list[str]:
    failures = [(arm.label, cell.failure.cause) for arm in study.variants for cell in arm.cells if cell.failure]
    failed = [f"Failed in {label}: {cause}" for label, cause in dict.fromkeys(failures)]
    of_data = [
        *cautions.of_data(study.record),
        *cautions.cut_in_training(study.record, only_own=True),
        *metrics.cut_texts(study),
    ]
    damaged = [error.text_for(Path(*error.path.parts[-2:])) for error in study.damage]
    return _sentences([*of_data, cautions.mixed_processors(study), cautions.rank_agreement(study), *failed, *damaged])


def _sentences(lines: Iterable[str | None]) -> list[str]:
    return [line.removesuffix(".") + "." for line in lines if line]


def code_line(results: Sequence[Result]) -> str | None:
    releases = sorted({result.versions["simcse-ablations"] for result in results})
    own = "".join(f"; {target} at source hash {source}" for target, source in code_of(results).items())
    edits = {file: content for result in results for file, content in result.identity.get("edits", {}).items()}
    edited = f", with edits to {', '.join(sorted(edits))} (hash {digest(edits)[:8]})" if edits else ""
    return f"Code: simcse-ablations {' / '.join(releases)}{edited}{own}" if releases else None


def _files_elsewhere(study: StudyResults) -> str | None:
    if FILES_VARIABLE not in study.record.command:
        return None
    return f"To run its command, set {FILES_VARIABLE} to a folder that has each file named under it, or a link to it"
