# Multiple choice: the option with most overlap, TF-IDF/LR, an LSTM and BERT. For a GPU.
seeds: [0, 1, 2]
settings: {data: c3, task: choose}
models:
  baseline:
  tfidf_lr:
  lstm:
  bert: {batch_size: 8, long_text: head_tail}
