"""`simcse dashboard`: a W&B workspace for each stored study."""

from experiments import api
from experiments.cli import terminal
from experiments.cli.arguments import WANDB_KEYS, Arguments
from experiments.tracking import workspace


def run(arguments: Arguments) -> int:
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
