# What does each part of the LSTM add? Every variant gets the reference's grid of rates.
#   duibi sweep ablation data.train=FILE
reference: lstm
models:
  lstm:
    lr: [1.0e-3, 3.0e-3]
variants:
  words, not characters: {model.featurizer.unit: words}
  no dropout: {model.encoder.dropout: 0, model.encoder.token_dropout: 0}
  two layers: {model.encoder.layers: 2}
