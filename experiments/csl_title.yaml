# A title for an abstract: its lead sentence, an LSTM, BERT as UniLM, and BART. For a GPU.
seeds: [0, 1, 2]
settings: {data: csl_title, task: generate, batch_size: 8}
models:
  baseline:
  lstm:
  bert: {lr: 1.0e-4}
  bart:
