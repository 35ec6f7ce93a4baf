"""`simcse report`, `table` and `paper`: tables and figures, from run folders alone."""

import signal
import time

from experiments import api
from experiments.cli import display, terminal
from experiments.cli.arguments import FolderArguments, output_file
from experiments.records.store import Store
from experiments.report.content import why_outdated
from experiments.report.table import Table
from experiments.report.watch import Watcher

POLL_SECONDS = 2


def report_command(arguments: FolderArguments) -> int:
    if arguments.watch:
        return _watch(arguments)
    with terminal.console.status("Writing the report"):
        report = api.load(*arguments.folders).write_report(arguments.options.get("baseline"))
    if not report.studies:
        raise api.InputError(list(report.problems.values())[-1])
    for content in (study.content for study in report.studies.values()):
        display.show_table(content.study)
        display.show_findings(content.findings)
        for reason in why_outdated(content.study):
            terminal.warn(f"This table is outdated: {reason}")
    terminal.say(f"\nReport: {report.page}")
    return 1 if report.problems else 0


def _watch(arguments: FolderArguments) -> int:
    """Keep the page current until Ctrl-C, and print each study's counts of cells whenever they change."""
    watcher, last_counts = Watcher(arguments.folders), None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that SIGTERM, like Ctrl-C, ends with a full report
    if not Store(arguments.folders[0]).study_files():
        terminal.say(f"Waiting for a study in {arguments.folders[0]}")
    while not Store(arguments.folders[0]).study_files():
        time.sleep(POLL_SECONDS)
    results = api.load(*arguments.folders)
    if baseline := arguments.options.get("baseline"):
        results.write_report(baseline)
    try:
        while True:
            progress = watcher.look(waits_for_page=last_counts is None)
            if last_counts is None:
                terminal.say(f"Open {watcher.reports / 'index.html'}. It stays current until you press Ctrl-C here.")
            if (counts := {name: one.counts_text for name, one in progress.items()}) != last_counts:
                lines = [
                    "; ".join(filter(None, [f"{name}: {one.counts_text}", one.time_left_text]))
                    for name, one in progress.items()
                ]
                terminal.note("\n".join(lines) or "Every cell is done.")
                last_counts = counts
            time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        with terminal.console.status("Writing the full report"):
            watcher.close()
    return 0


def table_command(arguments: FolderArguments) -> int:
    out = output_file(arguments.options.get("out"))
    table = _ablation(arguments) if "baseline" in arguments.options else _pivot(arguments)
    if out:
        table.save(out)
    terminal.table(table)
    if out:
        terminal.say(f"Table written to {out}")
    return 0


def _pivot(arguments: FolderArguments) -> Table:
    rows, columns, metric = arguments.names("rows"), arguments.names("columns"), arguments.names("metric") or "dev"
    return api.load(*arguments.folders).pivot(*arguments.filters, rows=rows, columns=columns, metric=metric)


def _ablation(arguments: FolderArguments) -> Table:
    named = [word.removeprefix("study=") for word in arguments.filters if word.startswith("study=")]
    others = [word for word in arguments.filters if not word.startswith("study=")]
    if refused := [*others, *(key for key in ("rows", "columns", "metric") if key in arguments.options)]:
        raise api.InputError(
            f"With baseline=, the table has every arm, on the sets that judge them. Leave out {', '.join(refused)}"
        )
    results = api.load(*arguments.folders)
    if not named and len(results) > 1:
        raise api.InputError(f"Say which table, with study=NAME: {', '.join(results)}")
    return results.only(*named or results).ablation(arguments.options["baseline"])


def paper_command(arguments: FolderArguments) -> int:
    with terminal.console.status("Writing the tables and figures"):
        results = api.load(*arguments.folders)
        chosen = results.only(*arguments.names("study") or results)
        main = chosen.write_paper(arguments.options.get("out"), arguments.options.get("title"))
    terminal.say(f"Written: {main}. To compile it, run pdflatex twice in its folder.")
    return 1 if results.problems else 0
