# Entities: what does the head, or a layer under it, add to an LSTM?
seeds: [0, 1, 2]
settings: {data: cluener, task: tag}
reference: lstm
models:
  baseline:
  lstm:
variants:
  softmax: {model: lstm, task.head: softmax}
  span: {model: lstm, task.head: span}
  cnn: {model: lstm, task.context: cnn}
