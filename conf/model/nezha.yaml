# @package _global_
# Huawei's NEZHA: BERT with relative positions (Wei et al. 2019).
defaults: [bert, _self_]

model:
  pretrained: sijunhe/nezha-cn-base
