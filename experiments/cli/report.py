"""`simcse report`: tables, verdicts, figures and a page, from run folders alone."""

from experiments import api
from experiments.cli import display, terminal
from experiments.cli.arguments import Arguments
from experiments.report.content import why_outdated


def run(arguments: Arguments) -> int:
    given = arguments.of_folders("baseline")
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
