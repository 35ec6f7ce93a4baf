"""`simcse log` and `simcse dashboard`: send stored results to W&B."""

from experiments import api
from experiments.cli import terminal
from experiments.cli.arguments import FolderArguments
from experiments.config.compose import Composer
from experiments.config.overrides import quoted
from experiments.config.schema import Wandb
from experiments.records.store import Store
from experiments.tracking import workspace
from experiments.tracking.mode import destination, resolve, sync_hint
from experiments.tracking.studies import log_cells, log_table


def _wandb_settings(arguments: FolderArguments) -> Wandb:
    """Return the defaults under `wandb`, with the command's keys applied and `auto` resolved."""
    overrides = [f"{key}={quoted(value)}" for key, value in arguments.options.items()]
    return resolve(Composer().compose(overrides).config.wandb)


def log_command(arguments: FolderArguments) -> int:
    results, settings = api.load(arguments.only_folder), _wandb_settings(arguments)
    if settings.mode == "disabled":
        terminal.warn("W&B is disabled, so nothing was logged. Set wandb.mode=online or wandb.mode=offline")
        return 1
    if settings.mode == "online":
        terminal.note(f"Uploading to {destination(settings)}")
    with terminal.console.status("Logging"):
        succeeded = [log_cells(study, settings) for study in results.studies.values()]
        reports = results.write_report().studies
        for study in results.studies.values():
            succeeded.append(log_table(study, settings, reports.get(study.file_stem), ask_server=True))
    terminal.say(
        sync_hint(Store(arguments.only_folder), settings.mode) or f"Logged to the W&B project {settings.project}."
    )
    return 0 if all(succeeded) and not results.problems else 1


def dashboard_command(arguments: FolderArguments) -> int:
    results, settings = api.load(arguments.only_folder), _wandb_settings(arguments)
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
