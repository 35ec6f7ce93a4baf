"""`simcse table`: one study's scores, with chosen keys down the side and across the top."""

from experiments import api
from experiments.cli import terminal
from experiments.cli.arguments import Arguments, output_file


def run(arguments: Arguments) -> int:
    given = arguments.of_folders("study", "rows", "columns", "metric", "out", with_filters=True)
    out, rows, columns = output_file(given.options.get("out")), given.names("rows"), given.names("columns")
    results = api.load(*given.folders)
    study = results[given.options.get("study") or _only_one_with({*rows, *columns}, results)]
    pivot = study.pivot(*given.filters, rows=rows, columns=columns, metric=given.names("metric") or "dev")
    if out:
        pivot.save(out)
    terminal.table(pivot.table)
    if out:
        terminal.say(f"Table written to {out}")
    return 0


def _only_one_with(keys: set[str], results: api.Results) -> str:
    """The study whose arms vary these keys."""
    varied = {name: {key for arm in study.variants for key in arm.own_keys} for name, study in results.studies.items()}
    fitting = [name for name in results if keys - {"arm", "label", "seed"} <= varied[name]] or list(results)
    if len(fitting) > 1:
        raise api.InputError(f"Say which table, with study=NAME: {', '.join(fitting)}")
    return fitting[0]
