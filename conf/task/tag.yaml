# @package _global_
# Entities, words or parts of speech.
metric: f1
data:
  annotations: spans
task:
  _target_: duibi.tasks.Tag
  head: crf      # or softmax; or span, for entities that nest
  context: null  # bilstm or cnn, between the encoder and the head
  dropout: 0.2
  stride: 64     # tokens that two windows of a long text share, up to half of one
