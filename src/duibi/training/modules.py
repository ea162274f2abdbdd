"""The LightningModules of the neural models."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from pytorch_lightning.utilities.model_helpers import is_overridden
from torch import Tensor

from duibi.errors import UserError
from duibi.training.base_module import BaseModule, matrices
from duibi.training.datamodule import Part, Step
from duibi.training.hardware import Hardware
from duibi.training.model import Network
from duibi.training.replay import Replay
from duibi.training.weights import FlatGradient, WorkingWeights, look_up_by_product

_OWN_STEP = (
    "duibi clips, schedules and refreshes its 16-bit weights in optimizer_step, so override "
    "that and call its parent's."
)
# Any other callback may change the model, or the Python values that a CUDA graph would freeze.
_HARMLESS_CALLBACKS = ("duibi.", "pytorch_lightning.callbacks.")
_HARMFUL_CALLBACKS = ("finetuning", "lambda_function")


class GradientModule(BaseModule):
    """Fused AdamW with clipping, linear warm-up and decay. No step waits for the device.

    Its own `training_step` also runs the backward pass, so that one CUDA graph holds both passes.
    A subclass may configure another optimizer, with or without a scheduler of its own.
    """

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
        self.working: WorkingWeights | None = None  # while it trains

    @property
    def optimizer(self) -> torch.optim.Optimizer:
        return self.trainer.optimizers[0]

    def forward(self, batch: Any) -> Any:
        return self.working(batch) if self.working else super().forward(batch)

    def decayed(self) -> list[Tensor]:
        """The weights that weight decay applies to."""
        raise NotImplementedError

    def configure_optimizers(self) -> Any:
        decayed, weights = set(self.decayed()), self.trained_weights()
        groups = [
            {"params": [w for w in weights if (w in decayed) == on], "weight_decay": decay}
            for on, decay in ((True, self.weight_decay), (False, 0.0))
        ]
        return torch.optim.AdamW(groups, self.lr, fused=True, capturable=self.hardware.has_graphs)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["loss_scaler"] = self.scaler.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.scaler.load_state_dict(checkpoint["loss_scaler"])

    def on_train_start(self) -> None:
        if not self.automatic_optimization:
            raise UserError(f"{type(self).__name__} turns automatic_optimization off. {_OWN_STEP}")
        closure = signature(type(self.optimizer).step).parameters.get("closure")
        if closure and closure.default is closure.empty:
            name = type(self.optimizer).__name__
            raise UserError(
                f"{name} evaluates the loss again within a step. Give another optimizer."
            )
        self._keeps_graph = not type(self).training_step.__module__.startswith("duibi.")
        self._steps_taken = self.global_step
        if self.hardware.compile:
            self.network.encoder.compile_layers()
        self._is_open = not all(map(_is_harmless, getattr(self.trainer, "callbacks", ())))
        self._clips_itself = is_overridden("configure_gradient_clipping", self)
        self._allocate()
        self._schedule(self.global_step + 1)

    def on_train_batch_start(self, step: Step, index: int) -> None:
        super().on_train_batch_start(step, index)
        self._check_stepped()
        if self._trains != [weight.requires_grad for weight in self._weights]:
            self._allocate()  # some were frozen or thawed
        elif self.working and (self._is_open or not self.is_stock):
            self.working.refresh()  # others' code may have changed the weights

    def training_step(self, step: Step, index: int = 0) -> Any:
        """For a subclass that overrides this, the loss keeps its graph, as Lightning expects."""
        if not self._keeps_graph:
            return self.forward_backward(step)
        losses = [self.loss(self.hardware.place(part)) for part in step.parts]
        loss = sum(losses[1:], losses[0]) if losses else self._no_loss().requires_grad_()
        self._all_reduce(whole := loss.detach().clone())
        self.log_loss(step, whole)
        return {"loss": loss + (whole - loss.detach())}  # the value is that of all processes

    def forward_backward(self, step: Step) -> dict[str, Tensor]:
        """Both passes over a step's batches, which leave its gradient in the buffer."""
        losses = [self._add((part, number == 0)) for number, part in enumerate(step.parts)]
        loss = sum(losses[1:], losses[0]) if losses else self._no_loss()
        self._all_reduce(loss)
        self.log_loss(step, loss)
        return {"loss": loss}

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if not self._keeps_graph:
            return
        if not loss.requires_grad:
            raise UserError(f"{type(self).__name__}.training_step gave a loss with no gradient.")
        self.gradient.values.zero_()
        self.gradient.add(self.scaler.scale(loss), is_first=True)

    def optimizer_zero_grad(self, *args: Any) -> None:
        """Each step's first backward pass overwrites the gradients."""

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None
    ) -> None:
        self._steps_taken += 1
        if optimizer_closure() is not None:  # None skips the step
            self.update()
        self._schedule(self.global_step + 2)

    def update(self) -> None:
        """Sums the processes' gradients, clips them, and steps the optimizer."""
        trainer, optimizer = self.trainer, self.optimizer
        self._all_reduce(self.gradient.values)
        self.scaler.unscale_(optimizer)
        for callback in getattr(trainer, "callbacks", ()):
            callback.on_before_optimizer_step(trainer, self, optimizer)
        self.on_before_optimizer_step(optimizer)
        if trainer.gradient_clip_val or self._clips_itself:
            algorithm = trainer.gradient_clip_algorithm
            self.configure_gradient_clipping(optimizer, trainer.gradient_clip_val, algorithm)
        rates = [group["lr"] for group in optimizer.param_groups]
        self.rate = float(max(rates))
        # A graph would freeze plain numbers.
        self._step(torch.tensor(rates) if isinstance(self._step, Replay) else rates)
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate

    def on_train_end(self) -> None:
        self._check_stepped()
        super().on_train_end()
        self.working = None
        del self.gradient, self._add, self._step
        for replay in self.replays:
            replay.graphs.clear()
        for hook in self._hooks:
            hook.remove()

    def _allocate(self) -> None:
        """Makes the 16-bit weights, the gradients' buffer and the graphs."""
        hardware, encoder = self.hardware, self.network.encoder
        self.zero_grad()
        self._weights = list(self.parameters())
        self._trains = [weight.requires_grad for weight in self._weights]
        self.working = WorkingWeights(self.network, encoder.halved(), hardware)
        self.gradient = FlatGradient(self.trained_weights(), self.working)
        self.scaler.scale(self.gradient.values[0])  # it sets itself up at its first use
        self._add: Callable[[tuple[Part, bool]], Tensor] = self._backward
        self._step: Callable[[Any], Any] = self._update
        if self._is_open or self._keeps_graph or not (hardware.has_graphs and encoder.capturable):
            return
        # cuDNN plans anew for each shape. Otherwise more eager steps would only take memory.
        has_cudnn = any(isinstance(module, torch.nn.LSTM) for module in self.modules())
        self._add = Replay(self._add, self._summed, hardware, has_cudnn or hardware.compile)
        self.replays = [self._add]
        # A scheduler may also change the momentum, and the loss scaler reads the device.
        is_fixed = not (self.trainer.lr_scheduler_configs or self.scaler.is_enabled())
        if self.optimizer.defaults.get("capturable") and is_fixed:
            self._step = Replay(self._step, self._updated, hardware)
            self.replays.append(self._step)

    def _schedule(self, number: int) -> None:
        """Without a scheduler, each group's own rate warms up and decays."""
        if not self.trainer.lr_scheduler_configs:
            factor = lr_factor(number, self.data.steps, self.warmup)
            for group in self.optimizer.param_groups:
                group["lr"] = group.setdefault("peak_lr", group["lr"]) * factor

    def _check_stepped(self) -> None:
        if self._steps_taken != self.global_step:
            raise UserError(f"{type(self).__name__} steps the optimizer by itself. {_OWN_STEP}")

    def _no_loss(self) -> Tensor:
        """A short last step may leave this process no row."""
        return self.gradient.values.zero_()[0].clone()

    def _all_reduce(self, tensor: Tensor) -> None:
        if self.hardware.processes > 1:  # a replayed step would bypass DDP's own hooks
            torch.distributed.all_reduce(tensor)

    def _backward(self, work: tuple[Part, bool]) -> Tensor:
        part, is_first = work
        loss = self.loss(self.hardware.place(part))
        self.gradient.add(self.scaler.scale(loss), is_first)
        return loss.detach()

    def _update(self, rates: Any) -> Any:
        for number, group in enumerate(self.optimizer.param_groups):
            group["lr"] = rates[number]
        if self.clip:
            self.gradient.clip(self.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.gradient.working.refresh()
        return rates

    def _summed(self) -> list[Tensor]:
        """What `_backward` changes. A buffer may be a running mean."""
        return [self.gradient.values, *self.network.buffers()]

    def _updated(self) -> list[Tensor]:
        """What `_update` changes."""
        moments = (each for state in self.optimizer.state.values() for each in state.values())
        copies = self.gradient.working.copies.values()
        return [self.gradient.values, *self.trained_weights(), *copies, *moments]


class LstmModule(GradientModule):
    def decayed(self) -> list[Tensor]:
        return list(self.parameters())


class BertModule(GradientModule):
    def decayed(self) -> list[Tensor]:
        return matrices(self.parameters())


def lr_factor(step: int, steps: int, warmup: float) -> float:
    """The share of the peak rate at `step`, counting from 1. No step is wasted at rate 0."""
    peak = max(1, round(warmup * steps if warmup < 1 else warmup))
    return step / peak if step <= peak else (steps + 1 - step) / (steps + 1 - peak)


def _is_harmless(callback: object) -> bool:
    module = type(callback).__module__
    return module.startswith(_HARMLESS_CALLBACKS) and not module.endswith(_HARMFUL_CALLBACKS)
