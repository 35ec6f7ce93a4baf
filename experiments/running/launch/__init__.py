"""Run jobs and yield their outcomes: in this process, in workers, or on a cluster."""
