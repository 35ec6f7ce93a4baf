"""`simcse table`: one study's scores, with chosen keys down the side and across the top."""

from experiments import api
from experiments.cli import terminal
from experiments.cli.arguments import Arguments, output_file


def run(arguments: Arguments) -> int:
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
