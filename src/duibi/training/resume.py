"""Checkpoints by elapsed time, from which a killed run goes on to the same weights."""

import logging
import os
import pickle
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pytorch_lightning as pl
import torch

from duibi.clock import own_seconds
from duibi.training.datamodule import Step, TextDataModule

log = logging.getLogger(__name__)


class Checkpointing(NamedTuple):
    name: str
    path: Path
    seconds: float
    environment: str  # a checkpoint from another one would lead to other weights


class Resume(pl.Callback):
    """Comes after the `callbacks` whose state it keeps, so that they have seen the step."""

    def __init__(
        self, settings: Checkpointing, data: TextDataModule, callbacks: Sequence[pl.Callback]
    ) -> None:
        self.settings, self.callbacks = settings, callbacks
        self.saved = self._read()
        data.steps_done = self.saved.get("step", 0)
        self.earlier_seconds: float = self.saved.get("seconds", 0.0)
        self.started = self.last_written = own_seconds()
        self.writing_seconds = 0.0

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if saved := self.saved:
            if trainer.is_global_zero:
                log.warning(
                    "Resuming %s from its checkpoint at step %d", self.settings.name, saved["step"]
                )
            for part, state in zip(self._parts(trainer), saved["states"], strict=True):
                part.load_state_dict(state)
            self.saved = {}

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, step: Step, index: int
    ) -> None:
        now = own_seconds()
        due = now - self.last_written >= self.settings.seconds or trainer.received_sigterm
        if due and step.number < step.total and trainer.is_global_zero:
            self._write(
                environment=self.settings.environment,
                step=step.number,
                seconds=self.earlier_seconds + now - self.started - self.writing_seconds,
                states=[part.state_dict() for part in self._parts(trainer)],
            )
            self.last_written = own_seconds()
            self.writing_seconds += self.last_written - now

    def _parts(self, trainer: pl.Trainer) -> list[Any]:
        return [trainer.lightning_module, *trainer.optimizers, *self.callbacks]

    def _read(self) -> dict[str, Any]:
        with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # none, or damaged
            saved = torch.load(self.settings.path, map_location="cpu", weights_only=True)
            if saved["environment"] == self.settings.environment:
                return saved
        return {}

    def _write(self, **checkpoint: Any) -> None:
        partial = self.settings.path.with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                torch.save(checkpoint, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.settings.path)
        except (OSError, RuntimeError) as error:
            partial.unlink(missing_ok=True)
            if isinstance(stop := error.__context__, KeyboardInterrupt | SystemExit):
                raise stop from None  # torch's writer fails over an interruption, and hides it
            # The run itself needs less room, and may yet finish.
            log.warning("No checkpoint could be written in %s. Is the disk full?", partial.parent)
