"""Train the cells.

`rounds.py` is the loop: it asks what to run next, runs that, and repeats. A round's studies are checked and stored by
the `session`, and their jobs go to a launcher (`launch/`). Wherever a job runs, `cell/` takes it to its run folder.

`optuna_search` proposes the rounds of a search, and `estimate` answers a dry run. `model_scores` scores a model without
training it.
"""
