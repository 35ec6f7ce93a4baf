"""The `simcse` command, and all that prints.

`entry` reads the command line and calls `run` in the file that has the command's name, such as train.py. The other
files serve them all: `usage` has the help, `arguments` sorts the words, and `terminal` and `display` print.
"""

from experiments.cli.entry import main

__all__ = ["main"]
