"""`simcse doctor`: check this machine, with BERT-tiny unless the command names a scale or a model."""

import shlex
from collections import Counter

from experiments.cli import terminal
from experiments.cli.arguments import Arguments
from experiments.config.overrides import key_of
from experiments.planning.request import Request
from experiments.running.global_state import isolated_global_state

COLOURS = {"ok": "", "warning": "yellow", "failed": "red", "skipped": "dim"}


def run(arguments: Arguments) -> int:
    words = arguments.words if "scale" in map(key_of, arguments.words) else ["scale=laptop", *arguments.words]
    request = Request(words, arguments.config_dir, may_sweep=False)

    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.doctor import examine
    from experiments.doctor.findings import bug_report

    findings = {}
    with isolated_global_state(request.config.threads):
        for name, finding in examine(request):
            terminal.say(f"{finding.state:<8} {name:<10} {finding.text}", COLOURS[finding.state])
            findings[name] = finding
    terminal.say("\nFor a bug report, paste this:", "bold")
    terminal.say(bug_report(shlex.join(["simcse", "doctor", *arguments.words]), findings))
    counts = Counter(finding.state for finding in findings.values())
    terminal.say(f"Failed: {counts['failed']}. Warnings: {counts['warning']}.", "bold")
    return 1 if counts["failed"] else 0
