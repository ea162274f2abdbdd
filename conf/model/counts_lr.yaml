# @package _global_
# Logistic regression on plain word counts.
defaults: [tfidf_lr, _self_]

model:
  featurizer:
    ngrams: 0
    weighting: counts
  module:
    c: 1
