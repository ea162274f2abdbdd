# @package _global_
# The usual first baseline: the 5,000 commonest words, and scikit-learn's default C.
defaults: [tfidf_lr, _self_]

model:
  featurizer:
    ngrams: 0
    weighting: tfidf
    max_features: 5000
  module:
    c: 1
