"""Run studies and read their results: `train` and `load` in Python, and the `simcse` command in a shell.

Each folder is a stage, and imports only the stages below it:

    cli/         the `simcse` command, and all that prints
    api.py       `train` and `load`; start reading here
    bench/       our training, timed beside other libraries'
    doctor/      the checks of a machine
    running/     the rounds of a command, its launchers, and the training of one cell
    tracking/    the copy of each run in W&B
    report/      tables, captions, charts, the page, and `Results` for Python
    analysis/    results by arm, statistics and verdicts
    planning/    from a command to its studies, arms and cells
    inputs/      loading and checking what a cell reads
    identity.py  what decides a cell's id
    records/     what is stored under `output_dir`
    config/      the settings, and what each of them counts for

A study is one table, an arm is one row of it, and a cell is one arm at one seed.
"""

import lazy_loader

# __init__.pyi lists the public names. Each loads on first use, so that `simcse --help` answers at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
