# @package _global_
# A bidirectional LSTM with max-pooling, trained from scratch.
lr: 3.0e-3
warmup: 0.05
batch_size: 32
max_len: auto
epochs: 10

model:
  ignores: [pretrained]
  featurizer:
    _target_: duibi.encoders.Tokens
    unit: characters  # or words
    min_count: 2
    max_size: 100000
    segmenter: null   # jieba, or the faster rjieba
    mode: null        # precise, or full or search
    dictionary: null  # a jieba user dictionary
  encoder:
    _target_: duibi.encoders.Lstm
    embedding: 256
    hidden: 128       # in each direction
    layers: 1
    dropout: 0.5
    token_dropout: 0.1
  module:
    _target_: duibi.training.LstmModule
    weight_decay: 0.0
    clip: 1.0
