"""The first screen: each claim against the models that it was tried on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from experiments.analysis.arms import ArmResults
from experiments.analysis.sentences import models_of, span
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import NO_DIFFERENCE, NO_VERDICT, TIED_IN_PART, JudgedClaim
from experiments.config import trial_studies
from experiments.records.hashing import digest
from experiments.records.study import OF_TUNING
from experiments.report.captions import set_for_all
from experiments.report.content import Content
from experiments.report.page.links import link_to
from experiments.report.table import Table

MOST_COLUMNS = 5  # of models, in one matrix: more would not fit a laptop's screen


@dataclass(frozen=True)
class Outcome:
    """One line of the summary."""

    title: str
    verdicts: tuple[str, ...]


OUTCOMES = [
    Outcome("Held", ("holds", "holds where judged")),
    Outcome("Reversed", ("reverses",)),
    Outcome("Tied", (NO_DIFFERENCE, TIED_IN_PART)),
    Outcome("Open", ("inconclusive", NO_VERDICT)),
]


def setting_of(study: StudyResults, arms: Sequence[ArmResults] = ()) -> str:
    """Name the model and training of some arms, by default all that can run, as in "BERT-base, 100 steps"."""
    record, records = study.record, [arm.record for arm in arms] or study.record.runnable_arms
    trained = [arm for arm in records if arm.steps]
    words = [models_of(records), f"{span([arm.steps for arm in trained])} steps" if trained else "untrained"]
    words += sorted({f"recipe={record.recipe_of(arm).recipe}" for arm in trained} - {"recipe=paper"})
    words += dict.fromkeys(arm.data.train.origin for arm in trained if arm.has_own_corpus)
    return ", ".join([*words, "demonstration"] if record.is_demonstration else words)


def source_of(study: StudyResults) -> str:
    """Name the paper's table, or else the study's title. A demonstration never passes for the paper's table."""
    record = study.record
    return record.source if record.source and not record.is_demonstration else record.title


@dataclass(frozen=True)
class Evidence:
    """One study's verdict on a claim, as a cell of the matrix."""

    study: StudyResults
    claim: JudgedClaim

    @property
    def setting(self) -> str:
        return setting_of(self.study)

    @property
    def link(self) -> str:
        return link_to(self.study, self.claim)

    @property
    def count(self) -> str:
        """How many comparisons hold, in the words of the study's own view."""
        claim, verdicts = self.claim, [comparison.verdict for comparison in self.claim.comparisons]
        if len(verdicts) == 1 or claim.verdict == NO_VERDICT:
            return ""
        return claim.how_many_hold + (f", {verdicts.count(NO_VERDICT)} not judged" if NO_VERDICT in verdicts else "")

    @property
    def also_set(self) -> str:
        record = self.study.record
        return set_for_all(record, record.runnable_arms)

    @property
    def size(self) -> str:
        """The gap in the comparison that decides the claim, and how it compares with the paper's."""
        deciding = self.claim.deciding
        if deciding.mean is None:
            return ""
        gap, papers = f"gap {deciding.mean:+.{self.claim.digits}f}", deciding.paper_difference
        if papers is None:
            return gap
        is_reversed = deciding.verdict == "reverses" and papers > 0
        size = "the other way" if is_reversed else deciding.size
        return f"{gap}, paper {papers:+}: {size}" if size else f"{gap}, paper {papers:+}"


@dataclass
class ClaimRow:
    name: str  # by which an update of the page finds the row again
    text: str
    source: str
    by_setting: dict[str, list[Evidence]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class Group:
    """Some studies that the page lists together, with a matrix of their claims."""

    title: str
    contents: list[Content]
    settings: list[str]  # the matrix's columns, most used first
    rows: list[ClaimRow]

    @property
    def matrices(self) -> list[tuple[list[str], list[ClaimRow]]]:
        """The matrix in parts that fit the screen, each with its columns and the rows that have a verdict in them."""
        parts = [self.settings[i : i + MOST_COLUMNS] for i in range(0, len(self.settings), MOST_COLUMNS)]
        return [(part, [row for row in self.rows if row.by_setting.keys() & set(part)]) for part in parts]

    @property
    def evidence(self) -> list[Evidence]:
        return [one for row in self.rows for found in row.by_setting.values() for one in found]

    @property
    def others(self) -> list[Content]:
        """The studies that have more to tell than the matrix shows."""
        return [content for content in self.contents if not content.study.record.claims or against_baseline(content)]

    def table(self) -> Table:
        """Return the matrix to export, with a row for each verdict."""
        rows = []
        for one in self.evidence:
            claim, deciding = one.claim, one.claim.deciding
            model = f"{one.setting} (outdated)" if one.study.is_outdated else one.setting
            low, high = deciding.difference.interval if deciding.difference else (None, None)
            numbers = (deciding.mean, low, high, deciding.paper_difference)
            gaps = ["-" if number is None else f"{number:+.{claim.digits}f}" for number in numbers]
            rows.append([claim.text, model, claim.verdict, *gaps])
        note = (
            "The gap is that of the claim's deciding comparison, with its 95% interval. Above zero supports the claim."
        )
        return Table(["Claim", "Model", "Verdict", "Gap", "Low", "High", "Paper"], rows, text_columns=3, notes=[note])


def by_outcome(groups: Sequence[Group]) -> dict[Outcome, list[Evidence]]:
    """Sort every verdict of the matrices into the lines of the summary."""
    evidence = [one for group in groups for one in group.evidence]
    return {outcome: [one for one in evidence if one.claim.verdict in outcome.verdicts] for outcome in OUTCOMES}


def against_baseline(content: Content) -> str:
    """Count the verdicts on a study's arms against its baseline, which follow those on its own claims."""
    counts = Counter(claim.verdict for claim in content.claims[len(content.study.record.claims) :])
    listed = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    return f"Against the baseline: {listed}." if counts else ""


def groups_of(contents: Sequence[Content]) -> list[Group]:
    """Sort the studies into the paper's, the others such as a user's, and our own trials. Leave out an empty group."""
    trials = set(trial_studies())
    of_paper, others, of_trials = [], [], []
    for content in contents:
        record = content.study.record
        if record.kind == "study" and record.name.removesuffix(OF_TUNING) in trials:
            of_trials.append(content)
        elif record.cites_simcse:
            of_paper.append(content)
        else:
            others.append(content)
    by_title = {"The paper's studies": of_paper, "Other studies": others, "This project's own trials": of_trials}
    return [_group(title, members) for title, members in by_title.items() if members]


def _group(title: str, contents: list[Content]) -> Group:
    rows: dict[str, ClaimRow] = {}
    uses: Counter[str] = Counter()
    for content in sorted(contents, key=_in_the_papers_order):
        record, setting = content.study.record, setting_of(content.study)
        for claim in content.claims[: len(record.claims)]:  # comparisons with a baseline come after these
            key = claim.text if record.cites_simcse else f"{record.name}: {claim.text}"
            row = rows.setdefault(key, ClaimRow(digest(key), claim.text, source_of(content.study)))
            row.by_setting[setting].append(Evidence(content.study, claim))
            uses[setting] += 1
    return Group(title, contents, [setting for setting, _ in uses.most_common()], list(rows.values()))


def _in_the_papers_order(content: Content) -> tuple[bool, str]:
    """Sort tables before figures, and a study of several tables after those of one."""
    source = content.study.record.source or ""
    return not source.startswith("Table "), source
