"""A study's figures. Each is defined once, with Altair, and serves the page, the files, print and notebooks.

Altair takes a second to import, so only the modules that define charts import it, and they load on first use.
"""

from dataclasses import replace

from experiments.analysis.studies import StudyResults
from experiments.config import trial_studies
from experiments.report import captions
from experiments.report.charts.vega import Chart
from experiments.report.content import with_outdated_mark

MOST_ARMS = 24  # past this, lines cannot be told apart


def charts_of(study: StudyResults) -> list[Chart]:
    if not (study.finished or any(arm.stopped_at for arm in study.variants)):
        return []
    from experiments.report.charts import amounts, embeddings, history, parts, progress, search, sweep

    makers = [progress.stopped, search.best_by_trials]
    if len(study.finished) <= MOST_ARMS:
        makers += [history.curves, history.gradients]
        record = study.record
        if record.kind == "study" and not record.tunes_another and record.name not in trial_studies():
            makers += [history.trajectories, embeddings.plane, embeddings.singular_values, embeddings.cosines]
    subtitle = with_outdated_mark(study, captions.one_line(study.record))
    with parts.unchecked():
        score, seeds = sweep.score(study), sweep.seeds(study)
        if score and seeds and score.spec == seeds.spec:
            seeds = None
        charts = [score, amounts.by_rows(study), *search.by_key(study), *(make(study) for make in makers), seeds]
        return [replace(chart, subtitle=subtitle) for chart in charts if chart]
