# @package _global_
# A masked language model, on raw text or on a dataset's training texts.
metric: mlm_likelihood
data:
  annotations: raw
task:
  _target_: duibi.tasks.Pretrain
  mask: tokens     # or words, ngrams, phrases
  share: 0.15
  static: false    # true masks once, not afresh for each epoch
  pairs: null      # also predict: next (sentence), or order
  generator: null  # ELECTRA's replaced-token detection, with a generator of this share of the width
  segmenter: null  # jieba, or the faster rjieba
  phrases: null    # for mask=phrases: a file with one on each line
