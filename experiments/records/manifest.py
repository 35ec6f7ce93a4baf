"""A manifest lists what a run's plug-ins really read. A stored run is reused only while all of that is unchanged."""

from pydantic import Field

from experiments.records.base import Part, is_empty

ABSENT = "absent"  # in place of a digest or a version


class Manifest(Part):
    # A digest for each module of the user's that was loaded and each file that was opened. A name that ends in "*.txt"
    # or "*" stands for the names in a folder that was listed, and one that ends in "**" for a folder's whole content.
    files: dict[str, str] = Field(default_factory=dict, exclude_if=is_empty)
    packages: dict[str, str] = Field(default_factory=dict, exclude_if=is_empty)  # the version of each one imported
    # The run was begun by a release that kept no manifests, so this lists what was there when it was first reused.
    adopted: bool = Field(default=False, exclude_if=is_empty)

    @property
    def entries(self) -> dict[str, str]:
        return self.files | {f"the package {name}": version for name, version in self.packages.items()}

    def plus(self, later: "Manifest") -> "Manifest":
        files, packages = self.files | later.files, self.packages | later.packages
        return Manifest(files=files, packages=packages, adopted=self.adopted or later.adopted)
