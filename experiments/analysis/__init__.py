"""From stored runs to numbers. Nothing here imports torch.

Training passes nothing to this stage, which reads all results back from the run folders. In order:

1. `joining` finds the study files that make one table, and `studies` gives each table its `arms` and their runs.
2. `scores` reads a run's numbers.
3. `comparing` measures the gap between two arms, with the `bootstrap` and `stats`.
4. By the rules in `decisions`, `claims` gives `verdicts` and their `sentences`, and `best` finds the best arms.
5. `rows` lays it all out for DataFrames and CSV files.
"""
