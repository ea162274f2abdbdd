# The second line of a couplet: the first one again, an LSTM, BERT as UniLM, and BART. For a GPU.
seeds: [0, 1, 2]
settings: {data: couplets, task: generate, data.eval_limit: 1000}
models:
  baseline:
  lstm:
  bert: {lr: 1.0e-4}
  bart:
