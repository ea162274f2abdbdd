"""The `trainer` and `callbacks` settings: which change a result, and which are refused."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from duibi.errors import UserError
from duibi.schema.checked import Checked
from duibi.training.refused import refuse_callback

type Part = dict[str, Any]  # a `_target_` and its arguments

# The options that only watch a run.
WATCHING_OPTIONS = {"logger", "log_every_n_steps", "profiler", "detect_anomaly"}
_WATCHING_CALLBACKS = {
    *("DeviceStatsMonitor", "LearningRateMonitor", "ModelCheckpoint"),
    *("RichModelSummary", "RichProgressBar", "TQDMProgressBar"),
}
# These act on the weights or on the loop alone, and a stored run may name them without --trust.
_STEERING_CALLBACKS = {"EarlyStopping", "WeightAveraging", "EMAWeightAveraging"}
_SET_ELSEWHERE = {
    "max_epochs": "epochs",
    "accumulate_grad_batches": "accumulate",
    "gradient_clip_val": "model.module.clip",
    "precision": "runtime.precision",
    "accelerator": "runtime.devices",
    "devices": "runtime.devices",
    "strategy": "runtime.processes",
    "callbacks": "callbacks.NAME._target_",
    **dict.fromkeys(["max_steps", "max_time"], "epochs"),
    **dict.fromkeys(["limit_train_batches", "overfit_batches", "fast_dev_run"], "data.limit"),
    **dict.fromkeys(["limit_val_batches", "limit_test_batches"], "data.eval_limit"),
}


class TrainerSettings(Checked):
    val_check_interval: PositiveInt | Annotated[float, Field(gt=0, le=1)] | None = None
    check_val_every_n_epoch: PositiveInt | None = None
    min_epochs: NonNegativeInt | None = None
    min_steps: NonNegativeInt | None = None
    logger: Part | list[Part] | None = None
    log_every_n_steps: PositiveInt | None = None
    profiler: Literal["simple", "advanced", "pytorch"] | Part | None = None
    detect_anomaly: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_others(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            if name in _SET_ELSEWHERE:
                raise UserError(f"In duibi, trainer.{name} is set by {_SET_ELSEWHERE[name]}.")
            if name not in cls.model_fields:
                raise UserError(
                    f"There is no setting trainer.{name}. duibi sets the Trainer's other options "
                    f"so that a run can be reproduced, and takes {', '.join(cls.model_fields)}."
                )
        return values

    @property
    def steering(self) -> dict[str, Any]:
        """The given options that can change the result."""
        return self.model_dump(exclude=WATCHING_OPTIONS, exclude_none=True)

    @property
    def watching(self) -> dict[str, Any]:
        return self.model_dump(include=WATCHING_OPTIONS, exclude_none=True)


def stock_name(callback: Part) -> str | None:
    """The class's name, if it is one of Lightning's own callbacks."""
    package, _, name = str(callback.get("_target_")).rpartition(".")
    return name if package == "pytorch_lightning.callbacks" else None


def is_watching(callback: Part) -> bool:
    """Whether it is known to leave the result as it is."""
    return stock_name(callback) in _WATCHING_CALLBACKS


def is_known(callback: Part) -> bool:
    """Whether duibi knows all that it does."""
    return is_watching(callback) or stock_name(callback) in _STEERING_CALLBACKS


def check_callback(name: str, callback: Part) -> None:
    if not (target := str(callback.get("_target_") or "")):
        raise UserError(f"callbacks.{name} needs a class, as in callbacks.{name}._target_=CLASS.")
    if target.startswith("lightning.pytorch."):
        own = target.replace("lightning.pytorch.", "pytorch_lightning.")
        raise UserError(f"duibi runs on pytorch_lightning. Give callbacks.{name}._target_={own}.")
    refuse_callback(target)
