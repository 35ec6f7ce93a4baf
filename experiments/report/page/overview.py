"""The first screen: each claim against the models that it was tried on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from experiments.analysis.arms import ArmResults
from experiments.analysis.sentences import models_of, span
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import Judged
from experiments.report.captions import set_for_all
from experiments.report.content import Content


def setting_of(study: StudyResults, arms: Sequence[ArmResults] = ()) -> str:
    """As people name it, such as "BERT-base, 100 steps". By default, of all the arms that can run."""
    record, records = study.record, [arm.record for arm in arms] or study.record.runnable_arms
    trained = [arm for arm in records if arm.steps]
    words = [models_of(records), f"{span([arm.steps for arm in trained])} steps" if trained else "untrained"]
    words += sorted({f"recipe={record.recipe_of(arm).recipe}" for arm in trained} - {"recipe=paper"})
    return ", ".join([*words, "demonstration"] if record.is_demonstration else words)


def source_of(study: StudyResults) -> str:
    """The paper's table, or else the study's title. A demonstration never passes for the paper's table."""
    record = study.record
    return record.source if record.source and not record.is_demonstration else record.title


@dataclass(frozen=True)
class Evidence:
    content: Content
    place: int  # among the study's claims

    @property
    def claim(self) -> Judged:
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
        """Of the comparison that decides the claim."""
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
class Matrix:
    title: str
    settings: list[str]
    rows: list[ClaimRow]


def matrices(contents: Sequence[Content]) -> list[Matrix]:
    """One for the paper's claims and one for the others, if there are any."""
    of_paper = [content for content in contents if content.study.record.cites_simcse]
    others = [content for content in contents if not content.study.record.cites_simcse]
    found = [_matrix("The paper's claims", of_paper), _matrix("Other claims", others)]
    return [matrix for matrix in found if matrix.rows]


def _matrix(title: str, contents: Sequence[Content]) -> Matrix:
    rows: dict[str, ClaimRow] = {}
    counts: dict[str, int] = defaultdict(int)
    for content in sorted(contents, key=_in_the_papers_order):
        record, setting = content.study.record, setting_of(content.study)
        for place, claim in enumerate(record.claims):  # those against a baseline come after these
            key = claim.text if record.cites_simcse else f"{record.name}: {claim.text}"
            row = rows.setdefault(key, ClaimRow(claim.text, source_of(content.study)))
            row.by_setting[setting].append(Evidence(content, place))
            counts[setting] += 1
    return Matrix(title, sorted(counts, key=lambda setting: -counts[setting]), list(rows.values()))


def _in_the_papers_order(content: Content) -> tuple[bool, str]:
    """Tables come before figures, and a study of several tables after those of one."""
    source = content.study.record.source or ""
    return not source.startswith("Table "), source
