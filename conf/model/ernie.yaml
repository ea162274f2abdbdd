# @package _global_
# Baidu's ERNIE 3.0, pre-trained with phrases and entities masked.
defaults: [bert, _self_]

lr: 5.0e-5

model:
  pretrained: nghuyong/ernie-3.0-base-zh
