"""The settings: their types, what each counts for, and how overrides and YAML files compose into them."""

from pathlib import Path

# Found by its path, since a user's own package could answer to the name `conf`.
CONF = Path(__file__).resolve().parents[2] / "conf"
