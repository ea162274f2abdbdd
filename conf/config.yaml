defaults:
  - _self_
  - loss: cross_entropy
  - task: classify
  - data: files
  - clean: none
  - model: tfidf_lr
  - runtime: default
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

name: null        # the MLflow experiment; by default the dataset's name
metric: macro_f1  # the dev score that picks epochs and winners

# The sweep axes. Each model sets its own, and lists under `ignores` those it has no use for.
seed: 0
lr: null
warmup: null      # below 1 a share of the steps, otherwise steps
batch_size: null
max_len: null     # tokens; auto covers 95% of the training rows
epochs: null
accumulate: 1
long_text: null   # what of a text over max_len is kept: head (as with null), head_tail or windows

model:
  name: null      # by default the name of the model's config file
  pretrained: null

hydra:
  output_subdir: null
  job:
    chdir: false
