"""What a study's report says, apart from any format."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from experiments.analysis import stats
from experiments.analysis.best import best_values
from experiments.analysis.claims import judge_study
from experiments.analysis.comparing import Comparer
from experiments.analysis.provenance import code_of
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import Judged
from experiments.config.overrides import key_of, setting_of
from experiments.records.hashing import digest
from experiments.records.private import ELSEWHERE, FILES_VARIABLE, PublicPaths
from experiments.report import captions, cautions, metrics
from experiments.report.paper import layouts, typesetting
from experiments.report.study_tables import claim_table, column_notes, main_table, test_table
from experiments.report.table import Table
from simcse_core.data.task_catalog import AVERAGES, title_of

METHOD = (
    "{}, as mean ± sd over seeds, at the checkpoint selected on the same set. Last: at the last step. "
    "Untrained: at step 0. Alignment and uniformity are on that set, at the selected checkpoint; lower is better."
)
TEST_METHOD = "{}, as mean ± sd over seeds. Each test set is scored once, at the checkpoint selected on dev."
CLAIM_METHOD = (
    "Differences are paired by seed. The 95% interval covers seed noise and the sample of items. "
    "Holds and reverses mean significant at 5%, in the stated direction and against it, "
    "after Holm's correction over the study's claims and for this scale only. "
    "No difference that matters means that the whole interval is within the study's margin; "
    "a claim is tied in part if that is so of one comparison, even after a correction for their number. "
    "Within a claim, the comparisons that hold are not corrected for their number. "
    "Size sets our difference beside the paper's, allowing for an sd of 0.8 in each of its scores; "
    "as in the paper also needs our interval to exclude zero on the paper's side. "
    "Above means a larger number, which for alignment and uniformity is worse."
)


@dataclass(frozen=True)
class Findings:
    """The parts that need statistics, and so are costly."""

    claims: list[Judged]
    best_values: list[str]  # of the numbers that were swept
    paper_tables: str  # in LaTeX
    remarks: list[str]  # what was noticed


def findings_of(study: StudyResults, baseline: str | None) -> Findings:
    comparer = Comparer(study)
    sheets = layouts.sheets_of(comparer, provenance_of(study))
    claims = judge_study(comparer, baseline)
    return Findings(claims, best_values(comparer), typesetting.latex_of(sheets), remarks_of(study))


@dataclass(frozen=True)
class Content:
    study: StudyResults
    heading: str
    tables: list[tuple[Table, str]]  # each with the sentence that explains it
    setting: list[str]  # what was run, for every caption
    findings: Findings
    command: str

    @property
    def claims(self) -> list[Judged]:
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

    @property
    def claim_table(self) -> Table:
        return claim_table(self.claims)


def content_of(study: StudyResults, findings: Findings, baseline: str | None) -> Content:
    command = "\n".join(commands_of(study))
    if baseline:
        command += f"\nsimcse report OUTPUT_DIR {shlex.quote(f'baseline={baseline}')}"
    return Content(study, heading_of(study), tables_of(study), caption_of(study), findings, command)


def commands_of(study: StudyResults) -> list[str]:
    """Those that made it, with what the machine chose written out, so that another machine trains the same cells."""
    chosen, commands = _chosen_by_the_machine(study), []
    for command in study.record.commands:
        words = shlex.split(command)
        if "precision" in chosen:
            words = [word for word in words if setting_of(word) != ("precision", "auto")]
        typed = {key_of(word) for word in words}
        commands.append(shlex.join([*words, *(f"{key}={value}" for key, value in chosen.items() if key not in typed)]))
    return commands


def _chosen_by_the_machine(study: StudyResults) -> dict[str, str]:
    """The values that `precision=auto` and the variable SIMCSE_DATA may have stood for."""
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
    """All that a short caption leaves out."""
    tuned = [f"Tuned: {'; '.join(arm.label for arm in study.finished)}"] if study.record.is_tuned else []
    gaps = [f"Not finished, in {arm.label}: {arm.gaps}" for arm in study.arms if arm.cells and arm.gaps]
    commands = [f"To regenerate: {command}" for command in commands_of(study)]
    return [heading_of(study), *caption_of(study), *tuned, *gaps, *remarks_of(study), *commands]


def heading_of(study: StudyResults) -> str:
    return marked(study, captions.heading(study.record))


def marked(study: StudyResults, title: str) -> str:
    return f"{title} (outdated)" if study.is_outdated else title


def why_outdated(study: StudyResults) -> list[str]:
    of_code = [f"a later command ran another version of {target}" for target in study.outdated_code]
    return [*of_code, *(f"{reason}. The same command trains it again" for reason in study.misread)]


def tables_of(study: StudyResults) -> list[tuple[Table, str]]:
    tables = [(main_table(study, with_untrained=True), METHOD.format(metrics.metrics_of([study.record.dev])))]
    if tests := test_table(study):
        tables.append((tests, TEST_METHOD.format(metrics.metrics_of(study.record.tests.values()))))
    return tables


def caption_of(study: StudyResults) -> list[str]:
    record = study.record
    ambiguous_data = [
        f"{name} has content hash {content[:8]} here: another table read other data of that name and size"
        for name, content in study.ambiguous_data
    ]
    return _sentences(
        [
            *(f"Outdated: {reason}" for reason in why_outdated(study)),
            cautions.caveat(record),
            *captions.setting_lines(record),
            *ambiguous_data,
            captions.differences(record),
            *column_notes(main_table(study)),
            *metrics.notes_on([record.dev, *record.tests.values()]),
            *cautions.of_study(record),
            cautions.unequal_seeds(study.arms),
            cautions.trained_again(study),
            cautions.mixed_versions(study),
            cautions.identical_arms(study),
            cautions.below_untrained(study.arms),
            _code(study),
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
    return _sentences([*of_data, _processors(study), _agreement(study), *failed, *damaged])


def _sentences(lines: Iterable[str | None]) -> list[str]:
    return [line.removesuffix(".") + "." for line in lines if line]


def _code(study: StudyResults) -> str | None:
    releases = sorted({result.versions["simcse-ablations"] for result in study.results})
    own = "".join(f"; {target} at source hash {source}" for target, source in code_of(study.results).items())
    edits = {file: content for result in study.results for file, content in result.identity.get("edits", {}).items()}
    edited = f", with edits to {', '.join(sorted(edits))} (hash {digest(edits)[:8]})" if edits else ""
    return f"Code: simcse-ablations {' / '.join(releases)}{edited}{own}" if releases else None


def _files_elsewhere(study: StudyResults) -> str | None:
    if FILES_VARIABLE not in study.record.command:
        return None
    return f"Its command needs {FILES_VARIABLE}: a folder with a copy of, or a link to, each file named under it"


def _processors(study: StudyResults) -> str | None:
    runs = Counter(result.hardware.processor for result in study.results)
    counted = "; ".join(f"{count} on {name}" for name, count in sorted(runs.items()))
    return f"The runs used different processors, which adds noise to their gaps: {counted}" if len(runs) > 1 else None


def _agreement(study: StudyResults) -> str | None:
    """How our order of the arms compares with the paper's, on the set for which most arms have a published score."""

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
