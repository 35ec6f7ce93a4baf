"""From stored runs to numbers. Nothing here imports torch.

Training hands nothing on: its results are read back from the folders. In order: `joining` finds the study files that
make one table, and `studies` gives each table its `arms` with their finished runs. `comparing` measures the gap between
two arms, with `stats`. From those gaps, and by the rules in `decisions`, `claims` gives verdicts and `best` finds the
best arms. `rows` lays it all out for DataFrames and CSV files.
"""
