"""`simcse bench`: our step beside a plain transformers loop and sentence-transformers' trainer."""

from experiments import terminal
from experiments.cli import Invocation
from experiments.compose import key_of
from experiments.store import output_file, write_record
from simcse_core.data.tasks import title_of

ROUNDS = 7


def run(invocation: Invocation) -> int:
    config = invocation.single_config()
    out = output_file(config.out)
    rounds = config.train.max_steps if "train.max_steps" in map(key_of, invocation.arguments) else None

    from experiments.bench.contenders import PEER
    from experiments.bench.race import race
    from experiments.inputs import Inputs
    from experiments.launch import prepare_process

    prepare_process(config.threads)
    with terminal.console.status("Loading", refresh_per_second=1) as status:
        found = race(config, Inputs(invocation.folders), rounds or ROUNDS, status.update)

    hardware = found["hardware"]
    terminal.say(f"{found['model']}, {found['precision']}, batch {found['batch_size']}", "bold")
    terminal.say(
        f"{found['corpus']}, {found['mean_tokens']:.1f} tokens a sentence; medians of {rounds or ROUNDS} rounds"
    )
    terminal.say(f"{hardware['device']}: {hardware['cpu']}, {hardware['threads']} threads")
    rows = [
        [
            name,
            f"{row['seconds_per_step']:.3f}",
            f"{row['times_ours']:.2f}",
            f"{row['peak_bytes'] / 1e9:.2f}" if row["peak_bytes"] else "-",
            f"{row['scoring_seconds']:.2f}" if row["scoring_seconds"] else "-",
        ]
        for name, row in found["contenders"].items()
    ]
    terminal.table(["Loop", "s a step", "x ours", "Peak GB", f"s to score {title_of(found['dev_set'])}"], rows)
    terminal.say(
        f"A step needs {found['flops_per_step'] / 1e9:,.1f} GFLOP. We reach {found['share_of_peak']:.0%} "
        f"of the matrix-multiply peak, {found['matmul_peak'] / 1e9:,.0f} GFLOP/s."
    )
    if PEER not in found["contenders"]:
        terminal.note(f'{PEER} was not run. It is an optional extra: pip install ".[bench]"')
    if out:
        write_record(out, found)
    return 0
