from .class_weights import POWERS as POWERS, named_weights as named_weights
from .cross_entropy import CrossEntropy as CrossEntropy
from .dice import Dice as Dice
from .distances import Absolute as Absolute, Huber as Huber, Squared as Squared
from .distilled import Distilled as Distilled
from .focal import Focal as Focal
from .robust import Generalized as Generalized, Symmetric as Symmetric
from .softmax_loss import SoftmaxLoss as SoftmaxLoss
from .terms import (
    NO_TARGET as NO_TARGET,
    OUTSIDE as OUTSIDE,
    UNSEEN as UNSEEN,
    Classes as Classes,
    Kind as Kind,
)
