"""A loss is a module from outputs and targets to the mean over the real rows."""

from duibi.losses.cross_entropy import NO_TARGET, CrossEntropy

__all__ = ["NO_TARGET", "CrossEntropy"]
