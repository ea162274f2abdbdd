# For skewed classes: rows that are already easy count less.
_target_: duibi.losses.Focal
gamma: 2.0
weights: null  # balanced, sqrt, or a list such as [差评:3]
