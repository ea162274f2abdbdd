"""Lightning's callbacks that a run cannot honour, each with the reason. It needs no torch."""

from duibi.errors import UserError

_REASONS = {
    "StochasticWeightAveraging": "it averages after dev is scored. Give callbacks=ema",
    "GradientAccumulationScheduler": "duibi makes up each step's batches. Give accumulate=N",
    "BatchSizeFinder": "the batch size is part of the hash. Sweep batch_size=A,B with -m",
    "LearningRateFinder": "the rate is part of the hash. Sweep lr=A,B with -m",
    "Timer": "a run that ends by the clock cannot be reproduced. Give fewer epochs",
    "ModelPruning": "the stored model would not load. Give prune with a teacher",
    "ModelSummary": "a run keeps Lightning's log quiet. Give RichModelSummary",
}


def refuse_callback(target: str) -> None:
    """`target` is a class's dotted name."""
    name = target.rpartition(".")[2]
    if target.startswith("pytorch_lightning.") and name in _REASONS:
        raise UserError(f"{name} cannot be used, since {_REASONS[name]}.")


def refuse_subclass(callback: object) -> None:
    """Judges a callback by the nearest of Lightning's classes that it derives from."""
    names = (f"{each.__module__}.{each.__name__}" for each in type(callback).__mro__)
    refuse_callback(next((name for name in names if name.startswith("pytorch_lightning.")), ""))
