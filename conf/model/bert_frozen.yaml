# @package _global_
# Logistic regression on the mean token vector of a pretrained encoder, which is not trained.
max_len: auto

model:
  ignores: [seed, lr, warmup, batch_size, epochs, accumulate, metric]
  pretrained: google-bert/bert-base-chinese
  featurizer:
    _target_: duibi.encoders.WordPieces
    lowercase: auto
  encoder:
    _target_: duibi.encoders.Frozen
  module:
    _target_: duibi.training.TfidfModule
    c: 0.03  # the inverse of the L2 strength
    max_iterations: 300
    tolerance: 1.0e-5
