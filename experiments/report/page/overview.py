"""The first screen: each claim against the models that it was tried on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from experiments.analysis.arms import ArmResults
from experiments.analysis.sentences import models_of, span
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import JudgedClaim
from experiments.config import trial_studies
from experiments.report.captions import set_for_all
from experiments.report.content import Content


def setting_of(study: StudyResults, arms: Sequence[ArmResults] = ()) -> str:
    """Name the model and training of some arms, by default all that can run, as in "BERT-base, 100 steps"."""
    record, records = study.record, [arm.record for arm in arms] or study.record.runnable_arms
    trained = [arm for arm in records if arm.steps]
    words = [models_of(records), f"{span([arm.steps for arm in trained])} steps" if trained else "untrained"]
    words += sorted({f"recipe={record.recipe_of(arm).recipe}" for arm in trained} - {"recipe=paper"})
    return ", ".join([*words, "demonstration"] if record.is_demonstration else words)


def source_of(study: StudyResults) -> str:
    """Name the paper's table, or else the study's title. A demonstration never passes for the paper's table."""
    record = study.record
    return record.source if record.source and not record.is_demonstration else record.title


@dataclass(frozen=True)
class Evidence:
    """One study's verdict on a claim, as a cell of the matrix."""

    content: Content
    place: int  # among the study's claims

    @property
    def claim(self) -> JudgedClaim:
        return self.content.claims[self.place]

    @property
    def count(self) -> str:
        tested = [one for one in self.claim.comparisons if one.difference]
        held = sum(one.verdict == "holds" for one in tested)
        if tested and (untested := len(self.claim.comparisons) - len(tested)):
            return f"{held} of {len(tested)} hold, {untested} not judged"
        return f"{held} of {len(tested)} hold" if len(tested) > 1 else ""

    @property
    def also_set(self) -> str:
        record = self.content.study.record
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


def groups_of(contents: Sequence[Content]) -> list[Group]:
    """Sort the studies into the paper's, the others such as a user's, and our own trials. Leave out an empty group."""
    trials = set(trial_studies())
    of_paper, others, of_trials = [], [], []
    for content in contents:
        record = content.study.record
        if record.kind == "study" and record.name.removesuffix("-tuning") in trials:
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
        for place, claim in enumerate(record.claims):  # comparisons with a baseline come after these
            key = claim.text if record.cites_simcse else f"{record.name}: {claim.text}"
            row = rows.setdefault(key, ClaimRow(claim.text, source_of(content.study)))
            row.by_setting[setting].append(Evidence(content, place))
            uses[setting] += 1
    return Group(title, contents, [setting for setting, _ in uses.most_common()], list(rows.values()))


def _in_the_papers_order(content: Content) -> tuple[bool, str]:
    """Sort tables before figures, and a study of several tables after those of one."""
    source = content.study.record.source or ""
    return not source.startswith("Table "), source
