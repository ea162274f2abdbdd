# From this folder: duibi sweep study.yaml data.train=FILE
seeds: [0, 1, 2]
models:
  tfidf_lr: {}
  attention_pool:
    model.encoder.module.diversity: [0, 0.1]
