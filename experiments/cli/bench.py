"""`simcse bench`: our step beside a plain transformers loop and sentence-transformers' trainer.

With `work`, it times many kinds of work in one table instead, with `study` that whole study, with `eval.tasks` the
probe, and with `page` the page.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from experiments import api
from experiments.analysis.scores import score_text
from experiments.cli import terminal
from experiments.cli.arguments import Arguments, names_in, output_file
from experiments.config.overrides import key_of, last_of_each_key
from experiments.config.schema import Config
from experiments.planning.request import Request
from experiments.records.private import public_copy
from experiments.records.run import Hardware
from experiments.report.table import Table
from experiments.running.global_state import isolated_global_state
from simcse_core.data.task_catalog import title_of
from simcse_core.errors import InputError

if TYPE_CHECKING:
    from experiments.bench.suite import Measurement

DEFAULT_ROUNDS = 7


def bench_command(arguments: Arguments) -> int:
    if arguments.sets("page"):
        return _bench_page({key_of(word): word.partition("=")[2] for word in arguments.words})
    if arguments.sets("work"):
        return _bench_suite(arguments)
    if arguments.sets("study"):
        return _bench_study(arguments)
    config, user_folders = arguments.one_config()
    out = output_file(config.out)
    if config.eval.tasks:
        return _bench_probe(config, user_folders, out)
    rounds = config.train.max_steps if arguments.sets("train.max_steps") else None
    return _bench_steps(config, user_folders, out, rounds or DEFAULT_ROUNDS)


def _bench_suite(arguments: Arguments) -> int:
    if arguments.config_dir:
        raise InputError("work= times our own methods. To time one of yours, leave it out and name the method")
    last = last_of_each_key(arguments.words)
    groups, models = (names_in(last.get(key, "").partition("=")[2]) for key in ("work", "model.name"))
    words = [word for word in arguments.words if key_of(word) not in ("work", "model.name")]
    config, _ = replace(arguments, words=words).one_config()
    out = output_file(config.out)

    from experiments.bench.suite import time_suite

    with isolated_global_state(config.threads), terminal.console.status("Loading", refresh_per_second=1) as status:
        found = time_suite(groups or ["all"], models, [word for word in words if key_of(word) != "out"], status.update)
    _show_hardware(found.hardware)
    terminal.table(_table_of(found.measurements))
    if any(one.peer_lacks for one in found.measurements):
        terminal.note("* The peer lacks this feature. It takes its plain step on ready-made texts, which is less work.")
    for reason in found.skipped:
        terminal.warn(reason)
    if out:
        public_copy(found).write(out)
    return 0


def _table_of(measurements: Sequence["Measurement"]) -> Table:
    """Make a table with a row for each kind of work, and a column for each model."""
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for one in measurements:
        cells[one.work + "*" * bool(one.peer_lacks)][one.model] = f"{one.peer / one.ours:.1f}"
        if one.peak_bytes:
            cells[f"{one.work}: GB, ours / peer"][one.model] = " / ".join(f"{n / 1e9:.1f}" for n in one.peak_bytes)
        if one.share_of_peak:
            cells[f"{one.work}: share of peak"][one.model] = f"{one.share_of_peak:.0%}"
    models = list(dict.fromkeys(one.model for one in measurements))
    short = [model.rpartition("/")[2] for model in models]
    rows = [[work, *(by_model.get(model, "") for model in models)] for work, by_model in cells.items()]
    return Table(["Times as fast as the peer", *(short if len(set(short)) == len(short) else models)], rows)


def _show_hardware(hardware: Hardware) -> None:
    terminal.say(f"{hardware.device}: {hardware.cpu}, {hardware.threads} threads")


def _bench_steps(config: Config, user_folders: list[Path], out: Path | None, rounds: int) -> int:
    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.bench.step_timing import time_steps_and_encoding
    from experiments.bench.turns import PEER
    from experiments.inputs.loader import Loader
    from simcse_core.device import matmul

    with (
        isolated_global_state(config.threads),
        Loader(user_folders) as loader,
        terminal.console.status("Loading", refresh_per_second=1) as status,
    ):
        found = time_steps_and_encoding(config, loader, rounds, status.update)

    terminal.say(f"{found.model}, {found.precision}, batch {found.batch_size}", "bold")
    terminal.say(f"{found.corpus}, {found.mean_tokens:.1f} tokens a sentence; medians of {rounds} rounds")
    _show_hardware(found.hardware)
    rows = [
        [
            name,
            f"{timing.seconds_per_step:.3f}",
            f"{timing.times_ours:.2f}",
            f"{timing.peak_bytes / 1e9:.2f}" if timing.peak_bytes else "-",
            f"{timing.scoring_seconds:.2f}" if timing.scoring_seconds else "-",
            f"{1000 * timing.seconds_a_sentence:.1f}" if timing.seconds_a_sentence else "-",
        ]
        for name, timing in found.contenders.items()
    ]
    terminal.table(
        Table(
            ["Loop", "s a step", "x ours", "Peak GB", f"s to encode {found.sentences_scored:,}", "ms to encode one"],
            rows,
        )
    )
    peaks = ", ".join(f"{library} {rate / 1e9:,.0f}" for library, rate in found.matmul_peaks.items())
    terminal.say(f"The matrix-multiply peak, in GFLOP/s: {peaks}.")
    if found.share_of_peak:
        needed = f"A step needs {found.flops_per_step / 1e9:,.1f} GFLOP"
        terminal.say(f"{needed}, and reaches {found.share_of_peak:.0%} of the highest peak.")
    if found.peer_lacks:
        terminal.note(f"The peer's step leaves out {' and '.join(found.peer_lacks)}.")
    if found.hardware.matmul:
        terminal.note(f"Our large fp32 matrix products use oneDNN. {matmul.VARIABLE}={matmul.DEFAULT} turns that off.")
    if PEER not in found.contenders:
        terminal.note(f'{PEER} was not run. It is an optional extra: pip install ".[bench]"')
    if out:
        public_copy(found).write(out)
    return 0


def _bench_study(arguments: Arguments) -> int:
    request = Request(arguments.words, arguments.config_dir, may_sweep=False)
    out = output_file(request.config.out)
    words = [word for word in arguments.words if key_of(word) != "out"]  # for `simcse train`
    if arguments.config_dir:
        words += ["--config-dir", str(arguments.config_dir)]

    from experiments.bench.command_timing import time_study
    from experiments.bench.turns import OURS, PEER
    from experiments.inputs.loader import Loader

    with (
        Loader(request.composer.user_folders) as loader,
        terminal.console.status("Loading", refresh_per_second=1) as status,
    ):
        found = time_study(request, words, loader, status.update)

    terminal.say(found.command, "bold")
    _show_hardware(found.hardware)
    scores = [[cell, score_text(ours), score_text(found.peer.scores[cell])] for cell, ours in found.ours.scores.items()]
    terminal.table(Table(["Score on dev", OURS, PEER], scores))
    rows = [
        [name, f"{entry.seconds:.0f}", f"{entry.cells_an_hour:.0f}", f"{entry.seconds / found.ours.seconds:.2f}"]
        for name, entry in ((OURS, found.ours), (PEER, found.peer))
    ]
    terminal.say()
    terminal.table(Table(["From command to table", "Seconds", "Cells an hour", "x ours"], rows))
    terminal.say(
        f"Run again, our command takes {found.seconds_again:.1f} s. "
        f"Importing transformers and loading the model takes {found.seconds_to_load:.1f} s."
    )
    if out:
        public_copy(found).write(out)
    return 0


def _bench_page(options: dict[str, str]) -> int:
    from experiments.bench.page_timing import time_page

    out, studies = output_file(options.get("out")), api.load(options["page"]).studies
    with terminal.console.status("Loading", refresh_per_second=1) as status:
        found = time_page(list(studies.values()), status.update)

    size = f"{found.runs:,} runs in {found.studies} studies, {found.page_bytes / 1e6:.1f} MB"
    terminal.say(f"A page of {size}, in {found.browser}", "bold")
    rows = [[name, f"{middle:.0f}", f"{worst:.0f}"] for name, (middle, worst) in found.summary().items()]
    terminal.table(Table(["Milliseconds to", "Median", "Worst"], rows))
    if out:
        found.write(out)
    return 0


def _bench_probe(config: Config, user_folders: list[Path], out: Path | None) -> int:
    from experiments.bench.probe_timing import time_probe
    from experiments.inputs.loader import Loader

    with (
        isolated_global_state(config.threads),
        Loader(user_folders) as loader,
        terminal.console.status("Loading", refresh_per_second=1) as status,
    ):
        found = time_probe(config, loader, status.update)

    terminal.say(f"The probe on {found.model}", "bold")
    _show_hardware(found.hardware)
    rows = [
        [
            title_of(name),
            way,
            f"{timing.seconds:.1f}",
            f"{timing.seconds / task.at_once.seconds:.1f}",
            score_text(timing.dev),
            "-" if timing.test is None else f"{timing.test:.2f}",
        ]
        for name, task in found.tasks.items()
        for way, timing in (("at once", task.at_once), ("in turn", task.in_turn))
    ]
    terminal.table(Table(["Task", "Fits", "Seconds", "x at once", "Dev", "Test"], rows, text_columns=2))
    if out:
        public_copy(found).write(out)
    return 0
