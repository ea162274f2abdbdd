# How much of a score is the luck of the seed.
#   duibi sweep seed data.train=FILE
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
folds: null  # one split, so that nothing but the seed differs
models:
  lstm: {}
  bert: {}
