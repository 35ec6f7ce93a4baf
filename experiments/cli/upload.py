"""`simcse log` and `simcse dashboard`: send stored results to W&B."""

from experiments import api
from experiments.cli import terminal
from experiments.cli.arguments import WANDB_KEYS, Arguments
from experiments.records.store import Store
from experiments.tracking import workspace
from experiments.tracking.mode import destination, sync_hint
from experiments.tracking.studies import log_cells, log_table


def log_command(arguments: Arguments) -> int:
    given = arguments.of_folders(*WANDB_KEYS)
    results, settings = api.load(given.only_folder), given.wandb()
    if settings.mode == "disabled":
        terminal.warn("W&B is disabled, so nothing was logged")
        return 1
    if settings.mode == "online":
        terminal.note(f"Uploading to {destination(settings)}")
    with terminal.console.status("Logging"):
        went_well = [log_cells(study, settings) for study in results.studies.values()]
        reports = results.write_report().studies
        for study in results.studies.values():
            went_well.append(log_table(study, settings, reports.get(study.file_stem), ask_server=True))
    terminal.say(sync_hint(Store(given.only_folder), settings.mode) or f"Logged to the W&B project {settings.project}.")
    return 0 if all(went_well) and not results.problems else 1


def dashboard_command(arguments: Arguments) -> int:
    given = arguments.of_folders(*WANDB_KEYS)
    results, settings = api.load(given.only_folder), given.wandb()
    for study in results.studies.values():
        if settings.mode == "online":
            terminal.say(f"{study.file_stem}: {workspace.save_on_server(study, settings)}")
        else:
            terminal.say(f"Built {workspace.write_file(study, settings)}")
    if settings.mode != "online":
        terminal.note(
            "Saving a workspace needs W&B's server: run `wandb login`, `simcse log`, then this command again."
        )
    return 0
