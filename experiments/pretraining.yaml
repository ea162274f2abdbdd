# Does more pre-training, on your own training texts, help BERT? For a GPU.
#   duibi sweep pretraining data.train=FILE
reference: bert
pretrain:
  own: {model: bert, task.mask: words, lr: 5.0e-5, epochs: 20}
models:
  bert: {lr: [2.0e-5, 5.0e-5]}
variants:
  pre-trained further: {model.pretrained: own}
