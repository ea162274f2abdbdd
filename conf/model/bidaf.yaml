# @package _global_
# BiDAF, the recurrent reader, trained from scratch.
defaults: [base/scratch, _self_]

batch_size: 16

model:
  encoder:
    _target_: duibi.encoders.Bidaf
    embedding: 128
    hidden: 64
    layers: 2  # after the attention
    dropout: 0.2
    token_dropout: 0.1
