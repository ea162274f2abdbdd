defaults:
  - _self_
  - loss: cross_entropy
  - task: classify
  - data: files
  - clean: none
  - model: tfidf_lr
  - optional by_task: ${task}_${model}  # where a model needs other defaults for a task
  - optional by_data: ${data}_${model}  # or for a named dataset
  - trainer: default
  - callbacks: none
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
sampling: null   # balanced draws each class equally often; sqrt goes half the way

teacher: null    # the hash of a run to distil from
distil:
  temperature: 2.0
  share: 0.9     # of the loss; the rest is on the labels
prune:           # start from the teacher's weights, and keep so many; below 1 a share
  layers: null
  heads: null    # in each layer
  units: null    # likewise, of the feed-forward ones

model:
  name: null      # by default the name of the model's config file
  pretrained: null
  revision: null  # of a model on the Hub: a commit, tag or branch

hydra:
  output_subdir: null
  job:
    chdir: false
