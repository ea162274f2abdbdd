"""The LightningModules. Each says only how its network is optimised."""

from collections.abc import Callable, Iterable
from typing import Any

import psutil
import pytorch_lightning as pl
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from duibi.errors import UserError
from duibi.training.datamodule import Part, Step
from duibi.training.hardware import Hardware
from duibi.training.model import Network
from duibi.training.replay import Replay
from duibi.training.weights import FlatGradient, WorkingWeights, look_up_by_product
from duibi.wording import roughly

_LBFGS_COPIES = 32  # of the weights: two for each step of its history, and the line search's


class BaseModule(pl.LightningModule):
    """`training_step` takes a Step, and returns its `loss` and `lr`."""

    def __init__(self, network: Network, hardware: Hardware) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.hardware = network, hardware
        self.replays: list[Replay] = []

    @property
    def is_replayed(self) -> bool:
        """Whether its steps run as CUDA graphs that have passed their check."""
        return bool(self.replays) and all(replay.is_trusted for replay in self.replays)

    @property
    def optimizer(self) -> Any:
        return self.optimizers()

    def forward(self, batch: Any) -> Any:
        with self.hardware.autocast():
            return self.network(batch)

    def loss(self, part: Part) -> Tensor:
        loss = (
            self.network.head.cost(self(part.batch), part.targets, part.batch)
            + self.network.encoder.extra_loss()
        )
        return loss * part.share

    def on_train_batch_start(self, step: Step, index: int) -> None:
        # No generator's state then needs saving, and processes draw different dropout masks.
        self.hardware.seed(step.seed, step.number, self.hardware.rank)
        self.network.encoder.advance(step.number / step.total)
        if not self.network.training:  # scoring on dev left it so
            self.network.train()

    def on_fit_start(self) -> None:
        self.train()  # transformers loads its models in eval mode

    def on_train_end(self) -> None:
        self.zero_grad()

    def _trained(self) -> list[Tensor]:
        return [weight for weight in self.parameters() if weight.requires_grad]


class RuleModule(BaseModule):
    """For a baseline, which has nothing to optimise."""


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
        self.c, self.max_iterations, self.tolerance = c, max_iterations, tolerance
        needed = _LBFGS_COPIES * sum(weight.nbytes for weight in self._trained())
        if needed > (total := psutil.virtual_memory().total):
            fitting = roughly(network.encoder.width * total / needed / 4).replace(",", "")
            raise UserError(
                f"So many classes and features need about {needed / 1e9:,.0f} GB, and this machine "
                f"has {total / 1e9:,.0f}. Give model.featurizer.max_features={fitting}."
            )
        for weight in self._trained():
            torch.nn.init.zeros_(weight)  # convex, so it needs no random start and no seed

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.LBFGS(
            self._trained(),
            max_iter=self.max_iterations,
            tolerance_grad=self.tolerance,
            tolerance_change=1e-14,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

    def training_step(self, step: Step) -> dict[str, Any]:
        strength = 1 / (self.c * sum(len(part.targets) for part in step.parts))
        parts, losses = self.hardware.place(step.parts), []

        def objective() -> Tensor:
            self.zero_grad()
            loss = torch.stack([self.loss(part) for part in parts]).sum()
            for weight in _matrices(self._trained()):
                loss = loss + strength / 2 * weight.flatten().dot(weight.flatten())
            loss.backward()
            losses.append(loss.detach())
            return loss

        self.optimizer.step(closure=objective)
        return {"loss": losses[-1], "iterations": losses}


class GradientModule(BaseModule):
    """Fused AdamW with clipping, linear warm-up and decay. No step waits for the device."""

    def __init__(
        self,
        network: Network,
        hardware: Hardware,
        lr: float,
        warmup: float,
        weight_decay: NonNegativeFloat,
        clip: PositiveFloat | None,
    ) -> None:
        super().__init__(network, hardware)
        self.lr, self.warmup, self.weight_decay, self.clip = lr, warmup, weight_decay, clip
        # In fp16 small gradients would vanish, unless the loss is scaled up first.
        self.scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == "fp16")
        self._hooks = look_up_by_product(network) if hardware.device.type == "mps" else []

    def forward(self, batch: Any) -> Any:
        return self.working(batch)

    def get_extra_state(self) -> dict[str, Any]:
        return self.scaler.state_dict()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.scaler.load_state_dict(state)

    def decayed(self) -> list[Tensor]:
        """The weights that weight decay applies to."""
        raise NotImplementedError

    def configure_optimizers(self) -> torch.optim.Optimizer:
        decayed = set(self.decayed())
        groups = [
            {"params": [w for w in self._trained() if (w in decayed) == on], "weight_decay": decay}
            for on, decay in ((True, self.weight_decay), (False, 0.0))
        ]
        return torch.optim.AdamW(groups, self.lr, fused=True, capturable=self.hardware.has_graphs)

    def on_train_start(self) -> None:
        hardware, encoder = self.hardware, self.network.encoder
        if hardware.compile:
            encoder.compile_layers()
        self.working = WorkingWeights(self.network, encoder.halved(), hardware)
        self.gradient = FlatGradient(self._trained(), self.working)
        self.scaler.scale(self.gradient.values[0])  # it sets itself up at its first use
        self._add: Callable[[tuple[Part, bool]], Tensor] = self._backward
        self._step: Callable[[Any], Any] = self._update
        if not (hardware.has_graphs and encoder.capturable):
            return
        # cuDNN plans anew for each shape. Otherwise more eager steps would only take memory.
        has_cudnn = any(isinstance(module, torch.nn.LSTM) for module in self.modules())
        self._add = Replay(self._add, self._summed, hardware, has_cudnn or hardware.compile)
        self.replays = [self._add]
        if self.optimizer.defaults.get("capturable") and not self.scaler.is_enabled():
            self._step = Replay(self._step, self._updated, hardware)
            self.replays.append(self._step)

    def training_step(self, step: Step) -> dict[str, Any]:
        losses = [self._add((part, number == 0)) for number, part in enumerate(step.parts)]
        if not losses:  # a short last step may leave this process no row
            losses = [self.gradient.values.zero_()[0].clone()]
        loss = sum(losses[1:], losses[0])
        if self.hardware.processes > 1:  # a replayed step would bypass DDP's own hooks
            for ours in (self.gradient.values, loss):
                torch.distributed.all_reduce(ours)
        lr = self.lr * lr_factor(step.number, step.total, self.warmup)
        # A graph would freeze a plain number.
        self._step(torch.tensor(lr) if isinstance(self._step, Replay) else lr)
        return {"loss": loss, "lr": lr}

    def on_train_end(self) -> None:
        super().on_train_end()
        del self.working, self.gradient, self._add, self._step
        for replay in self.replays:
            replay.graphs.clear()
        self.optimizer.state.clear()
        for hook in self._hooks:
            hook.remove()

    def _backward(self, work: tuple[Part, bool]) -> Tensor:
        part, is_first = work
        loss = self.loss(self.hardware.place(part))
        self.gradient.add(self.scaler.scale(loss), is_first)
        return loss.detach()

    def _update(self, lr: Any) -> Any:
        # The scaler sets attributes on the optimizer, which Lightning's wrapper would keep.
        optimizer = self.optimizer.optimizer if self.scaler.is_enabled() else self.optimizer
        for group in optimizer.param_groups:
            group["lr"] = lr
        self.scaler.unscale_(optimizer)
        if self.clip:
            self.gradient.clip(self.clip)
        self.scaler.step(optimizer)
        self.scaler.update()
        self.working.refresh()
        return lr

    def _summed(self) -> list[Tensor]:
        """What `_backward` changes. A buffer may be a running mean."""
        return [self.gradient.values, *self.network.buffers()]

    def _updated(self) -> list[Tensor]:
        """What `_update` changes."""
        moments = (each for state in self.optimizer.state.values() for each in state.values())
        return [self.gradient.values, *self._trained(), *self.working.copies.values(), *moments]


class LstmModule(GradientModule):
    def decayed(self) -> list[Tensor]:
        return list(self.parameters())


class BertModule(GradientModule):
    def decayed(self) -> list[Tensor]:
        return _matrices(self.parameters())


def lr_factor(step: int, steps: int, warmup: float) -> float:
    """The share of the peak rate at `step`, counting from 1. No step is wasted at rate 0."""
    peak = max(1, round(warmup * steps if warmup < 1 else warmup))
    return step / peak if step <= peak else (steps + 1 - step) / (steps + 1 - peak)


def _matrices(weights: Iterable[Tensor]) -> list[Tensor]:
    """All but the biases and the norms' scales, which have one dimension."""
    return [weight for weight in weights if weight.ndim > 1]
