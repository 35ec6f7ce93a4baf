"""Whether W&B is online, offline or disabled."""

import os
import shlex
from contextlib import suppress

from experiments.config.schema import Wandb
from experiments.records.store import Store
from simcse_core.errors import InputError


def resolve(settings: Wandb) -> Wandb:
    """Replace `auto` by online if the user is logged in, and otherwise by offline. This never prompts."""
    mode = os.environ.get("WANDB_MODE", "auto") if settings.mode == "auto" else settings.mode
    if mode == "dryrun":  # W&B's older word
        mode = "offline"
    if mode in ("offline", "disabled"):
        return settings.replace(mode=mode)
    logged_in = False
    with suppress(Exception):
        import wandb

        logged_in = wandb.login(prompt=False, verify=False)
    if mode == "online" and not logged_in:
        raise InputError(
            "W&B is set to online, and you are not logged in. Run `wandb login`, or set wandb.mode=offline"
        )
    return settings.replace(mode="online" if logged_in else "offline")


def entity_of(settings: Wandb) -> str | None:
    """Return the team or user that `wandb.init` logs to. None means the logged-in user's default."""
    import wandb

    return settings.entity or os.environ.get("WANDB_ENTITY") or wandb.setup().settings.entity


def destination(settings: Wandb) -> str:
    """Describe where an online run goes, without asking the server."""
    import wandb

    owner = entity_of(settings) or "your default entity"
    return f"the project {settings.project} of {owner}, at {wandb.setup().settings.base_url}"


def under_agent() -> bool:
    """Return whether a W&B Sweeps agent started us. It has then created the run, and waits for its metric."""
    return "WANDB_SWEEP_ID" in os.environ and "WANDB_RUN_ID" in os.environ


def sync_hint(store: Store, mode: str) -> str | None:
    if mode != "offline" or not any((store.root / "wandb").glob("offline-run-*")):
        return None
    return (
        f"W&B ran offline. To upload: wandb login && wandb sync {shlex.quote(str(store.root / 'wandb'))}/offline-run-*"
    )
