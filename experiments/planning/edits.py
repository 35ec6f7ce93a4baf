"""Which edits to our own files count for a cell."""

from pathlib import Path

from simcse_core import shipped

AUGMENTERS, METHODS = "augment/", "simcse_core/methods/"
METHODS_OF_ANY_CELL = tuple(f"{METHODS}{name}.py" for name in ("__init__", "base", "default", "losses"))


def is_of_a_plug_in(file: str) -> bool:
    return file.startswith((AUGMENTERS, METHODS)) and file not in METHODS_OF_ANY_CELL


def edits_that_count(is_augmented: bool, method_file: Path | None, has_users_code: bool) -> dict[str, str]:
    """The digest of each edited file that the cell can reach. Editing one method retrains no other."""

    def is_reached(file: str) -> bool:
        if has_users_code or not is_of_a_plug_in(file):  # their code may import any of ours
            return True
        return is_augmented if file.startswith(AUGMENTERS) else shipped.INSTALLED / file == method_file

    edits = {file: digest for file, digest in shipped.edited().items() if is_reached(file)}
    # An edited file may import one that was added.
    added = {file: digest for file, digest in shipped.added().items() if is_reached(file)}
    return edits | added if edits else {}
