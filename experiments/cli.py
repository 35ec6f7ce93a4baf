"""The entry point. It imports little, so that `--help` and a mistyped key answer at once."""

import argparse
import io
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from experiments import CONF
from simcse_core.errors import DivergedError, InputError, check_choice

if TYPE_CHECKING:
    from experiments.config import Config
    from experiments.store import Store

COMMANDS = {  # what each does, and examples
    "train": (
        "run a study, a sweep or one run",
        [
            "train study=dropout scale=sample",
            "train study=augmentation scale=laptop 'seeds=[0,1]' 'arms=[none,crop10]'",
            "train scale=laptop pairs=crop pairs.rate=0.2 seed=1",
            "train -m scale=laptop dropout.p=0,0.1,0.3 seed=0,1",
            "train study=dropout scale=paper dry_run=true",
        ],
    ),
    "eval": (
        "score a model on the STS tasks",
        ["eval model.name=NAME_OR_DIR model.pooler=mean 'eval.tasks=[sts14,sickr]' out=scores.json"],
    ),
    "pairs": ("see what an augmentation does", ["pairs pairs=synonym"]),
    "status": ("list done, running, failed and missing cells", ["status outputs"]),
    "report": ("write tables, verdicts, figures and a page", ["report outputs", "report baseline=dropout.p=0.1"]),
    "log": ("send stored runs to W&B", ["log outputs wandb.project=simcse wandb.entity=my-team"]),
    "dashboard": ("build a W&B workspace for each study", ["dashboard outputs wandb.project=simcse"]),
    "bench": ("time a training step beside its peers", ["bench scale=laptop out=bench.json"]),
}
READ_A_FOLDER = ("status", "report", "log", "dashboard")


@dataclass(frozen=True)
class Invocation:
    command: str  # as it could be typed again
    arguments: list[str]
    multirun: bool = False
    config_dir: Path | None = None

    @property
    def folders(self) -> list[Path]:
        """Where the user's own Python files are looked for."""
        configs = [self.config_dir.resolve(), self.config_dir.resolve().parent] if self.config_dir else []
        return list(dict.fromkeys([Path.cwd(), *configs]))

    def overrides(self) -> list[str]:
        from experiments.compose import protect_path

        return [protect_path(argument, self.multirun) for argument in self.arguments]

    def single_config(self) -> "Config":
        from experiments.compose import Composer, parse

        for override in self.overrides():
            if parse(override).is_sweep_override():
                raise InputError(f"{override} is a sweep, which only `simcse train -m` runs. For a list, write [a,b]")
        return Composer(self.config_dir).compose(self.overrides()).config

    def store(self, *keys: str) -> tuple["Store", dict[str, str]]:
        """For a command that reads a folder: that folder, and the values given for the keys that it takes."""
        from experiments.store import Store

        folders, options = [], {}
        for argument in self.arguments:
            key, equals, value = argument.partition("=")
            if not equals or key == "output_dir" or Path(argument).is_dir():
                folders.append(value if key == "output_dir" else argument)
            else:
                check_choice("A key", key, ["output_dir", *keys])
                options[key] = value
        if len(folders) > 1:
            raise InputError(f"Give one folder, not {shlex.join(folders)}")
        store = Store(folders[0] if folders else "outputs")
        if not store.studies():
            raise InputError(f"{store.root} holds no studies. Give the output_dir of a `simcse train` command")
        return store, options


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`")


def _parser(command: str) -> _Parser:
    summary, examples = COMMANDS[command]
    epilog = "examples:\n" + "".join(f"  simcse {example}\n" for example in examples)
    if command not in READ_A_FOLDER:
        groups = sorted({path.parent for path in CONF.glob("*/*.yaml")})
        epilog += "\nchoices:\n" + "".join(
            f"  {group.name}={', '.join(sorted(path.stem for path in group.glob('*.yaml')))}\n" for group in groups
        )
        settings = (CONF / "config.yaml").read_text().partition("\n\n")[2].partition("\nhydra:")[0]
        epilog += "\nkeys and defaults (nested keys take a dot, as in dropout.p=0.2):\n"
        epilog += "".join(f"  {line}\n" for line in settings.splitlines() if line)
    parser = _Parser(f"simcse {command}", None, summary, epilog, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("arguments", nargs="*", metavar="DIR" if command in READ_A_FOLDER else "key=value")
    if command == "train":
        parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    if command not in READ_A_FOLDER:
        parser.add_argument(
            "-cd", "--config-dir", type=Path, metavar="DIR", help="a folder with your own study/ and pairs/"
        )
    return parser


def _overview() -> str:
    commands = "".join(f"  {name:<10}{summary}\n" for name, (summary, _) in COMMANDS.items())
    return (
        "usage: simcse COMMAND [key=value ...]\n\nRegenerate the ablations of the SimCSE paper.\n\n"
        f"commands:\n{commands}\nStart with: simcse train study=dropout scale=sample\n"
        "`simcse COMMAND --help` lists the choices and keys, and `simcse --version` gives the release."
    )


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks ± still gets its table
        sys.stdout.reconfigure(errors="replace")
    if not argv or argv[0] in ("-h", "--help"):
        print(_overview())
        return 0
    if argv == ["--version"]:
        from importlib.metadata import version

        print("simcse-ablations", version("simcse-ablations"))
        return 0
    try:
        if argv[0] not in COMMANDS:
            raise InputError(f"There is no command {argv[0]!r}. Choose from: {', '.join(COMMANDS)}")
        invocation = Invocation(shlex.join(["simcse", *argv]), **vars(_parser(argv[0]).parse_intermixed_args(argv[1:])))
        import_module("experiments.terminal").silence_libraries()
        return import_module(f"experiments.commands.{argv[0]}").run(invocation)
    except (InputError, DivergedError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print("Stopped." + " The same command continues from here." * (argv[0] == "train"), file=sys.stderr)
        return getattr(stop, "exit_code", 130)
