"""RankCSE (Liu et al. 2023), with ListNet: rank the batch alike from both views, and as a frozen teacher ranks it."""

import math

import torch
from torch import Tensor, nn

from simcse_core.errors import MissingDataError, check_range
from simcse_core.methods.base import Method, Step
from simcse_core.methods.losses import contrastive_loss, similarities
from simcse_core.model.encoder import Encoder
from simcse_core.settings import LossSettings, TrainSettings


class RankCSE(Method):
    model_settings = ("teacher",)
    masks_false_negatives = True

    def __init__(
        self,
        teacher: str | None,
        consistency_weight: float = 1.0,
        ranking_weight: float = 1.0,
        student_temperature: float = 0.025,
        teacher_temperature: float = 0.0125,
    ) -> None:
        super().__init__()
        if teacher is None:
            raise MissingDataError("RankCSE needs a teacher: set method.teacher to a model, or to a run that kept one")
        check_range("consistency_weight", consistency_weight, 0)
        check_range("ranking_weight", ranking_weight, 0)
        check_range("student_temperature", student_temperature, 1e-6)
        check_range("teacher_temperature", teacher_temperature, 1e-6)
        self.teacher, self.consistency_weight, self.ranking_weight = teacher, consistency_weight, ranking_weight
        self.student_settings = LossSettings(student_temperature)
        self.teacher_settings = LossSettings(teacher_temperature)

    def set_up(self, encoder: Encoder, settings: TrainSettings) -> None:
        # A function, not a submodule, so that the teacher is neither trained nor written to checkpoints.
        teacher = Encoder.load(self.teacher, trained_head=True).to(encoder.device)
        self.embed_by_teacher = lambda texts, limit: teacher.encode_on_device(teacher.tokenize(texts, limit))

    def loss(self, step: Step) -> Tensor:
        logits = similarities(step.z1, step.z2, step.settings)
        texts, max_length = [view.text for view in step.anchors], step.anchors[0].max_length
        teacher_z = self.embed_by_teacher(texts, max_length).to(step.z1)
        ranking = listnet(
            student=similarities(step.z1, step.z2, self.student_settings),
            teacher=similarities(teacher_z, teacher_z, self.teacher_settings),
        )
        return (
            contrastive_loss(step.z1, step.z2, step.z3, step.settings, step.false_negatives)
            + self.consistency_weight * jensen_shannon(logits, logits.T)
            + self.ranking_weight * ranking
        )


def jensen_shannon(first: Tensor, second: Tensor) -> Tensor:
    """Return the divergence between the softmaxes of the rows of two matrices of logits, averaged over the rows."""
    log_p, log_q = first.log_softmax(1), second.log_softmax(1)
    log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
    return (log_p.exp() * (log_p - log_mean) + log_q.exp() * (log_q - log_mean)).sum(1).mean() / 2


def listnet(student: Tensor, teacher: Tensor) -> Tensor:
    """Cross-entropy between the rows of two [N, N] matrices of logits, leaving out each sentence's own column."""
    n = len(student)
    if n == 1:  # an epoch's last batch may have nothing to rank
        return student.new_zeros(())
    others = ~torch.eye(n, dtype=torch.bool, device=student.device)
    return nn.functional.cross_entropy(student[others].view(n, -1), teacher[others].view(n, -1).softmax(1))
