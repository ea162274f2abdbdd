# @package _global_
# ELECTRA, pre-trained to find replaced tokens (Clark et al. 2020; weights by HFL).
defaults: [bert, _self_]

lr: 1.0e-4

model:
  pretrained: hfl/chinese-electra-180g-base-discriminator
