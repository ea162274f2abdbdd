# Which pretrained encoder? For a GPU; it downloads some 3 GB.
#   duibi sweep encoders data.train=FILE
reference: bert
seeds: [0, 1, 2]
models:
  bert_frozen: {model.module.c: [0.01, 0.1]}
  bert:
  bert_wwm:
  roberta_wwm:
  macbert:
  ernie:
  albert:
  electra:
  nezha:
