"""Charts of cells that have not reached their end: those that are running, and those that pruning stopped."""

from collections.abc import Mapping
from functools import lru_cache

import altair as alt

from experiments.analysis.budget import pruning_rows
from experiments.analysis.studies import StudyResults
from experiments.report.charts import parts
from experiments.report.charts.parts import ALIGNMENT, ARM, STEP, UNIFORMITY, ByArm, Shown
from experiments.report.charts.styles import COLOURS, Style
from experiments.report.charts.vega import Chart, Spec

COLOUR_OF_FATE = {"went on": COLOURS[0], "stopped": "#8a8a8a", "failed": COLOURS[4]}


def growing(study: StudyResults, styles: Mapping[str, Style], steps: int) -> dict[str, Spec]:
    """Define a chart of single cells for each metric, without data. The page fills in `Score` as the cells train."""
    return _growing(parts.score_title(study), tuple(styles.items()), steps)


@lru_cache(64)
def _growing(score_title: str, styles: tuple[tuple[str, Style], ...], steps: int) -> dict[str, Spec]:
    metrics = {
        "dev": (score_title, ".2f"),
        "alignment": (ALIGNMENT.title, ".3f"),
        "uniformity": (UNIFORMITY.title, ".3f"),
        "loss": ("Loss", ".3g"),
        "grad_norm": ("Gradient norm", ".3g"),
        "lr": ("Learning rate", ".3g"),
    }

    def thick_or_thin(thick: float, thin: float) -> alt.Then:
        return alt.when(alt.datum.Thick).then(alt.value(thick)).otherwise(alt.value(thin))

    with parts.unchecked():
        arms, specs = ByArm(dict(styles), alt.Legend(symbolOpacity=1)), {}
        opacity, across = thick_or_thin(1, 0.45), parts.steps().scale(domain=[0, max(1, steps)], nice=False)
        line = (
            alt.Chart()
            .mark_line()
            .encode(color=arms.colour, detail="Seed:N", size=thick_or_thin(2.5, 1.2), opacity=opacity)
        )
        for name, (title, format) in metrics.items():
            shown = [ARM, Shown("Seed", "Seed", "d"), Shown("State", "State"), STEP, Shown("Score", title, format)]
            points = arms.points(shown).encode(size=thick_or_thin(28, 10), opacity=opacity)
            up = parts.y("Score", title).axis(format="~g")
            specs[name] = parts.spec_of(parts.layered(line, points, x=across, y=up), [], shown)
        return specs


def stopped(study: StudyResults) -> Chart | None:
    rows = [
        {"Point": row["point"], "Step": row["step"], "Score": row["dev"], "Cross": row["step"] == row["stopped_at"]}
        | {"Fate": row["fate"]}
        for row in pruning_rows(study)
    ]
    if not rows:
        return None
    title = parts.score_title(study)
    shown = [Shown("Point", "Point"), Shown("Fate", "Fate"), STEP, Shown("Score", title, ".2f")]
    fates = [fate for fate in COLOUR_OF_FATE if any(row["Fate"] == fate for row in rows)]
    colour = alt.Color("Fate:N", title=None).scale(domain=fates, range=[COLOUR_OF_FATE[fate] for fate in fates])
    line = alt.Chart().mark_line(strokeWidth=1.3).encode(color=colour, detail="Point:N")
    dots = alt.Chart().mark_circle(size=14, opacity=1).encode(color=colour, tooltip=parts.tooltip(shown))
    crosses = alt.Chart().mark_point(shape="cross", angle=45, size=130, filled=True, color=COLOURS[1], opacity=1)
    crosses = crosses.encode(tooltip=parts.tooltip(shown)).transform_filter(alt.datum.Cross)
    chart = parts.layered(line, dots, crosses, x=parts.steps(), y=parts.y("Score", title))
    caption = "Each line is a point of the search, as a mean over seeds. A cross marks where prune=true stopped it."
    return Chart("stopped", "Stopped points", caption, parts.spec_of(chart, rows, shown))
