# @package _global_
# Logistic regression on jieba words and character 1-2-grams of the whole text.
model:
  ignores: [seed, lr, warmup, batch_size, max_len, epochs, accumulate, metric, pretrained]
  featurizer:
    _target_: duibi.encoders.Tfidf
    words: true
    ngrams: 2             # character n-grams up to this length; 0 for none
    weighting: log_tfidf  # or tfidf, counts
    min_count: 1
    max_features: 300000  # for words, and again for n-grams
    segmenter: null       # jieba, or the faster rjieba
    mode: null            # precise, or full or search
    dictionary: null      # a jieba user dictionary
  encoder:
    _target_: duibi.encoders.Sparse
  module:
    _target_: duibi.training.TfidfModule
    c: 30                 # the inverse of the L2 strength
    max_iterations: 200
    tolerance: 1.0e-5
