"""SentEval's probe, a logistic regression on frozen embeddings, with any number of probes fitted as one model.

The fits differ in their rows and their penalty. They walk through one shuffled order together, and each learns from
its own rows of each step. So one step of all the fits is two matrix products, where SentEval takes two for each fit.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from simcse_core.evaluation.probe_settings import SEED, Fits, Mode

MAX_EPOCHS = 200
LOGITS_AT_ONCE = 2**22


def first_weights(classes: int, features: int) -> Tensor:
    """Draw [C, H + 1] weights, with the bias last, as `nn.Linear` does. Every fit starts from the same ones."""
    uniform = torch.rand(classes, features + 1, generator=torch.Generator().manual_seed(SEED))
    return (2 * uniform - 1) / features**0.5


def epochs(fits: Fits, batch_size: int) -> Iterator[list[np.ndarray]]:
    """For each epoch, yield the rows of each step. On average, `batch_size` rows of a step belong to any one fit."""
    rows, rng = np.flatnonzero(fits.learns.any(0)), np.random.default_rng(SEED)
    own_rows = int(fits.learns.sum(1).min())
    cuts = np.arange(batch_size, own_rows, batch_size) * len(rows) // own_rows
    while True:
        yield np.split(rng.permutation(rows), cuts)


def fit_all(features: np.ndarray, labels: np.ndarray, fits: Fits, mode: Mode, device: str = "cpu") -> np.ndarray:
    """Return [F, N]: whether each fit, at its best round, labels each row correctly. `labels` count from 0."""
    model = _Classifiers(features, labels, fits, mode, device)
    right = np.zeros_like(fits.learns)
    best, misses = np.full(len(right), -1), np.zeros(len(right), int)
    running, order = np.arange(len(right)), epochs(fits, mode.batch_size)
    for _ in range(MAX_EPOCHS // mode.epochs_a_round + 1):
        for _ in range(mode.epochs_a_round):
            model.train_epoch(next(order))
        right_now = model.right_answers()
        correct = (right_now & fits.validates[running]).sum(1)
        gained = correct > best[running]
        best[running[gained]], right[running[gained]] = correct[gained], right_now[gained]
        misses[running[~gained]] += 1

        continuing = misses[running] <= mode.tenacity
        if not continuing.any():
            break
        running = running[continuing]
        model.keep(continuing)
    return right


class _Classifiers:
    """The fits that have not stopped. The gradient is written out, since autograd would take most of a step."""

    def __init__(self, features: np.ndarray, labels: np.ndarray, fits: Fits, mode: Mode, device: str) -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array, dtype=torch.float32, device=device)

        classes, self.mode = int(labels.max()) + 1, mode
        self.x = torch.nn.functional.pad(tensor(features), (0, 1), value=1.0)  # [N, H + 1]; the 1 is for the bias
        self.labels = torch.as_tensor(labels, device=device)
        self.targets = tensor(np.eye(classes, dtype=np.float32)[labels])  # [N, C]
        self.learns = tensor(fits.learns)  # [F, N]
        self.penalties = tensor(fits.penalties)[:, None, None]
        self._optimise(first_weights(classes, features.shape[1]).to(device).repeat(len(fits.penalties), 1, 1))

    def _optimise(self, weights: Tensor) -> None:
        self.weights, self.gradient = weights, torch.zeros_like(weights)  # [F, C, H + 1]
        weights.grad = self.gradient
        is_adam = self.mode.optimizer == "adam"
        self.optimizer = torch.optim.Adam([weights], fused=True) if is_adam else torch.optim.RMSprop([weights])

    def keep(self, wanted: np.ndarray) -> None:
        kept, state = torch.as_tensor(wanted, device=self.x.device), self.optimizer.state[self.weights]
        self.learns, self.penalties = self.learns[kept], self.penalties[kept]
        self._optimise(self.weights[kept])
        self.optimizer.state[self.weights] = {key: v if key == "step" else v[kept] for key, v in state.items()}

    def _logits(self, x: Tensor) -> Tensor:
        """Return [F, C, B]."""
        return self.weights @ x.T

    def train_epoch(self, steps: list[np.ndarray]) -> None:
        order = torch.as_tensor(np.concatenate(steps), device=self.x.device)
        sizes = [len(rows) for rows in steps]
        by_step = order.split(sizes), self.targets[order].T.split(sizes, 1), self.learns[:, order].split(sizes, 1)
        for rows, targets, own in zip(*by_step, strict=True):
            x = self.x.index_select(0, rows)  # [B, H + 1]
            shares = own / own.sum(1, keepdim=True).clamp(min=1)  # [F, B]: a fit's loss is the mean over its rows
            errors = self._logits(x).softmax(1).sub_(targets).mul_(shares[:, None])  # d cross-entropy / d logits
            torch.mm(errors.flatten(0, 1), x, out=self.gradient.flatten(0, 1))
            self.gradient.addcmul_(self.weights, self.penalties)
            self.optimizer.step()

    def right_answers(self) -> np.ndarray:
        rows_at_once = max(1, LOGITS_AT_ONCE // self.weights.shape[:2].numel())
        answers = torch.cat([self._logits(x).max(1).indices for x in self.x.split(rows_at_once)], 1)
        return (answers == self.labels).cpu().numpy()
