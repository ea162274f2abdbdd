# @package _global_
# One of a question's options, or the one that fills a blank.
metric: accuracy
data:
  annotations: options
task:
  _target_: duibi.tasks.Choose
