# @package _global_
# BERT's masked LM, writing a word for each label. With data.shots=0 it needs no training row.
defaults: [bert, _self_]

lr: 2.0e-5
batch_size: 8
epochs: 5

model:
  method:
    _target_: duibi.tasks.Prompt
    template: "{mask}：{text}"
    words: null  # such as [1:好,0:差]; by default each label is its own word
