# @package _global_
# ALBERT: one layer, run twelve times (Lan et al. 2020; weights by UER).
defaults: [bert, _self_]

model:
  pretrained: uer/albert-base-chinese-cluecorpussmall
