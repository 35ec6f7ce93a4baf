"""Make a manifest of a recording, and tell whether a stored manifest still holds."""

from functools import reduce
from pathlib import Path

from experiments.inputs.plug_ins import fingerprints
from experiments.inputs.plug_ins.recording import Recording
from experiments.inputs.plug_ins.user_code import UserCode
from experiments.records.manifest import ABSENT, Manifest

WHOLE_FOLDER = "**"


def of(user_code: UserCode, *recordings: Recording) -> Manifest:
    """Make one manifest of the recordings. Where two read the same file, the later digest is kept."""
    return reduce(Manifest.plus, (_of_one(user_code, recording) for recording in recordings), Manifest())


def _of_one(user_code: UserCode, recording: Recording) -> Manifest:
    written = recording.written
    recording.take_in_what_children_read()
    for path in recording.may_be_written:
        if fingerprints.of_file(path) != recording.opened[path]:
            written.add(path)
    read = recording.opened | recording.modules
    left_out = written | recording.in_identity
    files = {path: digest for path, digest in read.items() if path not in left_out}
    # A folder that the code writes in, or that has changed meanwhile, is no input as a whole.
    outputs = {folder for path in written for folder in path.parents}
    for folder in recording.listed - {path.parent for path in written}:
        # Other kinds of file may come and go there, as outputs do in the working folder.
        for suffix in {path.suffix for path in recording.opened if path.parent == folder} or {""}:
            files[folder / f"*{suffix}"] = fingerprints.of_listing(folder, f"*{suffix}")
    for folder, digest in recording.named_folders.items():
        if folder not in outputs and digest == fingerprints.of_folder(folder):
            files[folder / WHOLE_FOLDER] = digest
    packages = sorted({package for module in recording.imported for package in fingerprints.packages_of(module)})
    return Manifest(
        files=dict(sorted((name_of(user_code, path), digest) for path, digest in files.items())),
        packages={name: fingerprints.of_package(name) for name in packages},
    )


def changes(user_code: UserCode, manifest: Manifest) -> dict[str, str]:
    """Return the present digest or version of each entry that no longer holds."""
    now = Manifest(
        files={name: _digest_of(user_code, _path_of(user_code, name)) for name in manifest.files},
        packages={name: fingerprints.of_package(name) for name in manifest.packages},
    )
    then = manifest.entries
    return {name: value for name, value in now.entries.items() if value != then[name]}


def _digest_of(user_code: UserCode, path: Path) -> str:
    if path.name == WHOLE_FOLDER:
        return fingerprints.of_folder(path.parent) or ABSENT
    if path.name.startswith("*"):
        return fingerprints.of_listing(path.parent, path.name)
    return user_code.digest_of(path)


def name_of(user_code: UserCode, path: Path) -> str:
    """Name a file relative to the user's folders or home, so that a project can move, or be a colleague's."""
    names = [path.relative_to(folder).as_posix() for folder in user_code.folders if path.is_relative_to(folder)]
    if path.is_relative_to(Path.home()):
        names.append(f"~/{path.relative_to(Path.home()).as_posix()}")
    return next((name for name in names if _path_of(user_code, name) == path), path.as_posix())


def _path_of(user_code: UserCode, name: str) -> Path:
    if name.startswith("~/"):
        return Path(name).expanduser()
    places = [folder / name for folder in user_code.folders]
    existing = (place for place in places if (place.parent if place.name.startswith("*") else place).exists())
    return next(existing, places[0])
