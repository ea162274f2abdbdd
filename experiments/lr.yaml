# What the peak learning rate does.
#   duibi sweep lr data.train=FILE
repeat: all
seeds: [0, 1, 2]
models:
  lstm:
    lr: [3.0e-4, 1.0e-3, 3.0e-3, 1.0e-2]
  bert:
    lr: [1.0e-5, 2.0e-5, 3.0e-5, 5.0e-5, 1.0e-4]
