# Which way, with few labels? For a GPU. Numeric labels need words for the prompt: copy this file.
#   duibi sweep few_shot data.train=FILE data.shots=16 data.unlabelled=rest
reference: bert
seeds: [0, 1, 2, 3, 4]  # fine-tuning on few rows varies too much for three
models:
  tfidf_lr:
  bert: {batch_size: 8, epochs: 10, lr: 5.0e-5}
  protonet:
  memory:
  reptile:
  gan_bert:
  prompt:
