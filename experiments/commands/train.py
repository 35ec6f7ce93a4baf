"""`simcse train`: a study, a sweep or one run."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from experiments import plan
from experiments.cli import Invocation
from experiments.compose import Composed, Composer, key_of
from simcse_core.errors import InputError

if TYPE_CHECKING:
    from experiments.session import Session


def run(invocation: Invocation) -> int:
    composer, overrides = Composer(invocation.config_dir), invocation.overrides()
    swept = [override for override in overrides if plan.is_sweep(override)]
    # What holds for the whole command: the launcher, the sweeper and where things go.
    base = composer.compose([o for o in overrides if o not in swept and not key_of(o).startswith("pairs.")])
    hydra = base.raw.hydra
    params = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    searching = hydra.runtime.choices["hydra/sweeper"] == "optuna"
    if swept and not (invocation.multirun or searching or (hydra.mode and hydra.mode.name == "MULTIRUN")):
        raise InputError(f"{swept[0]} is a sweep: add -m. For a list, write {key_of(swept[0])}=[...]")
    overrides = [override for override in overrides if not key_of(override).startswith("hydra")]
    if searching and (base.study or base.config.dry_run):
        raise InputError("An Optuna search proposes its own cells, so it takes no study and has no dry run")
    studies = [] if searching else plan.expand(composer, [*params, *overrides])

    # Only now torch: a mistyped key is reported at once.
    from experiments.session import open_session

    with open_session(invocation, composer, base) as session:
        if session is None:
            return 0
        if searching:
            _search(session, composer, base, [override for override in overrides if override not in swept], swept)
        else:
            session.run(studies)
        return session.conclude()


def _search(session: "Session", composer: Composer, base: Composed, fixed: list[str], space: list[str]) -> None:
    from experiments.search import Points, search

    if not (space or base.raw.hydra.sweeper.params) or "seed" in map(key_of, space):
        raise InputError("Give Optuna a range such as 'dropout.p=interval(0,0.3)'. Average over seeds with seeds=[0,1]")
    arms: dict[str, plan.Arm] = {}
    files: list[Path] = []

    def means() -> dict[str, float]:
        """Of the trials so far that have a score at every seed."""
        whole = {arm.spec["name"]: arm.spread("best", "dev").mean for arm in session.results(files[-1]) if not arm.gaps}
        return {name: mean for name, mean in whole.items() if mean is not None}

    def score(points: Points) -> list[float | None]:
        batch = [plan.sweep(composer, fixed, [point], None) for point in points]
        arms.update({study.arms[0].name: study.arms[0] for study in batch})
        so_far = replace(batch[0], name=batch[0].name.replace("sweep", "search", 1), arms=list(arms.values()))
        files.extend(
            session.run([replace(so_far, title=so_far.title.replace("Sweep", "Search", 1))], quiet=bool(files))
        )
        if len(files) > 1 and files[-2] != files[-1]:
            session.forget(files[-2])
        scored = means()
        return [scored.get(study.arms[0].name) for study in batch]

    search(session.launcher, space, score)
    if scored := means():
        best = max(scored, key=scored.__getitem__)
        session.closing.append(f"Best trial: {best} ({scored[best]:.2f}, on the pairs that chose it)")
    else:
        session.closing.append("No trial gave a score.")
