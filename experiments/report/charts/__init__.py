"""A study's figures. Each is defined once, with Altair, and serves the page, the files, print and notebooks.

Altair takes a second to import, so only the modules that define charts import it, and they load on first use.
"""

from dataclasses import replace

from experiments.analysis.studies import StudyResults
from experiments.report import captions
from experiments.report.charts.vega import Chart
from experiments.report.content import marked

MOST_ARMS = 24  # past this, lines cannot be told apart


def charts_of(study: StudyResults) -> list[Chart]:
    if not study.finished:
        return []
    from experiments.report.charts import embeddings, parts, sweep, training

    makers = [sweep.score]
    if len(study.finished) <= MOST_ARMS:
        makers += [training.curves, training.gradients]
        if study.record.kind == "study":
            makers += [training.trajectories, embeddings.plane, embeddings.singular_values, embeddings.cosines]
    subtitle = marked(study, captions.one_line(study.record))
    with parts.unchecked():
        return [replace(chart, subtitle=subtitle) for make in makers if (chart := make(study))]
