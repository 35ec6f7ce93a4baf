"""The figures of a study: the paper's 2, 3, F.1 and G.1, learning curves and gradient norms."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fclusterdata
from scipy.ndimage import gaussian_filter1d

from experiments import describe
from experiments.report import vega
from experiments.report.sweep_charts import varied_chart
from experiments.report.vega import Chart, axis
from experiments.report.view import View
from experiments.results import Spread, tasks_of
from experiments.store import Record
from simcse_core.data.tasks import title_of

MOST_ARMS = 24  # past this, lines cannot be told apart
MOST_POINTS = 100  # on a line
BANDS, BINS = 5, 48
STEPS = axis("Step", "Step") | {"axis": {"tickMinStep": 1}}
PLANE = {"x": axis("Uniformity", "Uniformity (lower is better)"), "y": axis("Alignment", "Alignment (lower is better)")}


def charts_of(view: View) -> list[Chart]:
    makers = [varied_chart]
    if len(view.finished) <= MOST_ARMS:
        makers += [_curves, _gradients]
        makers += [_trajectories, _plane, _spectra, _densities] * (view.study["kind"] == "study")
    return [chart for make in makers if view.finished and (chart := make(view))]


def _thinned(items: list[Any]) -> list[Any]:
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, MOST_POINTS).round().astype(int))]


def _by_step(view: View, key: str) -> Iterator[tuple[dict[str, Any], list[Record]]]:
    """For each trained arm and each step at which `key` was logged: that place on a chart, and a row for each seed."""
    for arm in view.finished:
        steps = defaultdict(list)
        for row in (row for result in arm.results for row in view.history(result) if key in row):
            steps[row["step"]].append(row)
        for step, found in _thinned(sorted(steps.items())) if set(steps) - {0} else []:
            yield {"Arm": arm.spec["label"], "Step": step}, found


def _evaluations(view: View) -> list[dict[str, Any]]:
    """Means over seeds, and the range of their scores."""
    rows, keys = [], {"Score": "dev", "Alignment": "alignment", "Uniformity": "uniformity"}
    for place, found in _by_step(view, "dev"):
        means = {name: Spread([row[key] for row in found]).mean for name, key in keys.items()}
        scores = [row["dev"] for row in found] if means["Score"] is not None else []
        rows.append(place | means | {"Lowest": min(scores, default=None), "Highest": max(scores, default=None)})
    return rows


def _arms_in(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(row["Arm"] for row in rows))


def _curves(view: View) -> Chart | None:
    if not (rows := _evaluations(view)):
        return None
    title = f"{title_of(view.study['dev_set'])}, Spearman x 100"
    line, points = vega.lines(_arms_in(rows))
    band = {
        "mark": {"type": "area", "fillOpacity": 0.13},
        "encoding": line["encoding"] | {"y": axis("Lowest", title), "y2": {"field": "Highest"}},
    }
    spec = vega.spec(rows, encoding={"x": STEPS, "y": axis("Score", title)}, layer=[line, band, points])
    caption = "Means over seeds, shaded from the lowest seed to the highest. A gap in a line is a collapse."
    return Chart("curves", "Learning curves", caption, spec)


def _gradients(view: View) -> Chart | None:
    """Where the optimiser is in question."""
    if describe.recipe(view.study) == "paper":
        return None
    rows = []
    for place, found in _by_step(view, "grad_norm"):
        if norms := [row["grad_norm"] for row in found if row["grad_norm"]]:
            rows.append(place | {"Norm": geometric_mean(norms)})
    if not rows:
        return None
    encoding = {"x": STEPS, "y": axis("Norm", "Gradient norm, before clipping", type="log")}
    spec = vega.spec(rows, encoding=encoding, layer=vega.lines(_arms_in(rows), markers=False))
    return Chart("gradients", "Gradient norm", "Of the steps that were logged. Geometric means over seeds.", spec)


def _trajectories(view: View) -> Chart | None:
    if not (rows := _evaluations(view)):
        return None
    start = {
        "data": {"values": [rows[0] | {"Arm": None}]},
        "mark": {"type": "text", "text": "step 0", "align": "right", "dx": -8, "dy": 10},
    }
    line, points = vega.lines(_arms_in(rows))
    line["encoding"] |= {"order": {"field": "Step"}}
    caption = "As the paper's Figure 2. A point for each evaluation, as a mean over seeds."
    return Chart(
        "trajectories",
        "Alignment and uniformity in training",
        caption,
        vega.spec(rows, encoding=PLANE, layer=[line, points, start]),
    )


def _plane(view: View) -> Chart | None:
    task = "avg" if "avg" in tasks_of(view.study) else view.study["dev_set"]
    rows: list[dict[str, Any]] = []
    for arm in view.finished:
        if (score := arm.score(task).mean) is not None:
            spreads = {name: arm.spread("best", name.lower()) for name in ("Alignment", "Uniformity")}
            geometry = {name: spread.mean for name, spread in spreads.items()}
            geometry |= {f"{name} sd": spread.sd or 0.0 for name, spread in spreads.items()}
            number = len(rows) + 1
            rows.append(
                {"Arm": f"{number}. {arm.spec['label']} ({score:.1f})", "Number": number, "Score": score, **geometry}
            )
    if len(rows) < 2:
        return None
    _share_labels(rows)
    colour = {"field": "Score", "type": "quantitative", "title": title_of(task), "scale": {"scheme": "viridis"}}
    names = {
        "field": "Arm",
        "title": None,
        "scale": {"domain": _arms_in(rows), "range": ["circle"]},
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


def _share_labels(rows: list[dict[str, Any]]) -> None:
    """Points that nearly coincide get one label between them, such as "1, 2, 9", above the highest."""
    places = np.array([[row["Uniformity"], row["Alignment"]] for row in rows])
    bars = np.array([[row["Uniformity sd"], row["Alignment sd"]] for row in rows])
    extent = np.ptp([*(places - bars), *(places + bars)], axis=0)
    groups = fclusterdata(places / extent.clip(1e-9), 0.06, "distance")
    for group in set(groups):
        members = [row for row, own in zip(rows, groups, strict=True) if own == group]
        label, top = ", ".join(str(row["Number"]) for row in members), max(members, key=lambda row: row["Alignment"])
        for row in members:
            row["Number"] = label if row is top else ""


def _spectra(view: View) -> Chart:
    rows = []
    for arm in view.finished:
        spectra = [view.arrays(result)["best.singular_values"] for result in arm.results]
        mean = np.mean([values[: min(map(len, spectra))] / max(values[0], 1e-30) for values in spectra], 0).tolist()
        for i in np.unique(np.geomspace(1, len(mean), 60).round().astype(int)).tolist():
            rows.append({"Arm": arm.spec["label"], "Index": i, "Value": mean[i - 1]})
    encoding = {
        "x": axis("Index", "Index", type="log", nice=False),
        "y": axis("Value", "Singular value over the largest"),
    }
    spec = vega.spec(rows, encoding=encoding, layer=vega.lines(_arms_in(rows), markers=False))
    return Chart(
        "singular-values", "Singular values", "As the paper's Figure F.1. A flatter line is a more even space.", spec
    )


def _densities(view: View) -> Chart:
    gold = np.array(view.gold(view.finished[0].results[0])["gold"])
    edges = np.linspace(gold.min(), gold.max(), BANDS + 1)
    band = np.digitize(gold, edges[1:-1])
    names = [f"{edges[i]:.3g} to {edges[i + 1]:.3g}" for i in range(BANDS)]
    rows = []
    for arm in view.finished:
        cosines = np.array([view.arrays(result)["best.predictions"] for result in arm.results], float)
        bins = np.linspace(min(cosines.min(), cosines.max() - 1e-3), cosines.max(), BINS + 1)
        for i in np.unique(band):
            density = gaussian_filter1d(np.histogram(cosines[:, band == i], bins, density=True)[0], 1.5)
            points = zip((bins[:-1] + bins[1:]) / 2, density, strict=True)
            rows += [{"Arm": arm.spec["label"], "Gold": names[i], "Cosine": x, "Density": y} for x, y in points]
    encoding = {
        "x": axis("Cosine", "Cosine", nice=False),
        "y": axis("Density", "Density") | {"axis": {"labels": False, "ticks": False}},
    }
    panel = {"width": 140, "height": 90, "encoding": encoding, "layer": vega.lines(names, "Gold", False, "Gold score")}
    facet = {"field": "Arm", "title": None, "sort": _arms_in(rows)}
    spec = vega.spec(
        rows, facet=facet, columns=3, spec=panel, resolve={"scale": {"x": "independent", "y": "independent"}}
    )
    return Chart(
        "cosines", "Cosine similarity by gold score", "As the paper's Figure G.1. Each panel has its own axes.", spec
    )
