"""Checkpoints by elapsed time, from which a killed run goes on to the same weights."""

import logging
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pytorch_lightning as pl
import torch

from duibi.clock import own_seconds
from duibi.training.datamodule import Step

log = logging.getLogger(__name__)


class Checkpointing(NamedTuple):
    name: str
    path: Path
    seconds: float
    environment: str  # a checkpoint from another one would lead to other weights


class Resume(pl.Callback):
    """Writes Lightning's checkpoint. It comes last, so that the others have seen the step."""

    def __init__(self, settings: Checkpointing) -> None:
        self.settings, saved = settings, _read(settings)
        self.path = settings.path if saved else None  # to resume from
        self.step: int = saved.get("global_step", 0)
        self.earlier_seconds: float = saved.get("seconds", 0.0)
        self.started = self.last_written = own_seconds()
        self.writing_seconds = 0.0

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.path and trainer.is_global_zero:
            log.warning("Resuming %s from its checkpoint at step %d", self.settings.name, self.step)

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any) -> None:
        if trainer.fit_loop.restarting:  # or this epoch would not step a plateau scheduler
            trainer.fit_loop.restarting = False

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, step: Step, index: int
    ) -> None:
        now = own_seconds()
        is_due = now - self.last_written >= self.settings.seconds or trainer.received_sigterm
        # Resumed just before a validation, Lightning would skip it.
        is_last = step.ends_epoch or (index + 1) % (trainer.val_check_batch or 1) == 0
        if is_due and not (is_last or trainer.should_stop) and trainer.is_global_zero:
            # save_checkpoint would wait for the other processes, whose clocks are their own.
            self._write(
                **trainer._checkpoint_connector.dump_checkpoint(),
                environment=self.settings.environment,
                seconds=self.earlier_seconds + now - self.started - self.writing_seconds,
            )
            self.last_written = own_seconds()
            self.writing_seconds += self.last_written - now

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


def _read(settings: Checkpointing) -> dict[str, Any]:
    """Empty if there is no checkpoint, or it is damaged, or from another environment."""
    with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        saved = torch.load(settings.path, map_location="meta", weights_only=True)
        if saved["environment"] == settings.environment:
            return dict(saved)
    return {}
