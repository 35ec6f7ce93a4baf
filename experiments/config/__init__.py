"""The settings: their types, what each counts for, and how overrides and YAML files compose into them."""

from pathlib import Path

# Found by its path, since a user's own package could answer to the name `conf`.
CONF = Path(__file__).resolve().parents[2] / "conf"


def trial_studies() -> list[str]:
    """Return the names of the built-in studies that say `trial: true`: our own trials, not tables of the paper."""
    files = sorted(CONF.glob("study/*.yaml"))
    return [file.stem for file in files if "trial: true" in file.read_text(encoding="utf-8").splitlines()]
