"""`simcse bench`: our step beside a plain transformers loop and sentence-transformers' trainer.

With `study`, it times that whole study instead, with `eval.tasks` the probe, and with `page` the page.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from experiments import api
from experiments.analysis.scores import score_text
from experiments.cli import terminal
from experiments.cli.arguments import Arguments, output_file
from experiments.config.overrides import is_sweep, key_of, last_of_each_key, parse, protect
from experiments.config.schema import Config
from experiments.planning.request import Request
from experiments.records.private import public_copy
from experiments.records.run import Hardware
from experiments.report.table import Table
from experiments.running.global_state import isolated_global_state
from simcse_core.data.task_catalog import title_of
from simcse_core.errors import InputError

if TYPE_CHECKING:
    from experiments.bench.step_timing import StepTimings

DEFAULT_ROUNDS = 7
TIMES_OF_ENCODING = ("scoring_seconds", "seconds_a_sentence")


def bench_command(arguments: Arguments) -> int:
    if arguments.sets("page"):
        return _bench_page({key_of(word): word.partition("=")[2] for word in arguments.words})
    if arguments.sets("study"):
        return _bench_study(arguments)
    configs = [replace(arguments, words=words).one_config() for words in _for_each_model(arguments.words)]
    config, user_folders = configs[0]
    out = output_file(config.out)
    if len(configs) > 1 and (out or config.eval.tasks):
        raise InputError(
            "With several models, bench times only steps and writes no file. Leave out `out` and eval.tasks"
        )
    if config.eval.tasks:
        return _bench_probe(config, user_folders, out)
    rounds = config.train.max_steps if arguments.sets("train.max_steps") else None
    found = [_bench_steps(config, user_folders, out, rounds or DEFAULT_ROUNDS) for config, _ in configs]
    if len(found) > 1:
        _show_summary(found)
    return 0


def _for_each_model(words: Sequence[str]) -> list[list[str]]:
    """Return the command's words once for each model of `model.name=a,b`."""
    named = protect(last_of_each_key(words).get("model.name", "model.name=null"), may_sweep=True)
    if not is_sweep(named):
        return [list(words)]
    others = [word for word in words if key_of(word) != "model.name"]
    return [[*others, f"model.name={name}"] for name in parse(named).sweep_string_iterator()]


def _show_summary(timings: Sequence["StepTimings"]) -> None:
    from experiments.bench.loops import OURS, PEER, SAMPLED

    rows = []
    for found in (found for found in timings if PEER in found.contenders):
        ours, peer = found.contenders[OURS], found.contenders[PEER]
        ratios = [peer.times_ours, *(getattr(peer, name) / getattr(ours, name) for name in TIMES_OF_ENCODING)]
        sampled = found.contenders.get(SAMPLED)
        memory = " / ".join(f"{(timing.peak_bytes or 0) / 1e9:.1f}" for timing in (ours, peer))
        rows.append(
            [
                found.model,
                *(f"{ratio:.2f}" for ratio in ratios),
                f"{peer.times_ours / sampled.times_ours:.2f}" if sampled else "-",
                f"{found.share_of_peak:.0%}",
                memory,
            ]
        )
    header = [
        "Times as fast as the peer",
        "Step",
        "Encode a list",
        "Encode one",
        "Sampled step",
        "Share of peak",
        "GB, ours / peer",
    ]
    terminal.table(Table(header, rows))


def _show_hardware(hardware: Hardware) -> None:
    terminal.say(f"{hardware.device}: {hardware.cpu}, {hardware.threads} threads")


def _bench_steps(config: Config, user_folders: list[Path], out: Path | None, rounds: int) -> "StepTimings":
    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.bench.loops import PEER
    from experiments.bench.step_timing import time_steps
    from experiments.inputs.loader import Loader
    from simcse_core.device import matmul

    with (
        isolated_global_state(config.threads),
        Loader(user_folders) as loader,
        terminal.console.status("Loading", refresh_per_second=1) as status,
    ):
        found = time_steps(config, loader, rounds, status.update)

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
    terminal.say(
        f"A step needs {found.flops_per_step / 1e9:,.1f} GFLOP. We reach {found.share_of_peak:.0%} "
        f"of the fastest library's matrix-multiply peak. In GFLOP/s: {peaks}."
    )
    if found.hardware.matmul:
        terminal.note(f"Our large fp32 matrix products use oneDNN. {matmul.VARIABLE}={matmul.DEFAULT} turns that off.")
    if PEER not in found.contenders:
        terminal.note(f'{PEER} was not run. It is an optional extra: pip install ".[bench]"')
    if out:
        public_copy(found).write(out)
    return found


def _bench_study(arguments: Arguments) -> int:
    request = Request(arguments.words, arguments.config_dir, may_sweep=False)
    out = output_file(request.config.out)
    words = [word for word in arguments.words if key_of(word) != "out"]  # for `simcse train`
    if arguments.config_dir:
        words += ["--config-dir", str(arguments.config_dir)]

    from experiments.bench.loops import OURS, PEER
    from experiments.bench.study_timing import time_study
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
