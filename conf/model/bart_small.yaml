# @package _global_
# A small encoder-decoder that starts from random weights, with a vocabulary of the training texts.
defaults: [bart, _self_]

lr: 1.0e-3
epochs: 10

model:
  pretrained: null
  encoder:
    architecture:
      model_type: bart
      d_model: 256
      encoder_layers: 2
      decoder_layers: 2
      encoder_attention_heads: 4
      decoder_attention_heads: 4
      encoder_ffn_dim: 512
      decoder_ffn_dim: 512
