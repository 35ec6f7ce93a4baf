"""The `simcse` command. No other package prints.

`usage` lists the commands, with the keys of each and the file that has its function, such as `train_command` in
train.py. `entry` parses the command line and calls that function, with what `arguments` has read. `terminal` prints
text and tables, and `display` prints a study. `authors_flags` translates a command line of the authors' scripts.
"""

from experiments.cli.entry import main

__all__ = ["main"]
