"""Run jobs and yield their outcomes: in this process, in worker processes, or on a cluster.

`launcher.py` has the interface, and says how to add a launcher. `choice.py` picks the launcher for a command, and
`dispatch.py` runs jobs under it. The launchers are `in_process`, `pool`, `torchrun`, `joblib`, `submitit_local`,
`slurm` and `hydra_plugin`.
"""
