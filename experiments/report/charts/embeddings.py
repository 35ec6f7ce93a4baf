"""Charts of the selected checkpoints' embeddings: the paper's Figures 3, F.1 and G.1."""

import json

import altair as alt
import numpy as np
import scipy

from experiments.analysis.rows import Row
from experiments.analysis.studies import StudyResults
from experiments.report.charts import parts
from experiments.report.charts.history import few_points
from experiments.report.charts.parts import ALIGNMENT, ARM, UNIFORMITY, ByArm, Shown
from experiments.report.charts.vega import Chart, Spec
from simcse_core.data.task_catalog import title_of
from simcse_core.errors import DamagedError

BANDS = 5  # of gold scores
BAND_DASHES = [[1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [1, 0]]
BINS = 48  # of cosines


def plane_of(rows: list[Row], arms: ByArm, score_title: str) -> Spec:
    """Draw alignment against uniformity, for a study's figure and for the explorer."""
    shown = [ARM, Shown("Score", score_title, ".2f"), ALIGNMENT, UNIFORMITY]
    axes = parts.plane_axes()
    bars = [
        _bar("Uniformity").encode(parts.x("Low", parts.UNIFORMITY_AXIS, **parts.PADDED), x2="High:Q"),
        _bar("Alignment").encode(parts.y("Low", parts.ALIGNMENT_AXIS, **parts.PADDED), y2="High:Q"),
    ]
    return parts.spec_of(parts.layered(*bars, arms.points(shown, size=110), **axes), rows, shown)


def _bar(field: str) -> alt.Chart:
    """Draw an error bar of one sd to either side."""
    middle, sd = alt.datum[field], alt.datum[f"{field} sd"]
    return alt.Chart().mark_rule(color="#aaaaaa").transform_calculate(Low=middle - sd, High=middle + sd)


def plane(study: StudyResults) -> Chart | None:
    task = "avg" if "avg" in study.tasks else study.record.dev_set
    rows: list[Row] = []
    for arm in study.finished:
        if (score := arm.score(task).mean) is not None:
            spreads = {"Alignment": arm.score("alignment"), "Uniformity": arm.score("uniformity")}
            geometry = {name: spread.mean for name, spread in spreads.items()}
            geometry |= {f"{name} sd": spread.sd or 0.0 for name, spread in spreads.items()}
            rows.append({"Arm": arm.label, "Score": score, **geometry})
    if len(rows) < 2:
        return None
    # The scores stand in the legend, where they cannot print over each other as they would beside close points.
    labels, scores = [row["Arm"] for row in rows], [f" ({row['Score']:.1f})" for row in rows]
    with_score = f"datum.value + {json.dumps(scores)}[indexof({json.dumps(labels)}, datum.value)]"
    spec = plane_of(rows, parts.by_arm(study, rows, labelExpr=with_score), title_of(task))
    caption = (
        parts.as_in_the_paper(study, "3")
        + f"Selected checkpoints: mean and one sd over seeds. The legend gives {title_of(task)}."
    )
    return Chart("plane", "Alignment, uniformity and score", caption, spec)


def singular_values(study: StudyResults) -> Chart:
    rows = []
    for arm in study.finished:
        spectra = [study.archive.folder_of(result).arrays()["best.singular_values"] for result in arm.results]
        shortest = min(map(len, spectra))  # whitening may keep fewer dimensions at one seed than at another
        mean = np.mean([values[:shortest] / max(values[0], 1e-30) for values in spectra], 0).tolist()
        for i in np.unique(np.geomspace(1, len(mean), 60).round().astype(int)).tolist():
            rows.append({"Arm": arm.label, "Index": i, "Value": mean[i - 1]})
    title = "Singular value over the largest"
    arms, shown = parts.by_arm(study, rows), [ARM, Shown("Index", "Index", "d"), Shown("Value", title, ".4f")]
    axes = {"x": parts.x("Index", "Index", type="log", nice=False), "y": parts.y("Value", title)}
    spec = parts.spec_of(parts.layered(arms.line(), few_points(arms, rows, shown), **axes), rows, shown)
    caption = parts.as_in_the_paper(study, "F.1") + "A flatter line means a more isotropic embedding space."
    return Chart("singular-values", "Singular values", caption, spec)


def cosines(study: StudyResults) -> Chart | None:
    if study.record.dev.kind != "similarity":
        return None
    try:
        gold = np.array(study.archive.gold(study.results[0].data.dev).gold)
    except DamagedError:  # the report's remarks name the file
        return None
    edges = np.linspace(gold.min(), gold.max(), BANDS + 1)
    band = np.digitize(gold, edges[1:-1])
    names = [f"{edges[i]:.3g} to {edges[i + 1]:.3g}" for i in range(BANDS)]
    rows = []
    for arm in study.finished:
        predictions = np.array(
            [study.archive.folder_of(result).arrays()["best.predictions"] for result in arm.results], float
        )
        bins = np.linspace(min(predictions.min(), predictions.max() - 1e-3), predictions.max(), BINS + 1)
        for i in np.unique(band):
            density = scipy.ndimage.gaussian_filter1d(
                np.histogram(predictions[:, band == i], bins, density=True)[0], 1.5
            )
            points = zip((bins[:-1] + bins[1:]) / 2, density, strict=True)
            rows += [{"Arm": arm.label, "Gold": names[i], "Cosine": x, "Density": y} for x, y in points]
    shades, dashes = alt.Scale(domain=names, scheme="viridis"), alt.Scale(domain=names, range=BAND_DASHES)
    lines = alt.Chart().mark_line(strokeWidth=1.5)
    lines = lines.encode(
        parts.x("Cosine", "Cosine", nice=False),
        parts.y("Density", "Density").axis(labels=False, ticks=False),
        alt.Color("Gold:N", title="Gold score", scale=shades).legend(symbolSize=260),
        alt.StrokeDash("Gold:N", title="Gold score", scale=dashes),
    )
    panels = alt.layer(lines, data=parts.ROWS, width=140, height=90)
    chart = panels.facet(alt.Facet("Arm:N", title=None, sort=parts.arms_in(rows)), columns=3)
    shown = [ARM, Shown("Gold", "Gold score"), Shown("Cosine", "Cosine", ".3f"), Shown("Density", "Density", ".3f")]
    spec = parts.spec_of(chart.resolve_scale(x="independent", y="independent"), rows, shown)
    caption = parts.as_in_the_paper(study, "G.1") + "Each panel has its own axes."
    return Chart("cosines", "Cosine similarity by gold score", caption, spec)
