# @package _global_
# BERT pre-trained with whole words masked (Cui et al. 2019).
defaults: [bert, _self_]

model:
  pretrained: hfl/chinese-bert-wwm-ext
