"""The LightningModule of the linear models."""

from typing import Any

import psutil
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from duibi.errors import UserError
from duibi.training.base_module import BaseModule, matrices
from duibi.training.datamodule import Step
from duibi.training.hardware import Hardware
from duibi.training.model import Network
from duibi.wording import roughly

_LBFGS_COPIES = 32  # of the weights: two for each step of its history, and the line search's


class TfidfModule(BaseModule):
    """Full-batch L-BFGS on scikit-learn's objective: the mean loss + |weights|² / (2 c rows)."""

    def __init__(
        self,
        network: Network,
        hardware: Hardware,
        c: PositiveFloat,
        max_iterations: PositiveInt,
        tolerance: PositiveFloat,
    ) -> None:
        super().__init__(network, hardware)
        self.automatic_optimization = False
        self.c, self.max_iterations, self.tolerance = c, max_iterations, tolerance
        needed = _LBFGS_COPIES * sum(weight.nbytes for weight in self.trained_weights())
        if needed > (total := psutil.virtual_memory().total):
            fitting = roughly(network.encoder.width * total / needed / 4).replace(",", "")
            raise UserError(
                f"So many classes and features need about {needed / 1e9:,.0f} GB, and this machine "
                f"has {total / 1e9:,.0f}. Give model.featurizer.max_features={fitting}."
            )
        for weight in self.trained_weights():
            torch.nn.init.zeros_(weight)  # convex, so it needs no random start and no seed

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.LBFGS(
            self.trained_weights(),
            max_iter=self.max_iterations,
            tolerance_grad=self.tolerance,
            tolerance_change=1e-14,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

    def training_step(self, step: Step, index: int = 0) -> dict[str, Any]:
        strength = 1 / (self.c * sum(len(part.targets) for part in step.parts))
        parts, losses = self.hardware.place(step.parts), []

        def objective() -> Tensor:
            self.zero_grad()
            loss = torch.stack([self.loss(part) for part in parts]).sum()
            for weight in matrices(self.trained_weights()):
                loss = loss + strength / 2 * weight.flatten().dot(weight.flatten())
            loss.backward()
            losses.append(loss.detach())
            return loss

        optimizer: Any = self.optimizers()
        optimizer.step(closure=objective)
        self.log_loss(step, losses[-1])
        return {"loss": losses[-1], "iterations": losses}
