"""`simcse doctor`: check that this machine can train, and say what to do where it cannot.

`examine` runs the checks of `machine`, which need no model, and then those of `data_and_model`.
"""

from collections.abc import Callable, Iterator
from functools import partial

from experiments.doctor import data_and_model, machine
from experiments.doctor.findings import Finding, run_check
from experiments.inputs.loader import Loader
from experiments.planning.request import Request


def examine(request: Request) -> Iterator[tuple[str, Finding]]:
    """Run the checks, and yield the name and finding of each. A check that depends on a failed one is skipped."""
    config, failed = request.config, set[str]()
    with Loader(request.composer.user_folders) as loader, data_and_model.HubConnection(config) as hub:
        checks: list[tuple[str, Callable[[], Finding], set[str]]] = [
            ("Device", partial(machine.device, config), set()),
            ("Precision", partial(machine.precision, config), {"Device"}),
            ("Caches", machine.caches, set()),
            ("Output", partial(machine.output_folder, config), set()),
            ("W&B", partial(machine.wandb, config), set()),
            ("Slurm", partial(machine.cluster, request), set()),
            ("Hub", hub.check, set()),
            ("Data", partial(data_and_model.data, config, loader), set()),
            ("Model", partial(data_and_model.model, config, loader), set()),
            ("Steps", partial(data_and_model.steps, config), {"Device", "Model"}),
            ("Fast pass", partial(data_and_model.fast_pass, config), {"Device", "Model"}),
        ]
        for name, check, depends_on in checks:
            if causes := sorted(failed & depends_on):
                finding = Finding("skipped", f"until you have fixed {' and '.join(causes)}")
            else:
                finding = run_check(check)
            if finding.state == "failed":
                failed.add(name)
            yield name, finding
