"""Lightning's Trainer, as a run sets it up."""

import logging
import signal
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint, ModelSummary, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.profilers import PassThroughProfiler, Profiler
from pytorch_lightning.utilities.exceptions import SIGTERMException

from duibi.training.distributed import FlatGradientDDP, StartedProcesses
from duibi.training.hardware import Hardware

log = logging.getLogger(__name__)

KINDS = {"callback": pl.Callback, "logger": Logger, "profiler": Profiler}


def make_trainer(
    hardware: Hardware,
    epochs: int,
    callbacks: list[pl.Callback],
    loggers: list[Logger],
    options: dict[str, Any],
) -> pl.Trainer:
    def has(kind: type) -> bool:
        return any(isinstance(callback, kind) for callback in callbacks)

    device, count = hardware.device, hardware.processes
    first = (device.index or 0) - hardware.rank
    trainer = pl.Trainer(
        accelerator=device.type,
        devices=list(range(first, first + count)) if device.type == "cuda" else count,
        strategy=FlatGradientDDP() if count > 1 else "auto",
        plugins=[StartedProcesses(hardware.rank)],  # also keeps Slurm's variables from mattering
        max_epochs=epochs,
        num_sanity_val_steps=0,
        callbacks=callbacks,
        logger=loggers,
        enable_checkpointing=has(Checkpoint),
        enable_progress_bar=has(ProgressBar),
        enable_model_summary=has(ModelSummary),
        **options,
    )
    # Its report would go to Lightning's log, which a run keeps quiet.
    profiler: Any = getattr(trainer, "profiler", None)
    if not isinstance(profiler, PassThroughProfiler):
        profiler.dirpath = profiler.dirpath or trainer.default_root_dir
        profiler.filename = profiler.filename or "profile"
        log.info("The profiler writes to %s", profiler.dirpath)
    return trainer


def run_trainer(
    trainer: pl.Trainer,
    module: pl.LightningModule,
    data: pl.LightningDataModule,
    start: Path | None,
) -> None:
    """Lightning turns Ctrl-C into an exit and SIGTERM into a successful one; this undoes both."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(module, datamodule=data, ckpt_path=start, weights_only=True)
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None
    for optimizer in trainer.optimizers:  # its memory is needed before the next collection
        optimizer.state.clear()
