"""The settings: their types, their roles, and how overrides and YAML files compose into them.

`compose` turns overrides into the `Config` of `schema`, and a study's file into the `StudySpec` of `specs`. `keys` says
what each key counts for. `descriptions` reads the comments in conf/, from which `reference` writes docs/settings.md.
"""

from pathlib import Path

# Found by its path, since a user's own package could answer to the name `conf`.
CONF = Path(__file__).resolve().parents[2] / "conf"


def trial_studies() -> list[str]:
    """Return the names of the built-in studies that say `trial: true`: our own trials, not tables of the paper."""
    files = sorted(CONF.glob("study/*.yaml"))
    return [file.stem for file in files if "trial: true" in file.read_text(encoding="utf-8").splitlines()]
