# From BERT to the smallest model within 2 points of the best. For a GPU.
#   duibi sweep shrink data.train=FILE [data.unlabelled=FILE]
reference: bert
seeds: [0, 1, 2]
teachers:
  teacher: {model: bert}
models:
  bert:
  lstm:
  tfidf_lr:
variants:
  pruned to a half: {model: bert, teacher: teacher, prune.layers: 0.5, lr: 5.0e-5}
  pruned to a ninth:
    {model: bert, teacher: teacher, prune: {layers: 0.33, heads: 0.5, units: 0.25}, lr: 1.0e-4}
  two layers: {model: bert, model.encoder.layers: 2, lr: 1.0e-4}
  two layers, taught: {model: bert, model.encoder.layers: 2, lr: 1.0e-4, teacher: teacher}
  lstm, taught: {model: lstm, teacher: teacher}
  tfidf_lr, taught: {model: tfidf_lr, teacher: teacher}
