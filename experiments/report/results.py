"""`Results`: what `experiments.train` and `experiments.load` return."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from experiments.analysis.best import best_values
from experiments.analysis.claims import find_baseline, judge_against, judge_study, stored_baseline
from experiments.analysis.comparing import Comparer
from experiments.analysis.filters import check_column, parse_filters
from experiments.analysis.prefixes import findings_of_prefixes
from experiments.analysis.recommending import chosen_arm, recommendation
from experiments.analysis.rows import (
    ARM_COLUMNS,
    CLAIM_COLUMNS,
    NAMING_COLUMNS,
    SCORE_COLUMNS,
    Row,
    claim_rows,
    failed_rows,
    finished_runs,
    summary_rows,
)
from experiments.analysis.sides import find_sides
from experiments.analysis.studies import Gathered, StudyResults, public_study
from experiments.analysis.verdicts import JudgedClaim
from experiments.records.hashing import slug
from experiments.records.private import PublicPaths
from experiments.records.run import HistoryRow
from experiments.report import content, manuscript
from experiments.report.build import Report, build, remember_baseline
from experiments.report.charts import charts_of
from experiments.report.charts.vega import Chart
from experiments.report.comparison import ComparisonTable, comparison_table
from experiments.report.paper.pivot import pivot_of
from experiments.report.run import Run
from experiments.report.search_tables import EFFECT_COLUMNS, effect_rows
from experiments.report.study_tables import claim_table
from experiments.report.table import Table
from simcse_core.errors import InputError, check_choice

if TYPE_CHECKING:
    from pandas import DataFrame

RUN_COLUMNS = ["study", *NAMING_COLUMNS, *SCORE_COLUMNS]

Keys = str | Sequence[str]


class UnknownStudyError(InputError, KeyError):
    __str__ = InputError.__str__  # a KeyError would put the message in quotes


def by_name(studies: Sequence[StudyResults]) -> dict[str, StudyResults]:
    """Key each table by its study's plain name, or by its file stem if another of these tables has that name too."""
    names = [slug(study.record.name) for study in studies]
    uses = Counter(names)
    return {name if uses[name] == 1 else study.file_stem: study for name, study in zip(names, studies, strict=True)}


class Results:
    """The finished runs of some studies. A loop gives their names, and `results["dropout"]` holds that one alone."""

    def __init__(self, gathered: Gathered, studies: dict[str, StudyResults]) -> None:
        self._gathered = gathered
        self.studies = studies  # by name; some or all of those gathered
        self.report: Report | None = None  # once it is written
        self.estimate: Table | None = None  # of a dry run

    def __iter__(self) -> Iterator[str]:
        return iter(self.studies)

    def __len__(self) -> int:
        return len(self.studies)

    def __getitem__(self, name: str) -> "Results":
        return self.only(name)

    def only(self, *names: str) -> "Results":
        """Return the results of just these studies, in this order."""
        for name in names:
            if name not in self.studies:
                raise UnknownStudyError(f"There is no study {name!r} here. Choose from: {', '.join(self.studies)}")
        some = Results(self._gathered, {name: self.studies[name] for name in names})
        some.report = self.report
        return some

    @property
    def problems(self) -> dict[str, str]:
        """The study files that could not be read, and why."""
        return self._gathered.problems

    @cached_property
    def runs(self) -> "DataFrame":
        """A row for each study, arm and seed that has finished or failed, with its scores and its settings."""
        return _frame([*(run.row for run in self._runs), *self.failed_rows()], RUN_COLUMNS)

    @cached_property
    def arms(self) -> "DataFrame":
        """A row for each study and arm, with the means that its table shows."""
        rows = [{"study": name} | row for name, study in self.studies.items() for row in summary_rows(study)]
        return _frame(rows, ["study", *ARM_COLUMNS])

    @cached_property
    def effects(self) -> "DataFrame":
        """A row for each key of each sweep and, in a whole grid, for each pair of keys."""
        rows = [{"study": name} | row for name, study in self.studies.items() for row in effect_rows(study)]
        return _frame(rows, ["study", *EFFECT_COLUMNS])

    def failed_rows(self, *filters: str) -> list[Row]:
        """Return the rows of `runs` whose cells failed and that pass the filters."""
        rows = [{"study": name} | row for name, study in self.studies.items() for row in failed_rows(study)]
        return [row for row in rows if all(wanted.keeps(row) for wanted in parse_filters(filters))]

    @cached_property
    def history(self) -> "DataFrame":
        """A row for each logged step of the finished runs."""
        rows = [run.names | step.model_dump() for run in self._runs for step in run.steps()]
        return _frame(rows, ["study", *NAMING_COLUMNS, *HistoryRow.model_fields])

    @cached_property
    def claims(self) -> "DataFrame":
        """A row for each comparison of each claim, with its interval and verdict."""
        rows = [{"study": name} | row for name in self for row in claim_rows(self._judged(name))]
        return _frame(rows, ["study", *CLAIM_COLUMNS])

    def ranked(self, *filters: str) -> list[Run]:
        """Return the runs that pass every filter, such as "dropout.p=0.1" or "dev>70", best on dev first.

        Scores on different dev sets cannot be compared, so each set's runs stand together, STS-B's first.
        """
        runs = self._runs
        for wanted in parse_filters(filters):
            columns = dict.fromkeys([*RUN_COLUMNS, *(column for run in self._runs for column in run.row)])
            check_column(wanted.column, columns)
            runs = [run for run in runs if wanted.keeps(run.row)]

        def place(run: Run) -> tuple[bool, str, str, float]:
            score = -math.inf if run.dev is None else run.dev
            return run.dev_set != "stsb_dev", run.dev_set, run.result.data.dev.hash, -score

        return sorted(runs, key=place)

    def best(self, *filters: str) -> Run:
        """Return the run with the highest score on dev, of those that pass the filters.

        A study that adapts a model offers only the run that it kept, of its best arm, unless the filters rule that out.
        """
        runs = [run for run in self.ranked(*filters) if run.dev is not None]
        chosen = {name: chosen_arm(study) for name, study in self.studies.items() if study.record.adapts}
        of_chosen_arms = [run for run in runs if (arm := chosen.get(run.study)) and arm.name == run.arm]
        offered = [run for run in of_chosen_arms if run.has_model] or of_chosen_arms
        runs = [run for run in runs if run.study not in chosen or run in offered] or runs
        if not runs:
            with_filters = f" with {' and '.join(filters)}" if filters else ""
            raise InputError(f"There is no finished run{with_filters} that has a score")
        one_of_each_set = {run.result.data.dev.hash: run for run in runs}.values()
        if len(one_of_each_set) > 1:
            sets = "; ".join(f"{run.dev_set} in {run.study}" for run in one_of_each_set)
            raise InputError(
                f"These runs were scored on different pairs ({sets}), so none is best. "
                f'Choose a study, or a set: best("dev_set={runs[0].dev_set}")'
            )
        return runs[0]

    @property
    def recommendation(self) -> str:
        """The sentence in which study=adapt says whether to use the adapted model."""
        adapting = [name for name, study in self.studies.items() if study.record.chooses_a_model]
        if not adapting:
            raise InputError(
                "Only study=adapt recommends a model. For another study, see verdicts(baseline='untrained')"
            )
        return recommendation(Comparer(self.only(*adapting)._only_study())) or "No verdict until every arm is finished."

    def table(self, tests: bool = False) -> Table:
        """Return the study's table on dev, or on its test sets, with the notes that belong to it."""
        study = self._only_study()
        tables = content.tables_of(study)
        if tests and len(tables) == 1:
            raise InputError(f"{study.file_stem} was scored on no test set. Name some with eval.tasks")
        table = tables[1] if tests else tables[0]
        notes = [*table.notes, *content.caption_of(study), *content.remarks_of(study)]
        return replace(table, title=content.heading_of(study), notes=notes)

    def verdicts(self, baseline: str | None = None) -> Table:
        """Return a table of the study's claims, comparison by comparison, and of each arm against `baseline`."""
        study = self._only_study()
        comparer = Comparer(study)
        judged = judge_study(comparer, self._baseline_of(study, baseline))
        method = content.CLAIM_METHOD if judged else "No claims. To compare arms, call verdicts(baseline=ARM)."
        sentences = filter(None, (claim.sentence for claim in judged))
        notes = [*sentences, *findings_of_prefixes(study), *best_values(comparer), method]
        return replace(claim_table(judged), title=content.heading_of(study), notes=notes)

    def ablation(self, baseline: str | None = None) -> Table:
        """Return each arm's score, its difference from the baseline with a mark if significant, and its cost."""
        study = self._only_study()
        comparer, arm = Comparer(study), self._baseline_of(study, baseline)
        if table := content.ablation_of(study, judge_against(comparer, arm) if arm else judge_study(comparer)):
            return table
        if arm:
            raise InputError(f"{study.file_stem} needs a finished run of the baseline {arm}, and one of another arm")
        raise InputError(f"Name the arm to set the others against, as in baseline={study.arms[0].name!r}")

    def pivot(self, *filters: str, rows: Keys = (), columns: Keys = (), metric: Keys = "dev") -> Table:
        """Tabulate a study's scores by its keys, as in `pivot("seed=0,1", rows="dropout.p", columns="train.lr")`.

        `rows`, `columns` and `metric` may be lists. Several metrics go across the top, in place of `columns`.
        """
        down, across, metrics = ([keys] if isinstance(keys, str) else list(keys) for keys in (rows, columns, metric))
        named = [text.removeprefix("study=") for text in filters if text.startswith("study=")]
        study = (self.only(*named) if named else self._varying({*down, *across}))._only_study()
        public = PublicPaths(study.record.public_paths).text
        others = [public(text) for text in filters if not text.startswith("study=")]
        return replace(pivot_of(study, down, across, metrics, others), latex_comments=content.provenance_of(study))

    def _varying(self, keys: set[str]) -> "Results":
        """Choose the one study whose arms vary these keys."""
        varied = {name: {key for arm in one.variants for key in arm.own_keys} for name, one in self.studies.items()}
        fitting = [name for name in self if keys - {"arm", "label", "seed"} <= varied[name]] or list(self)
        if len(fitting) > 1:
            raise InputError(f"Say which table, with study=NAME: {', '.join(fitting)}")
        return self.only(*fitting)

    def compare(
        self,
        a: str | Run,
        b: str | Run,
        *,
        on: str | None = None,
        at: str = "best",
        subset: str | None = None,
        data: str | Path | None = None,
    ) -> ComparisonTable:
        """Return the table of where A and B differ. Its `.items()` are the items that gained and lost most.

        Each side is an arm, such as "crop10", "dropout.p=0.1" or "untrained", or a run: a `Run`, its cell's id, or
        "crop10 seed=1". The keywords are those of `simcse compare --help`.
        """
        first, second = (side.cell if isinstance(side, Run) else str(side) for side in (a, b))
        sides = find_sides(self.studies, first, second, on)
        return comparison_table(sides, at, subset, Path(data).expanduser() if data else None)

    def chart(self, name: str | None = None) -> Chart:
        """Return one of the study's figures, such as "score" or "curves". By default, the first that it has."""
        study = self._only_study()
        charts = {chart.name: chart for chart in charts_of(study)}
        if not charts:
            raise InputError(f"{study.file_stem} has no chart: none of its runs is both trained and finished")
        check_choice("The chart", name := name or next(iter(charts)), charts)
        return charts[name]

    def write_report(self, baseline: str | None = None) -> Report:
        """Write reports/ in the first folder, for every study of the folders that were read.

        `baseline` is remembered for the studies held here: their other arms are compared with that one.
        """
        if baseline:
            remember_baseline(self._gathered.archive.own, list(self.studies.values()), baseline)
        self.report = build(self._gathered)
        with suppress(AttributeError):
            del self.claims  # if they were computed, a new baseline adds to them
        return self.report

    def write_paper(self, folder: str | Path | None = None, title: str | None = None) -> Path:
        """Write these studies' tables, figures and appendix, and a main.tex that has them all, which is returned.

        By default they go to paper/ in the first folder that was read.
        """
        contents = []
        for study in (public_study(study) for study in self.studies.values() if study.finished):
            baseline = self._baseline_of(study)
            contents.append(content.content_of(study, content.findings_of(study, baseline), baseline))
        if not contents:
            raise InputError("No run is finished yet, so there is no table to write")
        path = Path(folder or self._gathered.archive.own.root / "paper").expanduser()
        return manuscript.write(contents, path, title)

    @cached_property
    def _runs(self) -> list[Run]:
        return [Run(name, run) for name, study in self.studies.items() for run in finished_runs(study)]

    def _judged(self, name: str) -> list[JudgedClaim]:
        study = self.studies[name]
        return judge_study(Comparer(study), self._baseline_of(study))

    def _baseline_of(self, study: StudyResults, given: str | None = None) -> str | None:
        """Return the name of the arm that `given` means, or else of the study's stored baseline."""
        if given is None:
            return stored_baseline(study, self._gathered.archive.baselines())
        if arm := find_baseline(study, given):
            return arm
        arms = ", ".join(repr(arm.name) for arm in study.arms)
        raise InputError(f"baseline={given} does not name one arm. Choose from: {arms}")

    def _only_study(self) -> StudyResults:
        if not self.studies:
            raise InputError("There is no study here")
        if len(self.studies) > 1:
            raise InputError(f"Choose one study first, as in results[{next(iter(self))!r}]: {', '.join(self)}")
        return public_study(next(iter(self.studies.values())))

    def _overview(self) -> Table:
        if self.estimate is not None:
            return self.estimate
        if len(self.studies) == 1:
            return self.table()
        rows = [
            [name, content.heading_of(study), str(len(study.arms)), str(sum(1 for _ in finished_runs(study)))]
            for name, study in self.studies.items()
        ]
        return Table(["Study", "Table", "Arms", "Runs"], rows, text_columns=2)

    def __repr__(self) -> str:
        return repr(self._overview())

    def _repr_html_(self) -> str:
        return self._overview()._repr_html_()


def _frame(rows: list[Row], first_columns: list[str]) -> "DataFrame":
    """Make a DataFrame in which lists become tuples, which pandas can group by."""
    from pandas import DataFrame

    columns = list(dict.fromkeys([*first_columns, *(column for row in rows for column in row)]))
    hashable = [{key: tuple(v) if isinstance(v, list) else v for key, v in row.items()} for row in rows]
    return DataFrame(hashable, columns=columns)
