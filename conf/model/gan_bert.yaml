# @package _global_
# GAN-BERT, which also learns from the texts of data.unlabelled.
defaults: [bert, _self_]

lr: 5.0e-5
batch_size: 16
epochs: 5
sampling: balanced  # half of each batch is then unlabelled

model:
  reads_unlabelled: true
  method:
    _target_: duibi.tasks.Gan
    noise: 100
