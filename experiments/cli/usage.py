"""The table of commands, with the keys that each one takes. The help and the check of a command line both read it."""

import argparse
import shutil
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

from experiments.config import trial_studies
from experiments.config.descriptions import choices_of, read_choice, settings
from simcse_core.errors import InputError

EVERY_KEY = "*"
WIDEST_HELP, KEY_COLUMN = 120, 30  # characters


@dataclass(frozen=True)
class Command:
    module: str  # the file of this package that defines the function NAME_command
    summary: str
    examples: list[str]
    details: str = ""
    keys: tuple[str, ...] = ()  # patterns of the keys of conf/ that it takes
    except_keys: tuple[str, ...] = ()  # keys that those patterns match, and that it does not take
    takes_keys_of_train: bool = False  # as well as its own `keys`; the help refers to them without listing them
    reads_folders: bool = False  # whether its arguments name the `output_dir` of earlier commands
    options: Mapping[str, str] = field(default_factory=dict)  # descriptions of keys that are not in conf/, by KEY=FORM
    takes_filters: bool = False  # whether any other KEY=VALUE is a filter
    sides: tuple[str, ...] = ()  # the names of the words that it takes beside its folders, such as A and B

    def lists(self, key: str) -> bool:
        """Return whether the help of this command lists this key of conf/."""
        return key not in self.except_keys and any(fnmatchcase(key, pattern) for pattern in self.keys)

    def takes(self, key: str) -> bool:
        return (
            self.lists(key) or key in self._option_keys or (self.takes_keys_of_train and COMMANDS["train"].takes(key))
        )

    @property
    def named_keys(self) -> list[str]:
        """The options, and the keys of conf/config.yaml that the help lists."""
        return [*self._option_keys, *(setting.key for setting in settings() if self.lists(setting.key))]

    @property
    def _option_keys(self) -> list[str]:
        return [option.partition("=")[0] for option in self.options]


MODEL_SOURCE_KEYS = ("model.name", "model.revision", "model.trust_remote_code")
WANDB_KEYS = ("wandb.mode", "wandb.project", "wandb.entity")

COMMANDS = {
    "train": Command(
        module="train",
        summary="run a study, a sweep or one run",
        examples=[
            "train study=dropout scale=sample",
            "train study=augmentation scale=laptop 'seeds=[0,1]' 'arms=[none,crop10]'",
            "train scale=laptop pairs=crop pairs.rate=0.2 seed=1",
            "train -m scale=laptop dropout.p=0,0.1,0.3 seed=0,1",
            "train study=dropout scale=paper dry_run=true",
        ],
        details="Hydra's own keys choose where cells run and how a sweep searches, as in hydra/launcher=submitit_slurm "
        "or hydra/sweeper=optuna.",
        keys=(EVERY_KEY,),
        except_keys=("out",),
    ),
    "eval": Command(
        module="eval",
        summary="score a model on the standard tasks, or on your own",
        examples=["eval model.name=NAME_OR_DIR model.pooler=mean 'eval.tasks=[sts14,sickr]' out=scores.json"],
        details="Without eval.tasks, it scores STS-B dev and the seven STS test sets, or else the data.dev that you "
        "name. Whitening and a flow must be fitted: use `simcse train loss.objective=none post.kind=whitening`.",
        keys=(
            *("method", "scale", *MODEL_SOURCE_KEYS, "model.pooler", "model.head", "model.*template", "model.fast"),
            *("eval.tasks", "data.dir", "data.encoding", "data.dev*", "data.test", "out", "device", "threads"),
        ),
    ),
    "pairs": Command(
        module="checks",
        summary="show the pairs that a run would start with",
        examples=["pairs pairs=synonym"],
        details="Unless you name other data, it reads the sample in the package.",
        keys=(
            *("pairs", "pairs.*", "method", "method.*", "scale", "preset", "seed"),
            *(*MODEL_SOURCE_KEYS, "model.masked_lm", "train.max_length", "data.*", "device"),
        ),
        except_keys=("data.dev", "data.dev_scale", "data.dev_threshold", "data.dev_columns", "data.test"),
    ),
    "doctor": Command(
        module="checks",
        summary="check that this machine can train, and say what to fix",
        examples=["doctor", "doctor scale=paper precision=bf16"],
        details="It checks scale=laptop, unless you name another scale. It exits with 1 if a check fails.",
        takes_keys_of_train=True,
    ),
    "fetch": Command(
        module="train",
        summary="download all that a study needs, for machines with no network",
        examples=["fetch study=augmentation"],
        details="Give it the arguments of the `simcse train` command that you will run. Nothing is trained.",
        takes_keys_of_train=True,
    ),
    "status": Command(
        module="listings",
        summary="list done, running, failed and missing cells",
        examples=["status outputs"],
        reads_folders=True,
    ),
    "runs": Command(
        module="listings",
        summary="list finished runs, best first",
        examples=["runs", "runs outputs dropout.p=0.1 'alignment<2' top=5", "runs format=json", "runs out=runs.csv"],
        details="To filter by a score, a setting, study, arm or seed, write KEY=A, KEY=A,B, KEY!=A, 'KEY>1' or "
        "'KEY<=1'.",
        reads_folders=True,
        options={
            "top=N": "List only the first N runs.",
            "format=csv|json": "Print every column in this format.",
            "out=FILE": "Write every column to a .csv or .json file.",
        },
        takes_filters=True,
    ),
    "report": Command(
        module="reports",
        summary="write tables, verdicts, figures and a page",
        examples=["report outputs", "report outputs theirs", "report baseline=dropout.p=0.1"],
        details="With several folders, one report on them all is written into the first.",
        reads_folders=True,
        options={"baseline=ARM": "The arm that the others are judged against, or `untrained`, until you give `null`."},
    ),
    "table": Command(
        module="reports",
        summary="lay scores out by their keys, or against a baseline",
        examples=[
            "table rows=dropout.p columns=train.lr",
            "table rows=dropout.p metric=dev,alignment seed=0 out=table.tex",
            "table baseline=dropout.p=0.1 out=ablation.tex",
        ],
        details="Any other KEY=VALUE keeps only the arms or seeds that have it. If several studies have these keys, "
        "choose one with study=NAME.",
        reads_folders=True,
        options={
            "rows=KEY,...": "The settings down the side of the table. `arm` and `seed` count as settings.",
            "columns=KEY,...": "The settings across the top.",
            "metric=NAME,...": "`dev` (the default), `last`, `alignment`, `uniformity`, a task, `avg` or `cost`. "
            "Several metrics go across the top.",
            "baseline=ARM": "Make an ablation table instead: each arm's difference from this one, and its cost.",
            "out=FILE": "Write the table to a .tex, .md or .csv file.",
        },
        takes_filters=True,
    ),
    "compare": Command(
        module="compare",
        summary="show where two arms or two runs differ",
        examples=[
            "compare dropout.p=0.1 dropout.p=0",
            "compare dropout.p=0.1 untrained outputs top=20 items=items.csv",
        ],
        details="A and B are each an arm, by its name or its settings, or `untrained`, or a run: its cell's id, its "
        "folder, or 'ARM seed=N'. Only the items' text and `subset` need the data.",
        reads_folders=True,
        sides=("A", "B"),
        options={
            "study=NAME,...": "The study, if several have these arms.",
            "on=SET": "`dev` or a test set; by default the set that the verdicts use.",
            "at=best|last": "On dev, the selected checkpoint (the default) or the last step.",
            "subset=COLUMN": "Also slice by this column of your own file.",
            "data=PATH": "The set's file or folder, if it has moved since training.",
            "top=N": "Show the N items that gained most, and the N that lost most; by default 5.",
            "out=FILE": "Write the slices to a .tex, .md or .csv file.",
            "items=FILE": "Write those items, with their text, to such a file.",
        },
    ),
    "paper": Command(
        module="reports",
        summary="write the tables, figures and appendix of a paper",
        examples=["paper outputs out=draft 'title=Cropping for short questions'"],
        reads_folders=True,
        options={
            "out=DIR": "The folder to write; by default paper/ in the first folder.",
            "study=NAME,...": "Include only these studies.",
            "title=TEXT": "The title of the PDF; by default the study's, if there is only one.",
        },
    ),
    "clean": Command(
        module="clean",
        summary="show what takes the space, and remove what you name",
        examples=["clean outputs", "clean outputs remove=checkpoints,models", "clean outputs slim=to-share"],
        reads_folders=True,
        options={
            "remove=KIND,...": "`checkpoints`, `models`, or `failed` for the files of failed cells. Without this key, "
            "nothing is removed.",
            "slim=DIR": "Copy what the tables need, with no weights, to this folder.",
        },
    ),
    "log": Command(
        module="upload",
        summary="send stored runs to W&B",
        examples=["log outputs wandb.project=simcse wandb.entity=my-team"],
        keys=WANDB_KEYS,
        reads_folders=True,
    ),
    "dashboard": Command(
        module="upload",
        summary="build a W&B workspace for each study",
        examples=["dashboard outputs wandb.project=simcse"],
        keys=WANDB_KEYS,
        reads_folders=True,
    ),
    "bench": Command(
        module="bench",
        summary="time our code beside other implementations",
        examples=[
            "bench scale=laptop out=bench.json",
            "bench work=encode,search model.name=NAME_OR_DIR",
            "bench study=dropout scale=laptop seed=0 out=table.json",
            "bench scale=laptop 'eval.tasks=[cr_dev]' out=probe.json",
        ],
        details="By default it times encoding, and training steps with the settings that you give. "
        "train.max_steps sets how many steps. With study=NAME it times that whole study, "
        "and with eval.tasks the probe on those classification tasks.",
        keys=("out",),
        options={
            "work=A,B": "Make one table of these kinds of work: all, or any of step, sampled, larger, options, pairs, "
            "methods, encode, long, search, tasks and commands. model.name=A,B replaces the table's own models.",
            "page=DIR": "Time the page in a browser instead, with this folder's studies repeated to 3,000 runs.",
        },
        takes_keys_of_train=True,
    ),
}


def overview() -> str:
    commands = "".join(f"  {name:<10}{command.summary}\n" for name, command in COMMANDS.items())
    return (
        "usage: simcse COMMAND [key=value ...]\n\nRegenerate the ablations of the SimCSE paper.\n\n"
        f"commands:\n{commands}\n"
        "A study is one table, an arm is one row of it, and a cell is one arm at one seed.\n"
        "Start with: simcse train study=dropout scale=sample\n"
        "`simcse COMMAND --help` lists a command's keys, and `simcse --version` gives the release."
    )


class Parser(argparse.ArgumentParser):
    """Raises `InputError` for a mistake, and adds the command's examples and keys to argparse's help."""

    def __init__(self, name: str) -> None:
        self.command = COMMANDS[name]
        super().__init__(prog=f"simcse {name}", description=self.command.summary)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`")

    def format_help(self) -> str:
        return "\n\n".join([super().format_help().rstrip(), *_help_sections(self.command)]) + "\n"


def parser(name: str) -> Parser:
    made = Parser(name)
    if made.command.sides:
        made.usage = f"%(prog)s [-h] {' '.join(made.command.sides)} [DIR ...]"
    if made.command.reads_folders:
        made.add_argument(
            "words", nargs="*", metavar="DIR", help="the output_dir of earlier commands; by default outputs"
        )
    else:
        made.add_argument("words", nargs="*", metavar="key=value", help="a setting")
        made.add_argument(
            "-cd", "--config-dir", type=Path, metavar="DIR", help="a folder with your method/, pairs/, study/ or task/"
        )
    if name in ("train", "fetch"):
        made.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    if name == "report":
        made.add_argument("--watch", action="store_true", help="keep the page current while cells train, until Ctrl-C")
    return made


def _help_sections(command: Command) -> list[str]:
    sections = ["examples:\n" + "\n".join(f"  simcse {example}" for example in command.examples)]
    if command.details:
        sections.append(_wrapped(command.details))
    if keys := [*command.options.items(), *_described_keys(command)]:
        sections.append(_listing("keys:", keys))
    if of_choices := _keys_of_choices(command):
        sections.append(_listing("keys that only some choices have:", of_choices))
    if command.lists("study"):
        trials = [("study=", ", ".join(trial_studies()))]
        sections.append(_listing("our own trials, which are not tables of the paper:", trials))
    if command.takes_keys_of_train:
        sections.append("It takes the keys that `simcse train --help` lists.")
    return sections


def _described_keys(command: Command) -> list[tuple[str, str]]:
    """Return `key=default` and the description of each key. A group's description ends with its choices."""
    described = []
    for key, default, description, _ in settings():
        if command.lists(key):
            if choices := [name for name in choices_of(key) if key != "study" or name not in trial_studies()]:
                description += f" Choose from: {', '.join(choices)}."
            described.append((f"{key}={default}", description))
    return described


def _keys_of_choices(command: Command) -> list[tuple[str, str]]:
    return [
        (f"{group}={name}", ", ".join(f"{setting.key}={setting.value}" for setting in own))
        for group in ("pairs", "method")
        for name in choices_of(group)
        if (own := [setting for setting in read_choice(group, name).own_settings if command.lists(setting.key)])
    ]


def _listing(title: str, entries: Iterable[tuple[str, str]]) -> str:
    """Lay names and their texts out in two columns. A name that is too long for its column gets a line of its own."""
    lines = [title]
    for name, text in entries:
        first = f"  {name}  ".ljust(KEY_COLUMN)
        if len(first) > KEY_COLUMN:
            lines.append(first.rstrip())
            first = " " * KEY_COLUMN
        lines.append(_wrapped(text.replace("`", ""), first, " " * KEY_COLUMN))
    return "\n".join(lines)


def _wrapped(text: str, first_indent: str = "", indent: str = "") -> str:
    width = min(max(shutil.get_terminal_size().columns, 2 * KEY_COLUMN), WIDEST_HELP)
    return textwrap.fill(text, width, initial_indent=first_indent, subsequent_indent=indent, break_on_hyphens=False)
