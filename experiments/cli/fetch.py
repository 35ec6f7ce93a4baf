"""`simcse fetch`: download and check all that `simcse train` would read, given the same words. Nothing is trained."""

from experiments.cli import downloads, terminal
from experiments.cli.arguments import Arguments
from experiments.planning.expand import expand
from experiments.planning.request import Request
from experiments.report import captions
from experiments.running.global_state import isolated_global_state
from simcse_core.errors import InputError


def run(arguments: Arguments) -> int:
    request = Request(arguments.words, arguments.config_dir, may_sweep=True)
    if request.is_search:
        raise InputError("Leave out Optuna and its ranges, and list the values that need other files, as in pairs=a,b")
    studies = expand(request.composer, request.overrides)

    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.running.fetch import cache_folders, fetch

    with isolated_global_state(request.config.threads), downloads.waiting("Fetching"):
        records = fetch(request, studies)
    for record in records:
        terminal.say(f"{record.name}: fetched and checked. {captions.cells_line(record)}")
        for arm in (arm for arm in record.arms if arm.not_run):
            terminal.warn(f"{arm.label} will not be run. {arm.not_run}")
    terminal.say("Where there is no network, train with HF_HUB_OFFLINE=1, and with these folders or copies of them:")
    for variable, folder in cache_folders().items():
        terminal.say(f"  {variable}={folder}")
    if request.config.data.dir:
        terminal.say(f"  and data.dir={request.config.data.dir}")
    terminal.say("  and any data file or model folder of your own that the command names")
    if any(arm.settings.get("pairs.name") == "synonym" for record in records for arm in record.arms):
        terminal.say("  and WordNet: nltk_data in data.dir, or else NLTK_DATA, by default in your home folder")
    return 0
