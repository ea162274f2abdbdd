# @package _global_
# A pretrained BERT, fine-tuned whole.
lr: 3.0e-5
warmup: 0.1
batch_size: 32
max_len: auto
epochs: 3

model:
  ignores: []
  pretrained: google-bert/bert-base-chinese  # a Hub name, a folder, or a pre-training run
  featurizer:
    _target_: duibi.encoders.WordPieces
    lowercase: auto  # folds case if the vocabulary has no capitals
  encoder:
    _target_: duibi.encoders.Bert
    dropout: null    # by default the checkpoint's own
    layers: null     # at most so many, from the first
  module:
    _target_: duibi.training.BertModule
    weight_decay: 0.01
    clip: 1.0
