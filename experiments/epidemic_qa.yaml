# Questions on many documents: BM25, then the best-matching sentence, BiDAF or BERT. For a GPU.
seeds: [0, 1, 2]
settings: {data: epidemic_qa, task: qa}
models:
  baseline:
  bidaf:
  bert: {lr: 5.0e-5, batch_size: 8, epochs: 2}
