# The three models as they come, over three seeds, with two epochs of BERT. For a patient CPU.
#   duibi sweep untuned data.train=FILE
seeds: [0, 1, 2]
models:
  tfidf_lr: {}
  lstm: {}
  bert: {epochs: 2}
