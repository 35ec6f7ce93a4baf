"""`simcse report`: tables, verdicts, figures and a page, from run folders alone."""

from experiments import display, terminal
from experiments.cli import Invocation
from experiments.report.build import build


def run(invocation: Invocation) -> int:
    store, options = invocation.store("baseline")
    with terminal.console.status("Writing the report"):
        page, written = build(store, options.get("baseline"))
    for study in written:
        display.show_table(study.content.view.study, study.content.view.arms)
        display.show_verdicts(study.content.claims)
        for reason in study.content.view.outdated:
            terminal.warn(f"This table is outdated: {reason}")
    terminal.say(f"\nReport: {page}")
    return 0
