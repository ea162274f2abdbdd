# @package _global_
# BERT with a memory of the support set, which it reads without a gradient step.
defaults: [bert, _self_]

batch_size: 20
epochs: 5

model:
  method:
    _target_: duibi.tasks.Memory
    ways: 5      # classes in an episode, which is one batch
    support: 64  # training rows of each class that it predicts from
    hops: 2
