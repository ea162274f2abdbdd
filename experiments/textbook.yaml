# The two BERT settings that textbooks set against each other.
#   duibi sweep textbook data.train=FILE
repeat: all
models:
  bert:
    - {batch_size: 8, lr: 2.0e-5, max_len: 64, warmup: 100}
    - {batch_size: 32, lr: 5.0e-5, max_len: 128, warmup: 500}
