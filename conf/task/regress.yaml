# @package _global_
# A number for each text or pair.
defaults:
  - override /loss: squared

metric: spearman
data:
  annotations: values
task:
  _target_: duibi.tasks.Regress
