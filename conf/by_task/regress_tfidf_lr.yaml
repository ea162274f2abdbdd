# @package _global_
# A squared error needs more regularising than a logistic one. This is ridge's usual alpha of 1.
model:
  module:
    c: 0.5
