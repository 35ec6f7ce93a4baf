"""`simcse log`: send stored runs, and their studies' tables, to W&B."""

from experiments import terminal, tracking
from experiments.cli import Invocation
from experiments.report.build import build
from experiments.results import gather


def run(invocation: Invocation) -> int:
    store, options = invocation.store(*tracking.OPTIONS)
    settings, failed = tracking.settings_from(options), False
    if settings.mode == "disabled":
        terminal.warn("W&B is disabled, so nothing was logged")
        return 1
    with terminal.console.status("Logging"):
        for study in store.studies().values():
            for arm in gather(store, study, every_variant=True):
                for result in arm.results:
                    folder, config = store.folder(result["id"], ""), result["config"]
                    about = tracking.about(
                        study["name"], arm.spec["name"], result["id"], result["identity"], result["dev_set"]
                    )
                    with (
                        store.lock(result["id"]),
                        tracking.CellMirror(store, folder, settings, config, about) as mirror,
                    ):
                        mirror.finish()
                    failed |= mirror.off
        for written in build(store)[1]:
            failed |= not tracking.log_study(
                store, written.content.view.path, written.content.view.study, settings, written
            )
    terminal.say(tracking.sync_hint(store, settings.mode) or f"Logged to the W&B project {settings.project}.")
    return int(failed)
