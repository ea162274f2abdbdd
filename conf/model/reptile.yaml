# @package _global_
# BERT, first moved to a start that adapts quickly, and then fine-tuned.
defaults: [bert, _self_]

lr: 5.0e-5
batch_size: 8
epochs: 10

model:
  module:
    _target_: duibi.training.ReptileModule
    meta: 0.25      # the share of the steps that are tasks of their own
    inner_steps: 3
    outer: 0.3      # how much of a task's change is kept
