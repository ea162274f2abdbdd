# @package _global_
# A rating for each text, from a few ordered levels such as 1 to 5 stars.
metric: kappa
data:
  annotations: values  # a number on each row, read as for task=regress
task:
  _target_: ordinal.Ordinal
  metrics:
    kappa: {_target_: ordinal.kappa}
    within_one: {_target_: ordinal.within, distance: 1}
