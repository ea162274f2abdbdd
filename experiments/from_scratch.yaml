# Does pre-training from scratch pay, as it must where the text is only numeric ids?
# The pre-training reads all the training texts, and the fine-tuning 500 labelled ones.
#   duibi sweep from_scratch data.train=FILE
reference: bert_small
settings: {data.limit: 500}
pretrain:
  own: {model: bert_small, lr: 2.0e-3, epochs: 40}
models:
  bert_small: {lr: [2.0e-4, 5.0e-4, 1.0e-3]}
variants:
  pre-trained: {model.pretrained: own}
