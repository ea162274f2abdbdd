# What the batch size does, at each model's default learning rate.
#   duibi sweep batch_size data.train=FILE
repeat: all
seeds: [0, 1, 2]
models:
  lstm:
    batch_size: [16, 32, 64, 128]
  bert:
    batch_size: [8, 16, 32, 64]
