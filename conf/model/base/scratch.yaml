# @package _global_
# What the models share that learn their own embeddings. Each adds its encoder.
lr: 3.0e-3
warmup: 0.05
batch_size: 32
max_len: auto
epochs: 10

model:
  ignores: [pretrained]
  vectors: null       # a word2vec file for the embeddings to start from
  featurizer:
    _target_: duibi.encoders.Tokens
    unit: mixed       # Chinese by characters and other scripts by words; or characters, or words
    min_count: 2
    max_size: 100000
    segmenter: null   # jieba, or the faster rjieba
    mode: null        # precise, or full or search
    dictionary: null  # a jieba user dictionary
  module:
    _target_: duibi.training.LstmModule
    weight_decay: 0.0
    clip: 1.0
