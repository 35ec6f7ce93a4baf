"""The score against what varied: a curve for one key, a heat map for two."""

from typing import Any

from experiments.describe import setting_of
from experiments.report import vega
from experiments.report.vega import Chart, Spec, axis
from experiments.report.view import View
from experiments.tables import varied_keys
from simcse_core.data.tasks import title_of

GRID_SIDE = 12  # with more values than this, as from Optuna, points replace the tiles


def varied_chart(view: View) -> Chart | None:
    keys = [view.study["axis"]] if view.study["axis"] else varied_keys(view.study)
    rows: list[dict[str, Any]] = []
    for arm in view.finished:
        values, score = dict(map(setting_of, arm.spec["overrides"])), arm.spread("best", "dev")
        if score.mean is not None:
            row = {
                "Arm": arm.spec["label"],
                "Score": score.mean,
                "sd": score.sd,
                "Paper": arm.spec["paper"].get(view.study["dev_set"]),
            }
            apart = bool(set(values) - set(keys)) or (bool(view.study["axis"]) and not values)  # as the fixed mask is
            rows.append(
                row | {"Apart": apart} | {name: values.get(key, "-") for name, key in zip("xy", keys, strict=False)}
            )
    if len(rows) < 2 or len(keys) not in (1, 2):
        return None
    title = f"{title_of(view.study['dev_set'])}, Spearman x 100"
    if len(keys) == 1:
        caption = "Selected checkpoints: mean and one sd over seeds."
        caption += " The paper's: one seed of BERT-base, trained in full." * any(row["Paper"] for row in rows)
        return Chart("score", f"Score against {keys[0]}", caption, _curve(rows, keys[0], title))
    return Chart(
        "score",
        f"Score against {' and '.join(keys)}",
        "Selected checkpoints: means over seeds.",
        _map(rows, keys, title),
    )


def _position(rows: list[dict[str, Any]], field: str, title: str, discrete: bool = False) -> Spec:
    values = [row[field] for row in rows]
    numeric = all(isinstance(value, float) for value in values)
    if discrete or not numeric:
        return {
            "field": field,
            "type": "ordinal",
            "title": title,
            "sort": "ascending" if numeric else None,
            "axis": {"labelAngle": 0},
        }
    wide = min(values) > 0 and max(values) / min(values) >= 100
    return axis(field, title, type="log" if wide else "linear", padding=12, nice=False)


def _curve(rows: list[dict[str, Any]], key: str, title: str) -> Spec:
    on_line = [row for row in rows if not row["Apart"] and row["x"] != "-"] or rows
    numeric = isinstance(on_line[0]["x"], float)
    points = []
    for row in (row for row in rows if row["x"] != "-" or not numeric or not row["Apart"]):
        name, sd = row["Arm"] if row["Apart"] else "Ours", row["sd"] or 0
        points.append(
            {"Series": name, "x": row["x"], "Score": row["Score"], "low": row["Score"] - sd, "high": row["Score"] + sd}
        )
        if row["Paper"] is not None:
            points.append(
                {"Series": f"{name}, paper" if row["Apart"] else "Paper", "x": row["x"], "Score": row["Paper"]}
            )
    line, markers = vega.lines(list(dict.fromkeys(point["Series"] for point in points)), "Series")
    ends = {"y": axis("low", title), "y2": {"field": "high"}}
    bars = {
        "mark": "rule",
        "encoding": {"color": line["encoding"]["color"], "opacity": line["encoding"]["opacity"], **ends},
    }
    x = _position(points, "x", key)
    layers = [line] * (x["type"] == "quantitative") + [bars, markers]
    return vega.spec(points, encoding={"x": x, "y": axis("Score", title, padding=10)}, layer=layers)


def _map(rows: list[dict[str, Any]], keys: list[str], title: str) -> Spec:
    sides = [len({row[field] for row in rows}) for field in "xy"]
    tiled = max(sides) <= GRID_SIDE and 2 * len(rows) >= sides[0] * sides[1]
    encoding = {field: _position(rows, field, key, tiled) for field, key in zip("xy", keys, strict=True)}
    colour = {"color": {"field": "Score", "type": "quantitative", "title": title, "scale": {"scheme": "viridis"}}}
    shown = [{field: row[field] for field in ("Arm", "Score", "sd", "x", "y")} for row in rows]
    mark = {"type": "rect"} if tiled else {"type": "circle", "size": 160, "opacity": 1, "stroke": "#333"}
    layers: list[Spec] = [{"mark": mark | {"tooltip": {"content": "data"}}, "encoding": colour}]
    if tiled:
        middle = (min(row["Score"] for row in rows) + max(row["Score"] for row in rows)) / 2
        ink = {"condition": {"test": f"datum.Score < {middle}", "value": "white"}, "value": "black"}
        layers.append({"mark": "text", "encoding": {"text": {"field": "Score", "format": ".1f"}, "color": ink}})
    return vega.spec(shown, encoding=encoding, layer=layers)
