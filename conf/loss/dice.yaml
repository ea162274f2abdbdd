# For skewed classes: a soft macro-F1 of each batch.
_target_: duibi.losses.Dice
smooth: 1.0
