# The three models on real reviews, sized for ten minutes on two CPU cores.
settings:
  name: demo
  data: reviews
  data.limit: 480
  data.eval_limit: 1000  # on fewer test rows a gap of five points may be chance
  max_len: 64
seeds: [0, 1, 2]
models:
  tfidf_lr: {}
  lstm: {batch_size: 16}
  bert: {epochs: 2, batch_size: 16, lr: 5.0e-5}
