"""Train the cells.

A `session` prepares a command's studies and gives their jobs to the `launcher`, which runs them here, in our own
`pool` of processes, or in the `workers` of one of Hydra's plugins (`hydra_launch`, `submitted`, `slurm`).
Wherever it runs, a job goes to the `runner`, which locks its folder and then reuses the cell or starts its `training`.

`search` and `estimate` use a session for Optuna and for a dry run. `model_scores` scores a model without training it.
"""
