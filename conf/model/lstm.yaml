# @package _global_
# A bidirectional LSTM with max-pooling, trained from scratch.
defaults: [base/scratch, _self_]

model:
  encoder:
    _target_: duibi.encoders.Lstm
    embedding: 256
    hidden: 128       # in each direction
    layers: 1
    dropout: 0.5
    token_dropout: 0.1
