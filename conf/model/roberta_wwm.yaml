# @package _global_
# BERT's shape, pre-trained as RoBERTa was and with whole words masked (Cui et al. 2019).
defaults: [bert, _self_]

model:
  pretrained: hfl/chinese-roberta-wwm-ext
