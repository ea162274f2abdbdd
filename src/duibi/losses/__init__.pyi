from .class_weights import POWERS, named_weights
from .cross_entropy import CrossEntropy
from .dice import Dice
from .distances import Absolute, Huber, Squared
from .distilled import Distilled
from .focal import Focal
from .robust import Generalized, Symmetric
from .softmax_loss import SoftmaxLoss
from .terms import NO_TARGET, OUTSIDE, UNSEEN, Classes, Kind

__all__ = [
    "NO_TARGET",
    "OUTSIDE",
    "POWERS",
    "UNSEEN",
    "Absolute",
    "Classes",
    "CrossEntropy",
    "Dice",
    "Distilled",
    "Focal",
    "Generalized",
    "Huber",
    "Kind",
    "SoftmaxLoss",
    "Squared",
    "Symmetric",
    "named_weights",
]
