# From how many labelled rows does BERT pay? Each subset lies within the next. For a GPU.
#   duibi sweep data_size data.train=FILE
# On a few hundred rows BERT needs more epochs than usual to get enough steps.
settings:
  data.limit: [100, 300, 1000, 3000, 10000, null]
models:
  tfidf_lr:
    model.module.c: [3, 30]
  lstm: {}
  bert:
    - {data.limit: [100, 300], epochs: 15, batch_size: 16}
    - {data.limit: [1000, 3000], epochs: 5}
    - {data.limit: [10000, null]}
