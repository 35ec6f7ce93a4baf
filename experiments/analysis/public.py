"""A study as its tables, figures and page show it: with no absolute path, user name or host name."""

from dataclasses import replace

from experiments.analysis.arms import ArmResults
from experiments.analysis.studies import StudyResults
from experiments.records.archive import StoredCell
from experiments.records.private import PublicPaths


def public_study(study: StudyResults) -> StudyResults:
    """Its runs stay as they are stored. A report reads their scores, and takes their settings from the study."""
    paths = PublicPaths(study.record.public_paths)
    # It keeps the forms, which no report shows, so that a baseline or a filter can be given with the path as typed.
    record = study.record.made_public(paths).model_copy(update={"public_paths": paths.forms})
    public_arm = {ours.name: public for ours, public in zip(study.record.arms, record.arms, strict=True)}

    def cell_of(cell: StoredCell) -> StoredCell:
        return replace(cell, failure=cell.failure.made_public(paths)) if cell.failure else cell

    def arm_of(arm: ArmResults) -> ArmResults:
        name, label, cells = paths.text(arm.name), paths.text(arm.label), list(map(cell_of, arm.cells))
        return replace(arm, name=name, label=label, record=public_arm[arm.record.name], cells=cells)

    return replace(
        study,
        record=record,
        variants=list(map(arm_of, study.variants)),
        arms=list(map(arm_of, study.arms)),
        outdated_code=list(map(paths.text, study.outdated_code)),
    )
