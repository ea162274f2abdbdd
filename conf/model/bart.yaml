# @package _global_
# One of transformers' encoder-decoder models, for task=generate: Chinese BART (Shao et al. 2021).
defaults: [bert, _self_]

lr: 5.0e-5

model:
  pretrained: OpenMOSS-Team/bart-base-chinese
  encoder:
    _target_: duibi.encoders.Seq2Seq
