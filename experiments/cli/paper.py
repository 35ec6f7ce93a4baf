"""`simcse paper`: every table and figure in one folder, with a main.tex."""

from experiments import api
from experiments.cli import terminal
from experiments.cli.arguments import Arguments


def run(arguments: Arguments) -> int:
    given = arguments.of_folders("out", "study")
    with terminal.console.status("Writing the tables and figures"):
        results = api.load(*given.folders)
        main = results.only(*given.names("study") or results).write_paper(given.options.get("out"))
    terminal.say(f"Written: {main}. Compile it in its folder, with pdflatex twice.")
    return 1 if results.problems else 0
