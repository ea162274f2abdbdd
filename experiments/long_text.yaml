# What should be kept of a text that is over max_len?
#   duibi sweep long_text data.train=FILE
settings:
  model: bert
  max_len: 128
reference: head
variants:
  head: {long_text: head}
  head and tail: {long_text: head_tail}
  windows: {long_text: windows}
