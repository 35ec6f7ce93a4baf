"""A study in W&B: a run with its table, and the runs of its stored cells."""

from pathlib import Path

from experiments.analysis.budget import pruning_rows, round_rows
from experiments.analysis.rows import Row, claim_rows, failed_rows, finished_runs
from experiments.analysis.studies import StudyResults, public_study
from experiments.config.schema import Wandb
from experiments.report import captions
from experiments.report.build import StudyReport
from experiments.report.study_tables import arm_rows
from experiments.report.table import Table
from experiments.tracking.cells import CellMirror
from experiments.tracking.mirror import Mirror
from experiments.tracking.mode import under_agent


def log_cells(study: StudyResults, settings: Wandb) -> bool:
    """Send the finished cells that W&B does not have yet. Return whether all went well."""
    store, went_well = study.archive.own, True
    for run in finished_runs(study):
        result = run.result
        mirror = CellMirror(
            store,
            run.folder,
            settings,
            study=study.record.name,
            arm=run.arm.name,
            config=result.config,
            identity=result.identity,
            dev=result.data.dev,
        )
        with store.lock(result.id), mirror:
            mirror.finish(ask_server=True)
        went_well = went_well and not mirror.off
    return went_well


def _tables_of(study: StudyResults, report: StudyReport | None) -> dict[str, list[Row]]:
    """Return the rows of each table that has any, by its key in W&B."""
    claims = report.content.claims if report else []
    sliced = {table.title: table for table in report.slices if table} if report else {}
    tables = {
        "table": arm_rows(study),
        "verdicts": claim_rows(claims),
        "slices": [row for table in sliced.values() for row in _slice_rows(table)],
        "effects": report.content.findings.effects if report else [],
        "rounds": round_rows(study, claims),
        "stopped": pruning_rows(study),
        "failed": [{key: row[key] for key in ("label", "seed", "cell", "failure")} for row in failed_rows(study)],
    }
    return {name: rows for name, rows in tables.items() if rows}


def _slice_rows(table: Table) -> list[Row]:
    rows = ({title: cell.value for title, cell in zip(table.header, row, strict=True)} for row in table.cells)
    return [{"Comparison": table.title} | row for row in rows]


def log_table(study: StudyResults, settings: Wandb, report: StudyReport | None, ask_server: bool = False) -> bool:
    """Send the tables and figures, as one more run in the study's group. Return whether all went well."""
    study = public_study(study)
    record, store = study.record, study.archive.own
    if settings.mode == "disabled" or record.kind == "run" or under_agent():
        return True
    config = record.model_dump(include={"scale", "recipe", "dev_set"})
    config |= {"study": record.name, "table": study.id, "setting": captions.one_line(record)}
    details = {"name": f"{record.name} table", "group": record.name, "job_type": "table", "config": config}
    tables, images = _tables_of(study, report), report.images if report else {}
    run_files = [store.root / "wandb" / f"{path.stem}.json" for path in study.files]
    run_file = next(filter(Path.exists, run_files), run_files[0])  # of the first command that logged this table
    with Mirror(store, run_file, settings, **details) as mirror, mirror.guard(), store.lock(study.id):
        if not mirror.has_logged(content := [tables, list(images), study.id], ask_server):
            import wandb

            run = mirror.open()
            logged = {f"figures/{name}": wandb.Image(str(image)) for name, image in images.items()}
            for name, rows in tables.items():
                logged[name] = wandb.Table(list(rows[0]), [list(row.values()) for row in rows])
            run.log(logged)
            mirror.close(content)
    return not mirror.off
