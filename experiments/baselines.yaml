# The three models, each tuned on dev, and its winner repeated over five seeds. For a GPU.
#   duibi sweep baselines data.train=FILE
models:
  tfidf_lr:
    model.module.c: [1, 10, 100]
    model.featurizer.ngrams: [2, 3]
  lstm:
    lr: [1.0e-3, 3.0e-3, 6.0e-3]
    model.featurizer.unit: [mixed, words]
  bert:
    lr: [2.0e-5, 3.0e-5, 5.0e-5]
    batch_size: [16, 32]
