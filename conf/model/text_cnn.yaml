# @package _global_
# Convolutions with max-pooling, trained from scratch.
defaults: [base/scratch, _self_]

lr: 1.0e-3

model:
  encoder:
    _target_: duibi.encoders.TextCnn
    embedding: 128
    filters: 128  # of each width
    widest: 4     # tokens
    dropout: 0.5
    token_dropout: 0.1
