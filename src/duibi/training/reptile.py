"""Reptile (Nichol et al. 2018): a start from which a few steps suffice, and then those steps."""

from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from duibi.errors import UserError
from duibi.tasks.classifier import Classifier
from duibi.training.datamodule import Step
from duibi.training.hardware import Hardware
from duibi.training.model import Network
from duibi.training.modules import BertModule


class ReptileModule(BertModule):
    """For the share `meta` of the steps each batch is a task of its own, with a blank head.

    The encoder takes `inner_steps` on it, and keeps the share `outer` of how far it went.
    """

    def __init__(
        self,
        network: Network,
        hardware: Hardware,
        lr: float,
        warmup: float,
        weight_decay: NonNegativeFloat,
        clip: PositiveFloat | None,
        meta: Annotated[float, Field(ge=0, lt=1)],
        inner_steps: PositiveInt,
        outer: Annotated[float, Field(gt=0, le=1)],
    ) -> None:
        super().__init__(network, hardware, lr, warmup, weight_decay, clip)
        if type(network.head) is not Classifier:
            raise UserError("model=reptile is for task=classify and task=regress. Give model=bert.")
        self.meta, self.inner_steps, self.outer = meta, inner_steps, outer

    def training_step(self, step: Step, index: int = 0) -> Any:
        """A task's steps are all taken here, but for the last update."""
        self._task_step, inner_step = step, self.forward_backward
        if step.number > self.meta * step.total:
            return inner_step(step)
        self._start_weights = [each.detach().clone() for each in self.network.encoder.parameters()]
        first = inner_step(step)
        for _ in range(self.inner_steps - 1):
            super().update()
            inner_step(step)
        return first

    def update(self) -> None:
        super().update()
        if (step := self._task_step).number > self.meta * step.total:
            return
        weights = [weight.detach() for weight in self.network.encoder.parameters()]
        start, self._start_weights = self._start_weights, []
        torch._foreach_lerp_(weights, start, 1 - self.outer)
        # The fine-tuning starts as any other does, from a random head; all processes draw alike.
        draw = torch.Generator().manual_seed(step.seed)
        is_last = step.number + 1 > self.meta * step.total
        for weight in self.network.head.parameters():
            weight.detach().copy_(torch.randn(weight.shape, generator=draw) * 0.02 * is_last)
        self.gradient.working.refresh()
