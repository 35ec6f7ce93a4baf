"""`simcse compare`: where two arms or two runs differ."""

from experiments import api
from experiments.cli import terminal
from experiments.cli.arguments import FolderArguments, output_file
from experiments.report.comparison import DEFAULT_TOP
from experiments.report.table import Table
from simcse_core.errors import InputError

PASSED_ON = ("on", "at", "subset", "data")  # to `Results.compare`


def compare_command(arguments: FolderArguments) -> int:
    options, top = arguments.options, arguments.options.get("top", str(DEFAULT_TOP))
    out, items_out = output_file(options.get("out")), output_file(options.get("items"), key="items")
    if not top.isdecimal():
        raise InputError(f"top cannot be {top!r}: it should be a whole number, 0 or more")
    if out and items_out and out.resolve() == items_out.resolve():
        raise InputError(f"out and items are both {out}. Give each table a file of its own")
    results = api.load(*arguments.folders)
    keywords = {key: options[key] for key in PASSED_ON if key in options}
    slices = results.only(*arguments.names("study") or results).compare(*arguments.sides, **keywords)
    terminal.say(slices.title, "bold")
    terminal.table(slices)
    if out:
        slices.save(out)
        terminal.say(f"Slices written to {out}")
    if items_out:
        slices.items(int(top)).save(items_out)
        terminal.say(f"Items written to {items_out}")
    elif int(top):
        try:
            _show_items(slices.items(int(top)))
        except InputError as error:
            terminal.note(f"The items that gained and lost most are not shown. {error}")
    return 0


def _show_items(items: Table) -> None:
    """Print each item's numbers on one line and its texts below, since a row of whole sentences fits no terminal."""
    header, *rows = ([cell.text for cell in row] for row in items.grid())
    texts = items.text_columns
    terminal.say(f"\n{items.title}", "bold")
    for row in rows:
        terminal.say(", ".join(f"{name} {value}" for name, value in zip(header[texts:], row[texts:], strict=True)))
        for text in row[:texts]:
            terminal.say(f"    {text}")
    for line in items.notes:
        terminal.note(line)
