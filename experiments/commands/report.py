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
        for target in study.content.view.edited:
            terminal.warn(f"This table is outdated: a later command ran another version of {target}")
    terminal.say(f"\nReport: {page}")
    return 0
