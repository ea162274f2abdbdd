# Word segmentation: maximum matching against LSTM-CRF. data.segmented=null gives parts of speech.
seeds: [0, 1, 2]
settings: {data: peoples_daily, task: tag, data.segmented: true}
models:
  baseline:
  lstm: {model.encoder.dropout: 0.2, model.encoder.token_dropout: 0.02}
