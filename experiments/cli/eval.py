"""`simcse eval`: score any model."""

from contextlib import closing

from experiments.analysis.spread import Spread
from experiments.cli import terminal
from experiments.cli.arguments import Arguments, output_file
from experiments.report.cautions import DEMONSTRATION
from experiments.report.table import Table
from experiments.running.borrowed_process import borrowed_process
from simcse_core.data.tasks import SAMPLE_DEV, TASKS, TEST_TASKS, title_of
from simcse_core.files import replacing


def run(arguments: Arguments) -> int:
    config, user_folders = arguments.one_config()
    out = output_file(config.out)

    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.planning.inputs import Inputs
    from experiments.running.model_scores import score_model, sets_to_score

    with (
        borrowed_process(config.threads),
        closing(Inputs(user_folders)) as inputs,
        terminal.console.status("Loading") as status,
    ):
        sets, found = sets_to_score(config, inputs), score_model(config, inputs, status.update)

    scores = found.scores
    rows = [[title_of(name), f"{len(sets[name].gold):,}", Spread([score]).text(2)] for name, score in scores.items()]
    if set(TEST_TASKS) <= set(scores):
        average = Spread([scores[name] for name in TEST_TASKS]).text(2, with_sd=False)
        rows.append(["Average of the 7 test sets", "", average])
    terminal.say(f"{found.model}, pooled by {found.pooler}", "bold")
    terminal.table(Table(["Set", "Pairs", "Spearman x 100"], rows))
    terminal.say(f"On {title_of(found.dev_set)}: alignment {found.alignment:.4f}, uniformity {found.uniformity:.4f}")
    if any(name in TASKS and len(TASKS[name].counts) > 1 for name in scores):
        terminal.note('A year\'s subsets are joined before one correlation is taken ("all").')
    if found.dev_set == SAMPLE_DEV:
        terminal.note(DEMONSTRATION)
    if out:
        with replacing(out) as file:
            file.write(found.model_dump_json(indent=1).encode())
    return 0
