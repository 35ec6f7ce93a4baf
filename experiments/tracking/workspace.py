"""A study's W&B workspace: its panels, and the filter that selects its runs."""

from pathlib import Path

import wandb
import wandb_workspaces.reports.v2 as wr
import wandb_workspaces.workspaces as ws
from pydantic import Field

from experiments.analysis.claims import stored_baseline
from experiments.analysis.studies import StudyResults
from experiments.config.overrides import key_of
from experiments.config.schema import Wandb
from experiments.records.base import Record
from experiments.records.hashing import slug
from experiments.tracking.mode import entity_of
from simcse_core.data.task_catalog import title_of
from simcse_core.errors import InputError, first_line
from simcse_core.files import atomic_write

MAX_SCATTERS, MAX_COLUMNS = 2, 6


class SavedWorkspaces(Record):
    """wandb/workspaces.json: the URL of each workspace that we saved, by entity, project and study file."""

    urls: dict[str, str] = Field(default_factory=dict)


def save_on_server(study: StudyResults, settings: Wandb) -> str:
    """Save the workspace in place of any earlier one for this table, and return its URL."""
    store = study.archive.own
    path = store.root / "wandb" / "workspaces.json"
    urls = (store.read_or_set_aside(SavedWorkspaces, path) or SavedWorkspaces()).urls
    try:
        entity = entity_of(settings) or wandb.Api().default_entity
        key, view = f"{entity}/{settings.project}/{study.id}", workspace(study, entity, settings.project)
        if key in urls and (earlier := _load_from_server(urls[key])):
            earlier.name, earlier.sections, earlier.runset_settings = view.name, view.sections, view.runset_settings
            view = earlier
        url = view.save().url
    except Exception as error:  # the client's errors share no base class
        raise InputError(f"W&B did not save the workspace ({first_line(error)})") from error
    SavedWorkspaces(urls=urls | {key: url}).write(path)
    return url


def _load_from_server(url: str) -> ws.Workspace | None:
    try:
        return ws.Workspace.from_url(url)
    except ValueError:  # how the client says that the workspace was deleted
        return None


def write_file(study: StudyResults, settings: Wandb) -> Path:
    """Write the workspace to a file, in the form that the server would get."""
    path = study.archive.own.root / "wandb" / f"workspace-{study.file_stem}.json"
    spec = workspace(study, settings.entity or "", settings.project)._to_model().spec
    with atomic_write(path) as file:
        file.write(spec.model_dump_json(by_alias=True, exclude_none=True, indent=1).encode())
    return path


def _varied_keys(study: StudyResults) -> list[str]:
    """Return the keys in which the arms differ, with the swept ones first. If there are none, return the seed."""
    arms = study.record.runnable_arms
    own = dict.fromkeys(key_of(override) for arm in arms for override in arm.overrides)
    keys = dict.fromkeys([*own, *(key for arm in arms for key in arm.settings)])
    values = {key: [arm.settings.get(key) for arm in arms] for key in keys if not key.endswith("_target_")}
    plain = {key: found for key, found in values.items() if not any(isinstance(value, list) for value in found)}
    return [key for key, found in plain.items() if len(set(found)) > 1] or ["seed"]


def workspace(study: StudyResults, entity: str, project: str) -> ws.Workspace:
    """Build the workspace. It selects cells by id, so that curves of other scales or data are never averaged in."""
    dev_set = study.record.dev_set
    title, best = title_of(dev_set), wr.SummaryMetric(f"best/{dev_set}")
    curves = {title: f"{dev_set}/{study.record.dev.scored_by.key}"}
    curves |= {"Alignment": f"{dev_set}/alignment", "Uniformity": f"{dev_set}/uniformity"}
    curves |= {"Loss": "train/loss", "Gradient norm": "train/grad_norm"}
    by_arm = {"x": "Step", "groupby": "arm_id", "groupby_aggfunc": "mean", "groupby_rangefunc": "stddev"}
    plane = {"x": wr.SummaryMetric("best/uniformity"), "y": wr.SummaryMetric("best/alignment"), "z": best}
    varied = _varied_keys(study)[:MAX_COLUMNS]
    numbers = [
        key
        for key in varied
        if all(type(arm.settings.get(key, 0)) in (int, float) for arm in study.record.runnable_arms)
    ]
    columns = [wr.ParallelCoordinatesPlotColumn(metric) for metric in (*map(wr.Config, varied), best)]
    lines = [wr.LinePlot(title=name, y=[key], log_y=key.startswith("train/"), **by_arm) for name, key in curves.items()]
    # Not grouped, so that a running cell's line can be told from those of its arm's finished seeds.
    of_cells = [
        wr.LinePlot(title=f"{title}, each cell", x="Step", y=[curves[title]]),
        wr.LinePlot(title="Loss, each cell", x="Step", y=["train/loss"], log_y=True),
        wr.LinePlot(title="Pace: steps against time", x="RelativeTime(Process)", y=["_step"]),
    ]
    results = [
        wr.ScatterPlot(title=f"Alignment and uniformity, coloured by {title}", **plane),
        *(wr.ScatterPlot(title=f"{title} against {key}", x=wr.Config(key), y=best) for key in numbers[:MAX_SCATTERS]),
        wr.ParallelCoordinatesPlot(title=f"Settings and {title}", columns=columns),
    ]
    cells = sorted({cell.id for arm in study.record.arms for cell in arm.cells})
    return ws.Workspace(
        entity=entity,
        project=project,
        name=slug(f"{study.file_stem} {study.record.scale}"),
        sections=[
            ws.Section("Curves by arm", lines, is_open=True),
            ws.Section("Each cell", of_cells, is_open=True),
            ws.Section("Selected checkpoints", results, is_open=True),
            *([ws.Section("Tables", _table_panels(study), is_open=True)] if study.record.kind != "run" else []),
        ],
        runset_settings=ws.RunsetSettings(filters=ws.Or(ws.Config("cell").isin(cells), ws.Config("table") == study.id)),
    )


def _table_panels(study: StudyResults) -> list[wr.WeavePanelSummaryTable | wr.MediaBrowser]:
    """Make a panel for each table that `log_table` can send for this study."""
    record = study.record
    is_judged = bool(record.claims or stored_baseline(study, study.archive.baselines()))
    applies = {
        "table": True,
        "verdicts": is_judged,
        "slices": is_judged,
        "effects": bool(record.swept_keys),
        "rounds": bool(record.max_seeds),
        "stopped": record.is_pruned,
        "failed": any(arm.has_failed_seeds for arm in study.variants),
    }
    tables = [wr.WeavePanelSummaryTable(table_name=name) for name in applies if applies[name]]
    figures = [wr.MediaBrowser(title="Stopped points", media_keys=["figures/stopped"])] if record.is_pruned else []
    return [*tables, *figures]
