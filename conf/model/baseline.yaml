# @package _global_
# The task's rule of thumb: maximum matching, the best sentence, the most overlap, or a template.
model:
  ignores: [seed, lr, warmup, batch_size, max_len, epochs, accumulate, metric, pretrained, loss]
  featurizer:
    _target_: duibi.encoders.Blind
  encoder:
    _target_: duibi.encoders.Sparse
  module:
    _target_: duibi.training.RuleModule
