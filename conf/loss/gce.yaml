# Generalised cross-entropy, for noisy labels.
_target_: duibi.losses.Generalized
q: 0.7         # near 0 it is cross-entropy; higher forgives more
weights: null  # balanced, sqrt, or a list such as [差评:3]
