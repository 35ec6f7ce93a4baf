"""`simcse dashboard`: a W&B workspace for each stored study."""

from experiments import terminal, tracking
from experiments.cli import Invocation
from experiments.dashboard import workspace
from experiments.report.view import views
from simcse_core.errors import InputError, first_line
from simcse_core.files import replacing


def run(invocation: Invocation) -> int:
    store, options = invocation.store(*tracking.OPTIONS)
    settings = tracking.settings_from(options)
    for view in views(store):
        if settings.mode != "online":
            path = store.root / "wandb" / f"workspace-{view.name}.json"
            with replacing(path) as file:
                built = workspace(view, settings.entity or "", settings.project)
                file.write(built._to_model().spec.model_dump_json(by_alias=True, exclude_none=True, indent=1).encode())
            terminal.say(f"Built {path}")
            continue
        import wandb

        try:
            saved = workspace(view, settings.entity or wandb.Api().default_entity, settings.project).save()
        except Exception as error:  # the client's errors share no base class
            raise InputError(f"W&B did not save the workspace ({first_line(error)})") from error
        terminal.say(f"{view.name}: {saved.url}")
    if settings.mode != "online":
        terminal.note(
            "Saving a workspace needs W&B's server: run `wandb login`, `simcse log`, then this command again."
        )
    return 0
