"""The commands, their flags and their help."""

import argparse
from pathlib import Path
from typing import NamedTuple, NoReturn

from experiments.config import CONF, trial_studies
from simcse_core.errors import InputError


class Command(NamedTuple):
    module: str  # the file of this folder that has the function NAME_command
    summary: str
    examples: list[str]
    reads_folders: bool = False  # it takes the `output_dir` of earlier commands, and none of the config's keys
    details: str = ""


COMMANDS = {
    "train": Command(
        "train",
        "run a study, a sweep or one run",
        [
            "train study=dropout scale=sample",
            "train study=augmentation scale=laptop 'seeds=[0,1]' 'arms=[none,crop10]'",
            "train scale=laptop pairs=crop pairs.rate=0.2 seed=1",
            "train -m scale=laptop dropout.p=0,0.1,0.3 seed=0,1",
            "train study=dropout scale=paper dry_run=true",
        ],
    ),
    "eval": Command(
        "eval",
        "score a model on the standard tasks, or on your own",
        ["eval model.name=NAME_OR_DIR model.pooler=mean 'eval.tasks=[sts14,sickr]' out=scores.json"],
    ),
    "pairs": Command("checks", "see what an augmentation does", ["pairs pairs=synonym"]),
    "doctor": Command(
        "checks",
        "check that this machine can train, and say what to mend",
        ["doctor", "doctor scale=paper precision=bf16"],
    ),
    "fetch": Command(
        "train", "download all that a study needs, for machines with no network", ["fetch study=augmentation"]
    ),
    "status": Command(
        "listings", "list done, running, failed and missing cells", ["status outputs"], reads_folders=True
    ),
    "runs": Command(
        "listings",
        "list finished runs, best first",
        ["runs", "runs outputs dropout.p=0.1 'alignment<2' top=5", "runs format=json", "runs out=runs.csv"],
        reads_folders=True,
        details="filters:\n"
        "  KEY=A, KEY=A,B, KEY!=A, 'KEY>1', 'KEY<=1', on a score, a setting, study, arm or seed\n"
        "keys:\n"
        "  top=N            only the first N\n"
        "  format=csv|json  every column, on the standard output\n"
        "  out=FILE         the same, in a .csv or .json file\n",
    ),
    "report": Command(
        "reports",
        "write tables, verdicts, figures and a page",
        ["report outputs", "report outputs theirs", "report baseline=dropout.p=0.1"],
        reads_folders=True,
        details="With several folders, one report on them all is written into the first.\n",
    ),
    "table": Command(
        "reports",
        "lay a sweep's scores out by its keys",
        ["table rows=dropout.p columns=train.lr", "table rows=dropout.p metric=dev,alignment seed=0 out=table.tex"],
        reads_folders=True,
        details="keys:\n"
        "  study=NAME       which table, if the folders have several with those keys\n"
        "  rows=KEY,...     the settings down the side; also arm or seed\n"
        "  columns=KEY,...  those across the top\n"
        "  metric=NAME,...  dev (the default), last, alignment, uniformity, a task or avg; several go across the top\n"
        "  out=FILE         write it as .tex, .md or .csv\n"
        "Any other KEY=VALUE keeps only the arms or seeds that have it.\n",
    ),
    "paper": Command(
        "reports",
        "write every table and figure for a paper, with a main.tex",
        ["paper outputs out=replication"],
        reads_folders=True,
        details="keys:\n  out=DIR          by default paper/ in the first folder\n  study=NAME,...   only these\n",
    ),
    "clean": Command(
        "clean",
        "show what takes the space, and remove what you name",
        ["clean outputs", "clean outputs remove=checkpoints,models", "clean outputs slim=to-share"],
        reads_folders=True,
        details="keys:\n"
        "  remove=KIND,...  checkpoints, models or failed (cells); without it, nothing is removed\n"
        "  slim=DIR         copy what the tables need, with no weights, to another folder\n",
    ),
    "log": Command(
        "upload",
        "send stored runs to W&B",
        ["log outputs wandb.project=simcse wandb.entity=my-team"],
        reads_folders=True,
    ),
    "dashboard": Command(
        "upload", "build a W&B workspace for each study", ["dashboard outputs wandb.project=simcse"], reads_folders=True
    ),
    "bench": Command(
        "bench",
        "time a step, a whole study or the probe, beside their peers",
        [
            "bench scale=laptop out=bench.json",
            "bench study=dropout scale=laptop seed=0 out=table.json",
            "bench scale=laptop 'eval.tasks=[cr_dev]' out=probe.json",
        ],
    ),
}


def overview() -> str:
    commands = "".join(f"  {name:<10}{command.summary}\n" for name, command in COMMANDS.items())
    return (
        "usage: simcse COMMAND [key=value ...]\n\nRegenerate the ablations of the SimCSE paper.\n\n"
        f"commands:\n{commands}\n"
        "A study is one table, an arm is one row of it, and a cell is one arm at one seed.\n"
        "Start with: simcse train study=dropout scale=sample\n"
        "`simcse COMMAND --help` lists the choices and keys, and `simcse --version` gives the release."
    )


class ParserThatRaises(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`")


def parser(name: str) -> argparse.ArgumentParser:
    command = COMMANDS[name]
    examples = "examples:\n" + "".join(f"  simcse {example}\n" for example in command.examples)
    details = command.details if command.reads_folders else _choices_and_keys()
    made = ParserThatRaises(
        prog=f"simcse {name}",
        description=command.summary,
        epilog=f"{examples}\n{details}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    made.add_argument("words", nargs="*", metavar="DIR" if command.reads_folders else "key=value")
    if name in ("train", "fetch"):
        made.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    if name == "report":
        made.add_argument("--watch", action="store_true", help="keep the page current while cells train, until Ctrl-C")
    if not command.reads_folders:
        made.add_argument(
            "-cd", "--config-dir", type=Path, metavar="DIR", help="a folder with your own method/, pairs/ and study/"
        )
    return made


def _choices_and_keys() -> str:
    lines = ["choices:"]
    for group in sorted({path.parent for path in CONF.glob("*/*.yaml")}):
        apart = trial_studies() if group.name == "study" else []
        lines.append(f"  {group.name}={', '.join(sorted({path.stem for path in group.glob('*.yaml')} - {*apart}))}")
    lines += ["", "our own trials, which are not tables of the paper:", f"  study={', '.join(trial_studies())}"]
    _defaults_list, _, rest = (CONF / "config.yaml").read_text(encoding="utf-8").partition("\n\n")
    settings, _, _hydras_own = rest.partition("\nhydra:")
    lines += ["", "keys and defaults (nested keys take a dot, as in dropout.p=0.2):"]
    return "\n".join([*lines, *(f"  {line}" for line in settings.splitlines() if line)])
