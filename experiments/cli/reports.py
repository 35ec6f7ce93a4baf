"""`simcse report`, `table` and `paper`: tables and figures, from run folders alone."""

import signal
import time

from experiments import api
from experiments.cli import display, terminal
from experiments.cli.arguments import Arguments, FolderArguments, output_file
from experiments.records.store import Store
from experiments.report.content import why_outdated
from experiments.report.watch import Watcher

SECONDS_BETWEEN_LOOKS = 2


def report_command(arguments: Arguments) -> int:
    given = arguments.of_folders("baseline")
    if arguments.watch:
        return _watch(given)
    with terminal.console.status("Writing the report"):
        report = api.load(*given.folders).write_report(given.options.get("baseline"))
    if not report.studies:
        raise api.InputError(list(report.problems.values())[-1])
    for content in (study.content for study in report.studies.values()):
        display.show_table(content.study)
        display.show_findings(content.findings)
        for reason in why_outdated(content.study):
            terminal.warn(f"This table is outdated: {reason}")
    terminal.say(f"\nReport: {report.page}")
    return 1 if report.problems else 0


def _watch(given: FolderArguments) -> int:
    watcher, said = Watcher(given.folders), None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too leaves a whole report
    if not Store(given.folders[0]).study_files():
        terminal.say(f"Waiting for a study in {given.folders[0]}")
    while not Store(given.folders[0]).study_files():
        time.sleep(SECONDS_BETWEEN_LOOKS)
    results = api.load(*given.folders)
    if baseline := given.options.get("baseline"):
        results.write_report(baseline)
    try:
        while True:
            lines = watcher.look()
            if said is None:
                terminal.say(f"Open {watcher.reports / 'index.html'}. It stays current until you press Ctrl-C here.")
            if (counts := {name: line.partition(";")[0] for name, line in lines.items()}) != said:
                terminal.note("\n".join(f"{name}: {line}" for name, line in lines.items()) or "Every cell is done.")
                said = counts
            time.sleep(SECONDS_BETWEEN_LOOKS)
    except KeyboardInterrupt:
        with terminal.console.status("Writing the whole report"):
            watcher.close()
    return 0


def table_command(arguments: Arguments) -> int:
    given = arguments.of_folders("rows", "columns", "metric", "out", with_filters=True)
    out, rows, columns = output_file(given.options.get("out")), given.names("rows"), given.names("columns")
    metric = given.names("metric") or "dev"
    pivot = api.load(*given.folders).pivot(*given.filters, rows=rows, columns=columns, metric=metric)
    if out:
        pivot.save(out)
    terminal.table(pivot.table)
    if out:
        terminal.say(f"Table written to {out}")
    return 0


def paper_command(arguments: Arguments) -> int:
    given = arguments.of_folders("out", "study")
    with terminal.console.status("Writing the tables and figures"):
        results = api.load(*given.folders)
        main = results.only(*given.names("study") or results).write_paper(given.options.get("out"))
    terminal.say(f"Written: {main}. Compile it in its folder, with pdflatex twice.")
    return 1 if results.problems else 0
