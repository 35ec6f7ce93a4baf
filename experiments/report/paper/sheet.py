"""A table of scores for a paper, and which of them are bold."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from experiments.analysis.arms import ArmResults
from experiments.analysis.best import Standing, standings
from experiments.analysis.comparing import Comparer
from experiments.analysis.studies import StudyResults
from experiments.config.overrides import key_of
from experiments.report.columns import Metric


@dataclass
class Entry:
    arm: ArmResults
    metric: Metric
    standing: Standing | None = None  # None if it competes with no other entry

    @property
    def text(self) -> str:
        return self.metric.of(self.arm).text(self.metric.digits)

    @property
    def papers(self) -> float | None:
        return self.metric.papers(self.arm)

    @property
    def papers_text(self) -> str:
        """In parentheses, and with two decimals in a study that has any such."""
        if self.papers is None:
            return ""
        published = (score for arm in self.metric.study.arms for score in arm.record.paper.values())
        return f"({self.papers:.{1 if all(round(score, 1) == score for score in published) else 2}f})"

    @property
    def is_bold(self) -> bool:
        return self.standing in ("best", "tied")


def label_of(study: StudyResults, arm: ArmResults, shown_elsewhere: Collection[str]) -> str:
    """With the overrides that a command or a search added to it, but for those of the keys `shown_elsewhere`."""
    plain = study.record.labels.get(arm.record.variant_of or "")
    if plain is None or not arm.label.startswith(plain):
        return arm.label
    added = [override for override in dict.fromkeys(arm.record.overrides) if override in arm.label[len(plain) :]]
    kept = [override for override in added if key_of(override) not in shown_elsewhere]
    label = f"{plain} ({', '.join(kept)})" if kept else plain
    return f"{label}, so far" if arm.provisional else label


def entry_of(arm: ArmResults | None, metric: Metric) -> Entry | None:
    """None if there is no score to show."""
    return Entry(arm, metric) if arm and metric.of(arm).values else None


@dataclass(frozen=True)
class Line:
    label: str
    entries: list[Entry | None]

    @property
    def means(self) -> list[float | None]:
        return [entry.metric.of(entry.arm).mean if entry else None for entry in self.entries]


@dataclass(frozen=True)
class Panel:
    """Some lines under one row of headings."""

    corner: str  # the heading of the labels
    columns: list[str]
    lines: list[Line]
    has_headings: bool = True  # false if it goes on under those of an earlier panel
    group: str = ""  # a title across the table

    def column(self, place: int) -> list[Entry]:
        return [entry for line in self.lines if (entry := line.entries[place])]

    @property
    def entries(self) -> list[Entry]:
        return [entry for line in self.lines for entry in line.entries if entry]


@dataclass(frozen=True)
class Sheet:
    panels: list[Panel]
    caption: str
    label: str  # for LaTeX's \ref
    comments: list[str] = field(default_factory=list)


def entries_in(panels: Sequence[Panel]) -> list[Entry]:
    return [entry for panel in panels for entry in panel.entries]


def is_tested(panels: Sequence[Panel]) -> bool:
    """Whether any entry could be tested against the best, which none can with one seed."""
    return any(entry.standing in ("tied", "worse") for entry in entries_in(panels))


def mark_best(comparer: Comparer, panels: Sequence[Panel], best_in: str) -> None:
    """Give each entry its standing among those of its metric in the "table", its "block" or its "column"."""
    for entries in _competing(panels, best_in):
        for name in dict.fromkeys(entry.metric.name for entry in entries):
            rivals = [e for e in entries if e.metric.name == name and e.metric.of(e.arm).mean is not None]
            if len(rivals) > 1 and (tested_as := rivals[0].metric.tested_as):
                found = standings(comparer, [entry.arm for entry in rivals], *tested_as)
                for entry, standing in zip(rivals, found, strict=True):
                    entry.standing = standing


def _competing(panels: Sequence[Panel], best_in: str) -> Iterator[list[Entry]]:
    if best_in == "table":
        yield entries_in(panels)
    elif best_in == "block":
        yield from (panel.entries for panel in panels)
    else:
        yield from (panel.column(place) for panel in panels for place in range(len(panel.columns)))
