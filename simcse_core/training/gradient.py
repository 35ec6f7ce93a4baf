"""The exact gradient of a loss that couples a whole batch, from pieces that each fit in memory.

Micro-batches and several processes are one method, gradient caching (Gao et al. 2021, arXiv 2101.06983): embed every
sentence, take the loss's gradient with respect to the embeddings, then push each piece's rows of it through the model.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
import torch.distributed as dist
from torch import Tensor

from simcse_core.errors import InputError

_is_alone = ContextVar("is_alone", default=False)


def world() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if dist.is_available() and dist.is_initialized() and not _is_alone.get():
        return dist.get_rank(), dist.get_world_size()
    return 0, 1


@contextmanager
def alone() -> Iterator[None]:
    """Within this context, the process takes steps on its own, and waits for no other."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


def pieces(rows: int, micro_batch_size: int | None) -> list[slice]:
    """This process's share of the rows, in micro-batches. There are none if processes outnumber rows."""
    rank, processes = world()
    start, stop = rows * rank // processes, rows * (rank + 1) // processes
    step = micro_batch_size or rows
    return [slice(i, min(i + step, stop)) for i in range(start, stop, step)]


def summed(tensor: Tensor) -> Tensor:
    """Sum over all processes, in place."""
    if world()[1] > 1:
        dist.all_reduce(tensor)
    return tensor


def backward(
    embed: Callable[[slice], Tensor],
    loss_of: Callable[[Tensor], Tensor],
    blank: Tensor,
    micro_batch_size: int | None,
) -> Tensor:
    """Backpropagate `loss_of(embed(all rows))` for this process's rows, and return the loss.

    `blank` is a zero matrix in the shape of all the embeddings. `embed` must draw the same dropout masks whenever it
    is given the same slice.
    """
    own, kept = pieces(len(blank), micro_batch_size), None
    for piece in own:
        with torch.set_grad_enabled(piece is own[-1]):  # the last piece keeps its graph, and is not run again
            kept = embed(piece)
        blank[piece] = kept.detach()
    summed(blank)  # each row is non-zero in one process, so the sum gathers them
    loss = loss_of(blank.requires_grad_())
    # Any parameters in the loss itself see the whole batch. One process gives their gradient, so a sum counts it once.
    loss.backward(inputs=None if world()[0] == 0 else [blank])
    if blank.grad is None:
        raise InputError("The method's loss does not depend on the embeddings")
    if kept is not None:
        kept.backward(blank.grad[own[-1]])
    for piece in own[:-1]:
        embed(piece).backward(blank.grad[piece])
    return loss.detach()


def sum_across_processes(parameters: Iterable[Tensor]) -> None:
    if world()[1] == 1:
        return
    pending = []
    for parameter in parameters:
        if parameter.grad is None:
            parameter.grad = torch.zeros_like(parameter)
        pending.append(dist.all_reduce(parameter.grad, async_op=True))
    for work in pending:
        work.wait()
