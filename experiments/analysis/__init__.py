"""From stored runs to numbers. Nothing here imports torch.

Training hands nothing on: its results are read back from the folders. In order: `joining` finds the study files that
make one table, `studies` gives each table its `arms` with their finished runs, `claims` judges the differences between
arms with `stats`, and `rows` lays it all out for DataFrames and CSV files.
"""
