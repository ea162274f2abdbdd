# The three models on up to 30,000 rows, within an hour on a laptop's CPU.
#   duibi sweep quick data.train=FILE
# BERT gets 4,000 of the training rows; with all of them it would usually score higher.
settings:
  data.eval_limit: 1500
  max_len: 64
seeds: [0, 1, 2]
models:
  tfidf_lr:
    model.module.c: [3, 30]
  lstm:
    epochs: 5
  bert:
    data.limit: 4000
    epochs: 1
    lr: 5.0e-5
