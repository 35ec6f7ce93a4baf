"""Read training text and scoring tasks, in two steps.

1. `rows/` turns the bytes of a file, a folder or a Hub data set into rows of text.
2. `corpus` and `supervised` turn rows into a corpus to train on. The `*_tasks` modules turn rows into a task to score.
"""
