# @package _global_
lr: 5.0e-3
warmup: 0.05
batch_size: 32
max_len: auto
epochs: 5

model:
  ignores: [pretrained]
  featurizer:
    _target_: duibi.encoders.Tokens
    unit: characters
    min_count: 2
    max_size: null
  encoder:
    _target_: duibi.encoders.Padded
    module:
      _target_: attention_pool.AttentionPool
      _partial_: true  # duibi adds the first argument, the size of the vocabulary
      channels: 64
      heads: 4
      diversity: 0.1
  module:
    _target_: duibi.training.LstmModule  # AdamW with warm-up, decay and clipping
    weight_decay: 0.0
    clip: 1.0
