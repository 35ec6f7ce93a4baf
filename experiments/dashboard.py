"""The W&B workspace, as code."""

import wandb_workspaces.reports.v2 as wr
import wandb_workspaces.workspaces as ws

from experiments.identity import slug
from experiments.report.view import View
from simcse_core.data.tasks import title_of

SETTINGS = ("dropout.p", "pairs.rate", "train.lr", "loss.temperature")


def workspace(view: View, entity: str, project: str) -> ws.Workspace:
    """It selects the study's own cells by their hashes, so curves of other scales or data are never averaged in."""
    dev_set = view.study["dev_set"]
    title, best = title_of(dev_set), wr.SummaryMetric(f"best/{dev_set}")
    curves = {title: f"{dev_set}/spearman", "Alignment": f"{dev_set}/alignment", "Uniformity": f"{dev_set}/uniformity"}
    curves |= {"Loss": "train/loss", "Gradient norm": "train/grad_norm"}
    by_arm = {"x": "Step", "groupby": "arm_id", "groupby_aggfunc": "mean", "groupby_rangefunc": "stddev"}
    plane = {"x": wr.SummaryMetric("best/uniformity"), "y": wr.SummaryMetric("best/alignment"), "z": best}
    columns = [wr.ParallelCoordinatesPlotColumn(metric) for metric in (*map(wr.Config, SETTINGS), best)]
    lines = [wr.LinePlot(title=name, y=[key], log_y=key.startswith("train/"), **by_arm) for name, key in curves.items()]
    results = [
        wr.ScatterPlot(title=f"Alignment and uniformity, coloured by {title}", **plane),
        *(wr.ScatterPlot(title=f"{title} against {key}", x=wr.Config(key), y=best) for key in SETTINGS[:2]),
        wr.ParallelCoordinatesPlot(title=f"Settings and {title}", columns=columns),
    ]
    return ws.Workspace(
        entity=entity,
        project=project,
        name=slug(f"{view.name} {view.study['scale']}"),
        sections=[
            ws.Section("Curves by arm", lines, is_open=True),
            ws.Section("Selected checkpoints", results, is_open=True),
        ],
        runset_settings=ws.RunsetSettings(
            filters=[ws.Config("cell").isin(sorted({cell for _, cell in view.cell_ids}))]
        ),
    )
