# Entities: maximum matching, LSTM-CRF and BERT-CRF. Give data.train=FILE for your own.
seeds: [0, 1, 2]
settings: {data: resume_ner, task: tag}
models:
  baseline:
  lstm: {task.dropout: 0.5, epochs: 20, batch_size: 16}
  bert: {lr: 5.0e-5, batch_size: 16}
