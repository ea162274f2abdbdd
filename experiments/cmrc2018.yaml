# Questions on a passage: its best-matching sentence, BiDAF and BERT. For a GPU.
seeds: [0, 1, 2]
settings: {data: cmrc2018, task: qa}
models:
  baseline:
  bidaf:
  qanet:
  bert: {lr: 5.0e-5, batch_size: 8, epochs: 2}
