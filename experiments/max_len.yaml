# How much of each text a model needs to see.
#   duibi sweep max_len data.train=FILE
repeat: all
seeds: [0, 1, 2]
models:
  lstm:
    max_len: [32, 64, 128, 256]
  bert:
    max_len: [32, 64, 128, 256]
