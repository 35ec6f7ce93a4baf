"""Keep the caller's global state out of a call, and the call's out of the caller's process."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def isolated_global_state(threads: int | None) -> Iterator[None]:
    """Run the block with torch's default settings, this many threads, and no progress bars from transformers.

    The caller's autocast, `no_grad` and default dtype are switched off, since a cell's id does not record them.

    Training seeds torch's global generator, and libraries set environment variables and warning filters as they are
    imported. All of that is undone when the block ends.
    """
    with ExitStack() as undo:
        undo.callback(_restore_environment, dict(os.environ))
        undo.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "IProgress not found")  # tqdm's, in Jupyter, about a bar that is not drawn

        import torch
        from transformers.utils.logging import set_tqdm_hook

        undo.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        undo.enter_context(torch_threads(threads))
        _use_torch_defaults(undo)

        earlier_hook = set_tqdm_hook(lambda make_bar, args, kwargs: make_bar(*args, **kwargs | {"disable": True}))
        undo.callback(set_tqdm_hook, earlier_hook)
        for logger in map(logging.getLogger, ("transformers", "huggingface_hub")):
            if logger.level == logging.WARNING:  # their default, at which every cell lists the weights it does not use
                undo.callback(logger.setLevel, logging.WARNING)
                logger.setLevel(logging.ERROR)
        yield


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """Run the block with this many threads. None leaves the number unchanged."""
    import torch

    with ExitStack() as undo:
        if threads:
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield


def _use_torch_defaults(undo: ExitStack) -> None:
    import torch

    undo.enter_context(torch.inference_mode(False))
    undo.enter_context(torch.enable_grad())
    for device_type in ("cpu", "cuda", "mps"):
        if torch.is_autocast_enabled(device_type):
            undo.enter_context(torch.autocast(device_type, enabled=False))
    undo.callback(torch.set_default_dtype, torch.get_default_dtype())
    torch.set_default_dtype(torch.float32)
    for backend in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):  # type: ignore[attr-defined]
        if backend.fp32_precision in ("tf32", "bf16"):
            undo.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "ieee"


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})
