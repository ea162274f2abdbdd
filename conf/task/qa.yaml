# @package _global_
# An answer copied from the question's passage, or from one that is found in data.documents.
metric: f1
data:
  annotations: answers
task:
  _target_: duibi.tasks.Qa
  stride: 128   # tokens that two windows of a long passage share, up to half of one
  negatives: 2  # windows or passages without its answer that a question also trains on
  retrieve: 5   # passages of the documents that are read; null reads the question's own
  passage: 300  # characters in each of those
