"""`simcse train` and `simcse fetch`, which take the same arguments."""

from experiments import api
from experiments.analysis.recommending import chosen_arm
from experiments.analysis.rows import finished_runs
from experiments.analysis.studies import StudyResults
from experiments.cli import display, terminal
from experiments.cli.arguments import Arguments
from experiments.planning.expand import expand
from experiments.planning.request import Request
from experiments.records.hashing import slug
from experiments.report import captions
from experiments.report.build import Report
from experiments.running.global_state import isolated_global_state
from simcse_core.errors import InputError


def train_command(arguments: Arguments) -> int:
    results: api.Results | None
    failed = None
    try:
        results = api.train(
            *arguments.words,
            config_dir=arguments.config_dir,
            multirun=arguments.multirun,
            progress=display.TerminalProgress(),
        )
    except api.CellsFailedError as error:
        results, failed = error.results, error
    if results is not None:
        _show_results(results)
    if failed:
        terminal.say(str(failed), "red")
    if results is not None and results.report:
        terminal.say(f"Report: {results.report.page}")
    return 1 if failed else 0


def _show_results(results: api.Results) -> None:
    if results.estimate is not None:
        terminal.table(results.estimate)
    for name, study in results.studies.items():
        display.show_table(study)
        if study.record.kind == "run":
            _show_folder(study)
        elif results.report and study.file_stem in results.report.studies:
            _show_report(study, results.report)
        elif study.record.chooses_a_model:
            terminal.say(results[name].recommendation, "bold")
        if chosen_arm(study) and (best := results[name].best()).has_model:
            terminal.say(f"The best model on dev, {best.label}: {best.folder / 'model'}")
        if study.record.is_search:
            terminal.say(_best_trial(study), "bold")


def _show_folder(study: StudyResults) -> None:
    for finished in finished_runs(study):
        terminal.say(f"Run folder: {finished.folder.path}")
        if finished.folder.has_model:
            terminal.say(f"Model: {finished.folder.model}")


def _show_report(study: StudyResults, report: Report) -> None:
    findings, plain_name = report.studies[study.file_stem].content.findings, slug(study.record.name)
    display.show_findings(findings)
    suffixes = ["md", "paper.tex", "tex", "csv", "runs.csv"]
    suffixes += ["claims.tex", "claims.csv"] if findings.claims else []
    suffixes += ["effects.csv"] if findings.effects else []
    terminal.note(f"Tables: {report.page.parent / study.file_stem}.{{{','.join(suffixes)}}}")
    if study.file_stem != plain_name:
        terminal.warn(
            f"reports/{plain_name}.* shows another command's table. This one is in reports/{study.file_stem}.*"
        )


def _best_trial(study: StudyResults) -> str:
    """Name the best of the trials that have a score at every seed."""
    means = {arm.label: arm.final_dev for arm in study.arms if arm.final_dev is not None}
    if not means:
        return "No trial gave a score."
    best = max(means, key=lambda name: means[name])
    return f"Best trial: {best} ({means[best]:.2f}, on the dev set that also selected it)"


def fetch_command(arguments: Arguments) -> int:
    request = Request(arguments.words, arguments.config_dir, may_sweep=True)
    if request.is_search:
        raise InputError(
            "fetch cannot follow an Optuna search. Leave out hydra/sweeper and its ranges, and list any values that "
            "need other files, as in pairs=a,b"
        )
    studies = expand(request.composer, request.overrides)

    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.running.fetch import cache_folders, fetch

    with isolated_global_state(request.config.threads), terminal.waiting("Fetching"):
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
