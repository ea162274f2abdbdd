# @package _global_
# A small BERT that starts from random weights, with a vocabulary of the training texts.
defaults: [bert, _self_]

lr: 5.0e-4
epochs: 10

model:
  pretrained: null  # one that is given replaces the architecture
  encoder:
    architecture:   # a transformers config
      model_type: bert  # or albert, electra, nezha
      hidden_size: 128
      intermediate_size: 512
      num_attention_heads: 4
      num_hidden_layers: 2
