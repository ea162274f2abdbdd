# @package _global_
# BERT pre-trained to correct similar words (Cui et al. 2020).
defaults: [bert, _self_]

model:
  pretrained: hfl/chinese-macbert-base
