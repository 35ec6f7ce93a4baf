"""The entry point. It imports little, so that `--help` answers at once."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from experiments.cli import authors_flags, usage
from experiments.running import process_setup
from experiments.running.cell import signals
from simcse_core.errors import DivergedError, InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks ± still gets its table
        sys.stdout.reconfigure(errors="replace")
    with process_setup.ignoring_broken_pipes():
        try:
            return _run(argv)
        except (InputError, DivergedError) as error:
            print(f"Error: {error}", file=sys.stderr)
            return 2
        except OSError as error:
            if isinstance(error, BrokenPipeError) or not error.strerror:
                raise
            print(f"Error: {error.filename or 'A file cannot be used'}: {error.strerror}", file=sys.stderr)
            return 2
        except KeyboardInterrupt as stop:
            can_resume = argv[:1] == ["train"]
            print("Stopped. The same command continues from here." if can_resume else "Stopped.", file=sys.stderr)
            return stop.exit_code if isinstance(stop, signals.Stopped) else 130


def _run(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        print(usage.overview())
        return 0
    if argv == ["--version"]:
        from importlib.metadata import version

        print("simcse-ablations", version("simcse-ablations"))
        return 0
    command, *rest = argv
    if command not in usage.COMMANDS:
        raise InputError(f"There is no command {command!r}. Choose from: {', '.join(usage.COMMANDS)}")
    if command in ("train", "eval") and authors_flags.are_used(rest):
        print(authors_flags.translate(command, rest), file=sys.stderr)
        return 2
    parsed = usage.parser(command).parse_intermixed_args(rest)  # which prints the help and exits, if asked to

    from experiments.cli import arguments, terminal

    process_setup.configure()
    with signals.handling_allowed(), terminal.showing_the_log():
        module = import_module(f"experiments.cli.{usage.COMMANDS[command].module}")
        return getattr(module, f"{command}_command")(arguments.read(command, parsed))
