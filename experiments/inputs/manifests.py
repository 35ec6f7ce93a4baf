"""Make a manifest of a recording, and tell whether a stored manifest still holds."""

from functools import reduce
from pathlib import Path

from experiments.inputs import fingerprints
from experiments.inputs.recording import Recording
from experiments.inputs.user_code import UserCode
from experiments.records.manifest import ABSENT, Manifest

WHOLE_FOLDER = "**"


class Manifests:
    def __init__(self, user_code: UserCode) -> None:
        self.user_code = user_code

    def of(self, *recordings: Recording) -> Manifest:
        """Where two recordings read one file, the later one stands."""
        return reduce(Manifest.plus, map(self._of_one, recordings), Manifest())

    def _of_one(self, recording: Recording) -> Manifest:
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
            files=dict(sorted((self.name_of(path), digest) for path, digest in files.items())),
            packages={name: fingerprints.of_package(name) for name in packages},
        )

    def changes(self, manifest: Manifest) -> dict[str, str]:
        """The present digest or version of each entry that no longer holds."""
        now = Manifest(
            files={name: self._digest_of(self._path_of(name)) for name in manifest.files},
            packages={name: fingerprints.of_package(name) for name in manifest.packages},
        )
        then = manifest.entries
        return {name: value for name, value in now.entries.items() if value != then[name]}

    def _digest_of(self, path: Path) -> str:
        if path.name == WHOLE_FOLDER:
            return fingerprints.of_folder(path.parent) or ABSENT
        if path.name.startswith("*"):
            return fingerprints.of_listing(path.parent, path.name)
        return self.user_code.digest_of(path)

    def name_of(self, path: Path) -> str:
        """Within the user's folders or their home it is relative, so that a project can move, or be a colleague's."""
        names = [
            path.relative_to(folder).as_posix() for folder in self.user_code.folders if path.is_relative_to(folder)
        ]
        if path.is_relative_to(Path.home()):
            names.append(f"~/{path.relative_to(Path.home()).as_posix()}")
        return next((name for name in names if self._path_of(name) == path), path.as_posix())

    def _path_of(self, name: str) -> Path:
        if name.startswith("~/"):
            return Path(name).expanduser()
        places = [folder / name for folder in self.user_code.folders]
        existing = (place for place in places if (place.parent if place.name.startswith("*") else place).exists())
        return next(existing, places[0])
