# What warming up does: none, or a share of the steps.
#   duibi sweep warmup data.train=FILE
repeat: all
seeds: [0, 1, 2]
models:
  lstm:
    warmup: [0, 0.05, 0.2]
  bert:
    warmup: [0, 0.06, 0.1, 0.2]
