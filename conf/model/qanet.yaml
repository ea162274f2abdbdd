# @package _global_
# QANet, the reader without recurrence, trained from scratch.
defaults: [base/scratch, _self_]

lr: 1.0e-3
batch_size: 16

model:
  encoder:
    _target_: duibi.encoders.Qanet
    embedding: 128
    hidden: 96
    heads: 2
    layers: 3  # after the attention; they share their weights
    dropout: 0.1
    token_dropout: 0.1
