"""The `simcse` command: configuration, runs, sweeps, the run store and W&B."""

from pathlib import Path

# By path: a user's own `conf` package could answer to the name.
CONF = Path(__file__).resolve().parents[1] / "conf"
