"""Borrow the caller's process for the length of one call, and give it back as it was."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def borrowed_process(threads: int | None) -> Iterator[None]:
    """Within it, torch has this many threads, and loading a model draws no progress bar.

    Training seeds torch's global generator, and libraries set variables and warning filters as they are imported.
    All of that is undone at the end.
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
        if threads:
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)

        earlier_hook = set_tqdm_hook(lambda make_bar, args, kwargs: make_bar(*args, **kwargs | {"disable": True}))
        undo.callback(set_tqdm_hook, earlier_hook)
        for logger in map(logging.getLogger, ("transformers", "huggingface_hub")):
            if logger.level == logging.WARNING:  # their default, at which every cell lists the weights it does not use
                undo.callback(logger.setLevel, logging.WARNING)
                logger.setLevel(logging.ERROR)
        yield


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})
