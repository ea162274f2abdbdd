# Symmetric cross-entropy, for noisy labels.
_target_: duibi.losses.Symmetric
alpha: 0.1     # of cross-entropy
beta: 1.0      # of its reverse
weights: null  # balanced, sqrt, or a list such as [差评:3]
