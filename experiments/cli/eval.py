"""`simcse eval`: score any model."""

from typing import TYPE_CHECKING

from experiments.analysis.scores import Spread
from experiments.cli import terminal
from experiments.cli.arguments import Arguments, output_file
from experiments.records.private import public_copy
from experiments.report.cautions import DEMONSTRATION
from experiments.report.table import Table
from experiments.running.global_state import isolated_global_state
from simcse_core.data.task_catalog import AVERAGES, AVERAGES_IN_WORDS, SAMPLE_DEV, TASKS, averages_of, title_of
from simcse_core.files import atomic_write

if TYPE_CHECKING:
    from experiments.running.model_scores import ModelScores


def eval_command(arguments: Arguments) -> int:
    config, _ = arguments.one_config()
    out = output_file(config.out)

    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.running.model_scores import score_model

    with (
        isolated_global_state(config.threads),
        terminal.waiting("Loading") as announce,
    ):
        found = score_model(config, announce)

    terminal.say(f"{found.model}, pooled by {found.pooler}", "bold")
    terminal.table(_table(found))
    terminal.say(f"On {title_of(found.dev_set)}: alignment {found.alignment:.4f}, uniformity {found.uniformity:.4f}")
    if any(name in TASKS and len(TASKS[name].counts) > 1 for name in found.scores):
        terminal.note('Each STS year is scored by one correlation over all its subsets (the "all" setting).')
    for name, count in found.cut.items():
        if count or (config.eval.spec_of(name) and found.max_tokens):
            terminal.note(f"Texts of {title_of(name)} cut at the model's {found.max_tokens} tokens: {count:,}.")
    if found.dev_set == SAMPLE_DEV:
        terminal.note(DEMONSTRATION)
    if out:
        with atomic_write(out) as file:
            file.write(public_copy(found).model_dump_json(indent=1).encode())
    return 0


def _table(found: "ModelScores") -> Table:
    """Tabulate the scores. A column names each task's metric, unless they are all Spearman."""
    rows = []
    for name, score in found.scores.items():
        rows.append([title_of(name), found.metrics[name], f"{found.items[name]:,}", Spread([score]).text(2)])
        rows += [["", metric, "", f"{value:.2f}"] for metric, value in found.beside.get(name, {}).items()]
    for name in averages_of(found.scores):
        average = Spread([found.scores[task] for task in AVERAGES[name]]).text(2, with_sd=False)
        rows.append([f"Average of {AVERAGES_IN_WORDS[name]}", "", "", average])
    if set(found.metrics.values()) == {"Spearman"}:
        return Table(["Set", "Pairs", "Spearman x 100"], [[title, *numbers] for title, _, *numbers in rows])
    return Table(["Set", "Metric", "Items", "Score x 100"], rows, text_columns=2)
