"""Lightning's Trainer, as a run sets it up."""

import logging
import signal
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import (
    Checkpoint,
    EarlyStopping,
    ModelCheckpoint,
    ModelSummary,
    ProgressBar,
)
from pytorch_lightning.loggers import Logger
from pytorch_lightning.profilers import PassThroughProfiler, Profiler
from pytorch_lightning.utilities.exceptions import SIGTERMException

from duibi.training.distributed import FlatGradientDDP, StartedProcesses
from duibi.training.hardware import Hardware
from duibi.training.refused import refuse_subclass

log = logging.getLogger(__name__)

KINDS = {"callback": pl.Callback, "logger": Logger, "profiler": Profiler}
MONITORS = EarlyStopping, ModelCheckpoint
_TEST_HOOKS = [
    name for name in dir(pl.LightningModule) if name.startswith(("on_test_", "test_step"))
]


def callbacks_of(module: pl.LightningModule) -> list[pl.Callback]:
    """Takes those that a module configures, which Lightning would put after the run's own."""
    given = module.configure_callbacks()
    vars(module)["configure_callbacks"] = list
    callbacks = [given] if isinstance(given, pl.Callback) else list(given)
    for callback in callbacks:
        refuse_subclass(callback)
    return callbacks


def has_own_test_hook(parts: Iterable[object]) -> bool:
    """Whether a user's module or callback waits for Lightning's test loop."""
    hooks = (getattr(part, name, None) for part in parts for name in _TEST_HOOKS)
    homes = (str(getattr(hook, "__module__", "duibi.")) for hook in hooks if hook)
    return any(not home.startswith(("duibi.", "pytorch_lightning.")) for home in homes)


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
