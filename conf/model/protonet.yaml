# @package _global_
# A prototypical network on BERT: the class whose mean vector is nearest.
defaults: [bert, _self_]

batch_size: 20
epochs: 5

model:
  method:
    _target_: duibi.tasks.Prototypes
    ways: 5      # classes in an episode, which is one batch
    support: 64  # training rows of each class that it predicts from
