"""The score against what varied: a curve for one number, a heat map for two keys, and a row of dots for all else."""

from collections.abc import Sequence

from experiments.analysis.arms import ArmResults
from experiments.analysis.rows import Row
from experiments.analysis.studies import StudyResults
from experiments.config.overrides import key_of
from experiments.report.charts import vega
from experiments.report.charts.vega import Chart, Spec, axis
from experiments.report.study_tables import value_label
from simcse_core.data.tasks import title_of

MOST_TILES = 12  # along a side. With more values, as from Optuna, points replace the tiles.
MOST_DOT_ROWS = 40
SPREAD = "Selected checkpoints: mean and one sd over seeds."
PAPER = " The paper's: one seed of BERT-base, trained in full."


def score(study: StudyResults) -> Chart | None:
    record = study.record
    arms = [arm for arm in study.arms if arm.dev.mean is not None]
    if not arms or not (record.axis or record.kind == "sweep"):
        return None
    keys = [record.axis] if record.axis else record.swept_keys
    title = f"Score against {' and '.join(keys)}" if len(keys) in (1, 2) else "Score by arm"
    score_title = f"{title_of(record.dev_set)}, {record.dev.scored_by.metric} x 100"
    paper_note = PAPER if any(record.dev_set in arm.record.paper for arm in arms) else ""
    if len(keys) == 1:
        # An arm that does not set the key has no place on a curve. A study leaves it out; a sweep must show it.
        placed = [arm for arm in arms if record.kind == "sweep" or arm.swept_value(keys[0]) != "-"]
        if len(placed) > 1 and _are_numbers([arm.swept_value(keys[0]) for arm in placed]):
            return Chart("score", title, SPREAD + paper_note, _curve(placed, keys[0], record.dev_set, score_title))
    if len(keys) == 2 and len(arms) > 1:
        return Chart("score", title, "Selected checkpoints: means over seeds.", _map(arms, keys, score_title))
    caption = f"{SPREAD} Each small dot is a seed.{paper_note}"
    if len(arms) > MOST_DOT_ROWS:
        caption += f" The best {MOST_DOT_ROWS} of {len(arms)} arms."
        arms = sorted(arms, key=lambda arm: arm.dev.mean or 0, reverse=True)[:MOST_DOT_ROWS]
    return Chart("score", title, caption, _dots(arms, record.dev_set, score_title))


def _are_numbers(values: Sequence[float | str]) -> bool:
    return all(isinstance(value, float) for value in values)


def _number_axis(column: str, title: str, values: list[float]) -> Spec:
    is_wide = min(values) > 0 and max(values) / min(values) >= 100
    return axis(column, title, type="log" if is_wide else "linear", padding=12, nice=False)


def _mean_and_bar(arm: ArmResults) -> Row:
    mean, sd = arm.dev.mean or 0, arm.dev.sd or 0
    return {"Score": mean, "low": mean - sd, "high": mean + sd}


def _curve(arms: list[ArmResults], key: str, dev_set: str, score_title: str) -> Spec:
    points: list[Row] = []
    for arm in arms:
        # An arm that sets more than the key, as the fixed mask does, stands apart from the line.
        apart = any(key_of(override) != key for override in arm.record.overrides)
        ours, papers = (arm.label, f"{arm.label}, paper") if apart else ("Ours", "Paper")
        points.append({"Series": ours, "x": arm.swept_value(key), **_mean_and_bar(arm)})
        if dev_set in arm.record.paper:
            points.append({"Series": papers, "x": arm.swept_value(key), "Score": arm.record.paper[dev_set]})
    line, markers = vega.lines(list(dict.fromkeys(point["Series"] for point in points)), "Series")
    bars = {"mark": "rule", "encoding": line["encoding"] | {"y": axis("low", score_title), "y2": {"field": "high"}}}
    x = _number_axis("x", key, [point["x"] for point in points])
    return vega.spec(
        points, encoding={"x": x, "y": axis("Score", score_title, padding=10)}, layer=[line, bars, markers]
    )


def _dots(arms: list[ArmResults], dev_set: str, score_title: str) -> Spec:
    """One row an arm, so that a label of any length can be read."""
    means = [{"Arm": arm.label, **_mean_and_bar(arm)} for arm in arms]
    seeds = [{"Arm": arm.label, "Seed": r.config.seed, "Score": r.best.dev} for arm in arms for r in arm.results]
    papers = [{"Arm": arm.label, "Score": arm.record.paper[dev_set]} for arm in arms if dev_set in arm.record.paper]
    ours, theirs, tooltip = vega.COLOURS[0], vega.COLOURS[1], {"content": "data"}
    layers: list[Spec] = [
        {
            "mark": {"type": "rule", "color": ours},
            "encoding": {"x": axis("low", score_title, padding=12), "x2": {"field": "high"}},
        },
        {"mark": {"type": "circle", "size": 110, "opacity": 1, "color": ours, "tooltip": tooltip}},
        {"data": {"values": seeds}, "mark": {"type": "circle", "size": 18, "color": "#333", "tooltip": tooltip}},
        {"data": {"values": papers}, "mark": {"type": "square", "size": 70, "color": theirs, "tooltip": tooltip}},
    ]
    rows = {
        "field": "Arm",
        "type": "nominal",
        "title": None,
        "scale": {"domain": vega.arms_in(means)},
        "axis": {"labelLimit": 0, "labelOverlap": False},
    }
    encoding = {"x": axis("Score", score_title, padding=12), "y": rows}
    return vega.spec(means, encoding=encoding, layer=layers if papers else layers[:-1], height={"step": 24})


def _map(arms: list[ArmResults], keys: list[str], score_title: str) -> Spec:
    values = {"x": [arm.swept_value(keys[0]) for arm in arms], "y": [arm.swept_value(keys[1]) for arm in arms]}
    width, height = len(set(values["x"])), len(set(values["y"]))
    tiled = max(width, height) <= MOST_TILES and len(arms) >= width * height / 2
    rows: list[Row] = [{"Arm": arm.label, "Score": arm.dev.mean, "sd": arm.dev.sd} for arm in arms]
    encoding = {}
    for (channel, found), key in zip(values.items(), keys, strict=True):
        shown: list[float | str] = found
        if _are_numbers(found) and not tiled:
            encoding[channel] = _number_axis(channel, key, list(map(float, found)))
        else:
            shown, in_order = list(map(value_label, found)), sorted(found) if _are_numbers(found) else found
            scale = {"domain": list(dict.fromkeys(map(value_label, in_order)))}
            labels = {"labelAngle": 0, "labelOverlap": False}
            encoding[channel] = {"field": channel, "type": "ordinal", "title": key, "scale": scale, "axis": labels}
        for row, value in zip(rows, shown, strict=True):
            row[channel] = value
    colour = {"field": "Score", "type": "quantitative", "title": score_title, "scale": {"scheme": "viridis"}}
    mark: Spec = {"type": "rect"} if tiled else {"type": "circle", "size": 160, "opacity": 1, "stroke": "#333"}
    layers: list[Spec] = [{"mark": mark | {"tooltip": {"content": "data"}}, "encoding": {"color": colour}}]
    if tiled:
        middle = (min(row["Score"] for row in rows) + max(row["Score"] for row in rows)) / 2
        ink = {"condition": {"test": f"datum.Score < {middle}", "value": "white"}, "value": "black"}
        layers.append({"mark": "text", "encoding": {"text": {"field": "Score", "format": ".1f"}, "color": ink}})
    return vega.spec(rows, encoding=encoding, layer=layers)
