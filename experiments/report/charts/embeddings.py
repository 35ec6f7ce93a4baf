"""Charts of the selected checkpoints' embeddings: the paper's Figures 3, F.1 and G.1."""

import numpy as np
import scipy

from experiments.analysis.rows import Row
from experiments.analysis.studies import StudyResults
from experiments.report.charts import vega
from experiments.report.charts.vega import PLANE, Chart, arms_in, axis
from simcse_core.data.tasks import title_of
from simcse_core.errors import DamagedError

BANDS = 5  # of gold scores
BINS = 48  # of cosines


def plane(study: StudyResults) -> Chart | None:
    task = "avg" if "avg" in study.tasks else study.record.dev_set
    rows: list[Row] = []
    for arm in study.finished:
        if (score := arm.score(task).mean) is not None:
            spreads = {"Alignment": arm.at("best", "alignment"), "Uniformity": arm.at("best", "uniformity")}
            geometry = {name: spread.mean for name, spread in spreads.items()}
            geometry |= {f"{name} sd": spread.sd or 0.0 for name, spread in spreads.items()}
            number = len(rows) + 1
            rows.append({"Arm": f"{number}. {arm.label} ({score:.1f})", "Number": "", "Score": score, **geometry})
    if len(rows) < 2:
        return None
    share_labels(rows, within=0.06)
    colour = {"field": "Score", "type": "quantitative", "title": title_of(task), "scale": {"scheme": "viridis"}}
    names = {
        "field": "Arm",
        "title": None,
        "scale": {"domain": arms_in(rows), "range": ["circle"]},
        "legend": {"symbolSize": 0},
    }
    points = {
        "mark": {
            "type": "point",
            "filled": True,
            "size": 150,
            "opacity": 1,
            "stroke": "#333",
            "strokeWidth": 0.6,
            "tooltip": {"content": "data"},
        },
        "encoding": {"color": colour | {"legend": {"orient": "bottom", "gradientLength": 200}}, "shape": names},
    }
    numbers = {
        "mark": {"type": "text", "align": "left", "dx": 5, "dy": -11, "fontSize": 11},
        "encoding": {"text": {"field": "Number"}},
    }
    padded = {channel: definition | {"scale": {"zero": False, "padding": 24}} for channel, definition in PLANE.items()}
    bars = [
        {"mark": {"type": "errorbar", "color": "#aaa"}, "encoding": {f"{channel}Error": {"field": f"{on['field']} sd"}}}
        for channel, on in PLANE.items()
    ]
    caption = "As the paper's Figure 3. Selected checkpoints: mean and one sd over seeds."
    spec = vega.spec(rows, encoding=padded, layer=[*bars, points, numbers])
    return Chart("plane", "Alignment, uniformity and score", caption, spec)


def share_labels(rows: list[Row], within: float) -> None:
    """Points that are `within` a fraction of the plane share a label, such as "1, 2, 9", above the highest."""
    places = np.array([[row["Uniformity"], row["Alignment"]] for row in rows])
    bars = np.array([[row["Uniformity sd"], row["Alignment sd"]] for row in rows])
    extent = np.ptp([*(places - bars), *(places + bars)], axis=0)
    groups = scipy.cluster.hierarchy.fclusterdata(places / extent.clip(1e-9), within, "distance")
    for number, row in enumerate(rows, 1):
        row["Number"] = number
    for group in set(groups):
        members = [row for row, own in zip(rows, groups, strict=True) if own == group]
        label, top = ", ".join(str(row["Number"]) for row in members), max(members, key=lambda row: row["Alignment"])
        for row in members:
            row["Number"] = label if row is top else ""


def singular_values(study: StudyResults) -> Chart:
    rows = []
    for arm in study.finished:
        spectra = [study.archive.folder_of(result).arrays()["best.singular_values"] for result in arm.results]
        shortest = min(map(len, spectra))  # whitening may keep fewer dimensions at one seed than at another
        mean = np.mean([values[:shortest] / max(values[0], 1e-30) for values in spectra], 0).tolist()
        for i in np.unique(np.geomspace(1, len(mean), 60).round().astype(int)).tolist():
            rows.append({"Arm": arm.label, "Index": i, "Value": mean[i - 1]})
    encoding = {
        "x": axis("Index", "Index", type="log", nice=False),
        "y": axis("Value", "Singular value over the largest"),
    }
    spec = vega.spec(rows, encoding=encoding, layer=vega.lines(arms_in(rows), markers=False))
    return Chart(
        "singular-values", "Singular values", "As the paper's Figure F.1. A flatter line is a more even space.", spec
    )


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
    encoding = {
        "x": axis("Cosine", "Cosine", nice=False),
        "y": axis("Density", "Density") | {"axis": {"labels": False, "ticks": False}},
    }
    panel = {"width": 140, "height": 90, "encoding": encoding, "layer": vega.lines(names, "Gold", False, "Gold score")}
    facet = {"field": "Arm", "title": None, "sort": arms_in(rows)}
    spec = vega.spec(
        rows, facet=facet, columns=3, spec=panel, resolve={"scale": {"x": "independent", "y": "independent"}}
    )
    return Chart(
        "cosines", "Cosine similarity by gold score", "As the paper's Figure G.1. Each panel has its own axes.", spec
    )
